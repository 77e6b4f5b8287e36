//! Rectangles, lines and text on an image, with a font that is built in.

use ab_glyph::{Font, FontRef, ScaleFont};
use image::ImageEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use tiny_skia::{Paint, PathBuilder, Pixmap, Stroke, StrokeDash, Transform};

pub(super) type Color = [u8; 3];

#[derive(Clone, Copy)]
pub(super) struct Area {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

impl Area {
    /// The point at fractions of the way across and up.
    pub fn get_point(self, x_fraction: f64, y_fraction: f64) -> (f32, f32) {
        (
            self.left + x_fraction.clamp(0.0, 1.0) as f32 * self.width,
            self.top + (1.0 - y_fraction.clamp(0.0, 1.0) as f32) * self.height,
        )
    }
}

/// How much of a text lies left of its anchor.
pub(super) const LEFT: f32 = 0.0;
pub(super) const CENTER: f32 = 0.5;
pub(super) const RIGHT: f32 = 1.0;

pub(super) struct Canvas {
    pixmap: Pixmap,
    font: FontRef<'static>,
}

impl Canvas {
    pub fn new(width: u32, height: u32) -> Self {
        let mut pixmap = Pixmap::new(width, height).expect("the image's size is fixed and not 0");
        pixmap.data_mut().fill(255);
        Self {
            pixmap,
            font: FontRef::try_from_slice(dejavu::sans::regular())
                .expect("the built-in font is valid"),
        }
    }

    /// Gives each pixel of `area` the colour for its position in it.
    pub fn fill(&mut self, area: Area, color: impl Fn(usize, usize) -> Color) {
        let width = self.pixmap.width() as usize;
        let left = area.left as usize;
        let rows = self
            .pixmap
            .data_mut()
            .as_chunks_mut::<4>()
            .0
            .chunks_exact_mut(width)
            .skip(area.top as usize)
            .take(area.height as usize);
        for (y, row) in rows.enumerate() {
            for (x, pixel) in row
                .iter_mut()
                .skip(left)
                .take(area.width.round() as usize)
                .enumerate()
            {
                pixel[..3].copy_from_slice(&color(x, y));
            }
        }
    }

    pub fn draw_line(
        &mut self,
        points: impl IntoIterator<Item = (f32, f32)>,
        [red, green, blue]: Color,
        width: f32,
        is_dashed: bool,
    ) {
        let mut path = PathBuilder::new();
        for (x, y) in points {
            if path.is_empty() {
                path.move_to(x, y)
            } else {
                path.line_to(x, y)
            }
        }
        let mut paint = Paint::default();
        paint.set_color_rgba8(red, green, blue, 255);
        let stroke = Stroke {
            width,
            dash: StrokeDash::new(vec![5.0, 4.0], 0.0).filter(|_| is_dashed),
            line_join: tiny_skia::LineJoin::Bevel,
            ..Stroke::default()
        };
        if let Some(path) = path.finish() {
            self.pixmap
                .stroke_path(&path, &paint, &stroke, Transform::identity(), None);
        }
    }

    pub fn measure_text(&self, text: &str, size: f32) -> f32 {
        let font = self.font.as_scaled(size);
        text.chars().map(|c| font.h_advance(font.glyph_id(c))).sum()
    }

    /// Draws on a baseline through `anchor`, and returns the width.
    pub fn draw_text(
        &mut self,
        text: &str,
        anchor: (f32, f32),
        align: f32,
        size: f32,
        color: Color,
    ) -> f32 {
        let font = self.font.as_scaled(size);
        let text_width = self.measure_text(text, size);
        let mut cursor_x = (anchor.0 - align * text_width).round();
        let width = self.pixmap.width() as usize;
        let pixels = self.pixmap.data_mut().as_chunks_mut::<4>().0;
        for id in text.chars().map(|c| font.glyph_id(c)) {
            if let Some(glyph) =
                font.outline_glyph(id.with_scale_and_position(size, (cursor_x, anchor.1.round())))
            {
                let corner = glyph.px_bounds().min;
                glyph.draw(|x, y, coverage| {
                    let x = corner.x + x as f32;
                    let y = corner.y + y as f32;
                    if let Some(pixel) = pixels
                        .get_mut(y as usize * width + x as usize)
                        .filter(|_| (0.0..width as f32).contains(&x) && y >= 0.0)
                    {
                        let mixed =
                            blend_colors([pixel[0], pixel[1], pixel[2]], color, coverage.min(1.0));
                        pixel[..3].copy_from_slice(&mixed);
                    }
                });
            }
            cursor_x += font.h_advance(id);
        }
        text_width
    }

    pub fn into_png(self) -> Vec<u8> {
        let mut png = Vec::new();
        let pixmap = self.pixmap;
        let rgb: Vec<Color> = pixmap
            .data()
            .as_chunks()
            .0
            .iter()
            .map(|&[red, green, blue, _]| [red, green, blue])
            .collect();
        let encoder = PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Up);
        encoder
            .write_image(
                rgb.as_flattened(),
                pixmap.width(),
                pixmap.height(),
                image::ExtendedColorType::Rgb8,
            )
            .expect("writing to memory cannot fail");
        png
    }
}

pub(super) fn blend_colors(from: Color, to: Color, fraction: f32) -> Color {
    [0, 1, 2].map(|channel| {
        (f32::from(from[channel])
            + fraction * (f32::from(to[channel]) - f32::from(from[channel]))
            + 0.5) as u8
    })
}
