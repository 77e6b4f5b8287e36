//! The game engines that a map can be prepared for, and the sizes that they import.

use super::{Rect, Size};
use crate::string_enum::string_enum;

/// Quads on a side of a landscape component: one or two sections of 63 or 127, the largest first.
const UNREAL_COMPONENT_QUADS: [usize; 4] = [254, 127, 126, 63];
/// Epic advises at most 1,024 components.
const UNREAL_MAX_COMPONENTS: usize = 32;
/// A Unity heightmap has 2ⁿ + 1 texels on a side, from 33 to 4097.
const UNITY_EXPONENTS: std::ops::RangeInclusive<u32> = 5..=12;
const GODOT_MAX_SIDE: usize = 16384;

string_enum! {
    /// A game engine to prepare the output for.
    Engine, "an engine" {
        /// A landscape of up to 32×32 components, as 16-bit PNG or raw.
        Unreal = "unreal",
        /// A square terrain of 2ⁿ + 1 texels, as 16-bit raw.
        Unity = "unity",
        /// An image of up to 16,384 texels on a side, as OpenEXR.
        Godot = "godot",
    }
}

/// `size`, scaled down until it fits `max_side`.
fn fit_sides(size: Size, max_side: usize) -> [f64; 2] {
    let scale = (max_side as f64 / size.width.max(size.height) as f64).min(1.0);
    size.sides().map(|side| side as f64 * scale)
}

fn find_nearest(candidates: impl Iterator<Item = [usize; 2]>, expected: [f64; 2]) -> Size {
    let measure_error = |sides: &[usize; 2]| {
        (sides[0] as f64 - expected[0]).abs() + (sides[1] as f64 - expected[1]).abs()
    };
    let [width, height] = candidates
        .min_by(|a, b| measure_error(a).total_cmp(&measure_error(b)))
        .expect("every engine has a size");
    Size { width, height }
}

/// The quads on a side of each component, if Unreal imports `size` without padding it.
pub(crate) fn find_unreal_component_quads(size: Size) -> Option<usize> {
    UNREAL_COMPONENT_QUADS.into_iter().find(|quads| {
        size.sides()
            .iter()
            .all(|side| *side > 1 && side % quads == 1)
    })
}

impl Engine {
    /// The part of `rect` that is kept, which is its centre if the engine needs a square.
    pub(crate) fn crop(self, rect: Rect) -> Rect {
        if self != Self::Unity {
            return rect;
        }
        let Size { width, height } = rect.size();
        let side = width.min(height);
        Rect::new(
            rect.columns.start + (width - side) / 2,
            rect.rows.start + (height - side) / 2,
            Size {
                width: side,
                height: side,
            },
        )
    }

    /// The importable size that is nearest to `size`.
    pub(crate) fn choose_size(self, size: Size) -> Size {
        match self {
            Self::Unreal => {
                let expected =
                    fit_sides(size, UNREAL_COMPONENT_QUADS[0] * UNREAL_MAX_COMPONENTS + 1);
                let round_to_components = |quads: usize| {
                    expected.map(|side| {
                        let count = ((side - 1.0) / quads as f64).round() as usize;
                        count.clamp(1, UNREAL_MAX_COMPONENTS) * quads + 1
                    })
                };
                find_nearest(
                    UNREAL_COMPONENT_QUADS.into_iter().map(round_to_components),
                    expected,
                )
            }
            Self::Unity => {
                let sizes = UNITY_EXPONENTS
                    .rev()
                    .map(|exponent| [(1 << exponent) + 1; 2]);
                find_nearest(sizes, size.sides().map(|side| side as f64))
            }
            Self::Godot => {
                let sides = fit_sides(size, GODOT_MAX_SIDE);
                let [width, height] = sides.map(|side| (side.round() as usize).max(1));
                Size { width, height }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearest_importable_size_is_chosen() {
        for (engine, input, expected) in [
            (Engine::Unreal, "1009", "1009x1009"),
            (Engine::Unreal, "8192", "8129x8129"),
            (Engine::Unreal, "4033", "4033x4033"),
            (Engine::Unreal, "40000x20000", "8129x4065"),
            (Engine::Unreal, "5x9", "64x64"),
            (Engine::Unity, "1024", "1025x1025"),
            (Engine::Unity, "8192", "4097x4097"),
            (Engine::Godot, "1000x700", "1000x700"),
            (Engine::Godot, "32768x100", "16384x50"),
        ] {
            assert_eq!(
                engine.choose_size(input.parse().unwrap()).to_string(),
                expected
            );
        }
    }
}
