//! Makes uncompressed little-endian TIFFs with any tags.

use std::collections::BTreeMap;

#[derive(Clone)]
pub struct TiffImage {
    /// Each tag's type, count and bytes.
    tags: BTreeMap<u16, (u16, usize, Vec<u8>)>,
    strips: Vec<Vec<u8>>,
}

const STRIP_OFFSETS: u16 = 273;
const STRIP_BYTE_COUNTS: u16 = 279;

impl TiffImage {
    /// One strip. `sample_format` is 1 for unsigned, 2 for signed and 3 for float.
    pub fn new<T: bytemuck::Pod>(
        width: usize,
        height: usize,
        sample_format: u16,
        values: &[T],
    ) -> Self {
        Self {
            tags: BTreeMap::new(),
            strips: vec![bytemuck::cast_slice(values).to_vec()],
        }
        .with_shorts(256, &[width as u16])
        .with_shorts(257, &[height as u16])
        .with_shorts(258, &[8 * size_of::<T>() as u16])
        .with_shorts(262, &[1])
        .with_shorts(339, &[sample_format])
    }

    pub fn with_strips(self, strips: Vec<Vec<u8>>) -> Self {
        Self { strips, ..self }
    }

    pub fn with_tag<T: bytemuck::Pod>(mut self, tag: u16, value_type: u16, values: &[T]) -> Self {
        self.tags.insert(
            tag,
            (
                value_type,
                values.len(),
                bytemuck::cast_slice(values).to_vec(),
            ),
        );
        self
    }

    pub fn with_shorts(self, tag: u16, values: &[u16]) -> Self {
        self.with_tag(tag, 3, values)
    }

    pub fn with_doubles(self, tag: u16, values: &[f64]) -> Self {
        self.with_tag(tag, 12, values)
    }

    pub fn with_text(self, tag: u16, text: &str) -> Self {
        self.with_tag(tag, 2, format!("{text}\0").as_bytes())
    }

    /// A 30 m grid whose first texel is at `x`, with GeoTIFF 1.1 keys.
    pub fn with_grid(self, x: f64, keys: &[[u16; 2]]) -> Self {
        let mut directory = vec![1, 1, 1, keys.len() as u16];
        directory.extend(keys.iter().flat_map(|&[key, value]| [key, 0, 1, value]));
        self.with_doubles(33550, &[30.0, 30.0, 0.0])
            .with_doubles(33922, &[0.0, 0.0, 0.0, x, 9000.0, 0.0])
            .with_shorts(34735, &directory)
    }

    /// GDAL's metadata for the first band, after `padding` bytes of other items.
    pub fn with_roles(self, padding: usize, roles: &[(&str, &str)]) -> Self {
        let mut items = format!("<Item name=\"NOTE\">{}</Item>", "x".repeat(padding));
        for (role, value) in roles {
            items += &format!("<Item name=\"N\" sample=\"0\" role=\"{role}\">{value}</Item>");
        }
        self.with_text(42112, &format!("<GDALMetadata>{items}</GDALMetadata>"))
    }

    pub fn encode(self) -> Vec<u8> {
        encode_tiff_images(vec![self])
    }
}

pub fn encode_tiff_images(images: Vec<TiffImage>) -> Vec<u8> {
    let mut bytes = b"II\x2a\0\0\0\0\0".to_vec();
    let mut pointer_position = 4;
    for image in images {
        let mut append = |data: &[u8]| {
            let offset = bytes.len() as u32;
            bytes.extend(data);
            offset
        };
        let offsets = Vec::from_iter(image.strips.iter().map(|strip| append(strip)));
        let lengths = Vec::from_iter(image.strips.iter().map(|strip| strip.len() as u32));
        let image =
            image
                .with_tag(STRIP_OFFSETS, 4, &offsets)
                .with_tag(STRIP_BYTE_COUNTS, 4, &lengths);
        let mut directory = (image.tags.len() as u16).to_le_bytes().to_vec();
        for (tag, (value_type, count, mut value)) in image.tags {
            if value.len() > 4 {
                value = append(&value).to_le_bytes().to_vec();
            }
            value.resize(4, 0);
            directory.extend(
                [
                    &tag.to_le_bytes()[..],
                    &value_type.to_le_bytes(),
                    &(count as u32).to_le_bytes(),
                    &value,
                ]
                .concat(),
            );
        }
        let offset = append(&directory);
        bytes[pointer_position..][..4].copy_from_slice(&offset.to_le_bytes());
        pointer_position = bytes.len();
        bytes.extend([0; 4]);
    }
    bytes
}
