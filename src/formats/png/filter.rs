//! PNG's row filters, 32 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

pub(super) const SUB: u8 = 1;
pub(super) const UP: u8 = 2;
pub(super) const AVERAGE: u8 = 3;
pub(super) const PAETH: u8 = 4;

const LANES: usize = 32;

#[inline(always)]
pub(super) fn average<S: Simd>(left: u8x32<S>, up: u8x32<S>) -> u8x32<S> {
    (left & up) + ((left ^ up) >> 1)
}

/// Paeth's predictor without leaving 8 bits. A corner in the lower third of the span between left
/// and up, or below it, predicts the higher of them; one in the upper third the lower; else itself.
#[inline(always)]
pub(super) fn paeth<S: Simd>(left: u8x32<S>, up: u8x32<S>, corner: u8x32<S>) -> u8x32<S> {
    let low = left.min(up);
    let high = left.max(up);
    let above_low = corner.saturating_sub(low);
    let below_high = high.saturating_sub(corner);
    let takes_high = above_low.simd_le(below_high.saturating_sub(above_low));
    let takes_low = below_high.simd_le(above_low.saturating_sub(below_high));
    takes_high.select(high, takes_low.select(low, corner))
}

/// Rows in the file's byte order, each after a gap of zeros that stands for the texels left of the
/// map.
pub(super) struct PaddedRows<'a> {
    bytes: &'a [u8],
    pub row_bytes: usize,
    pub rows: usize,
    texel_bytes: usize,
}

const GAP: usize = 2;

impl<'a> PaddedRows<'a> {
    pub fn new(texels: &[u8], width: usize, texel_bytes: usize, bytes: &'a mut Vec<u8>) -> Self {
        let row_bytes = width * texel_bytes;
        let rows = texels.len() / row_bytes;
        // The last row's last load may run past it.
        bytes.resize(rows * (GAP + row_bytes) + LANES, 0);
        let pairs = texels
            .chunks_exact(row_bytes)
            .zip(bytes.chunks_exact_mut(GAP + row_bytes));
        dispatch!(Level::new(), _simd => for (row, padded) in pairs {
            let (gap, to) = padded.split_at_mut(GAP);
            gap.fill(0);
            if texel_bytes == 1 {
                to.copy_from_slice(row);
            } else {
                for (to, from) in to.as_chunks_mut().0.iter_mut().zip(row.as_chunks().0) {
                    *to = u16::from_ne_bytes(*from).to_be_bytes();
                }
            }
        });
        Self {
            bytes,
            row_bytes,
            rows,
            texel_bytes,
        }
    }

    /// Filters `len` bytes of a row from `skip` on. `out` needs 32 bytes of padding after them.
    /// The first row's neighbour is in another strip, so only `SUB` applies to it.
    pub fn filter(&self, filter: u8, row: usize, skip: usize, len: usize, out: &mut [u8]) {
        let position = row * (GAP + self.row_bytes) + GAP + skip;
        let above = if row == 0 {
            position
        } else {
            position - GAP - self.row_bytes
        };
        let vectors = len.div_ceil(LANES);
        let from = |start: usize| &self.bytes[start..].as_chunks::<LANES>().0[..vectors];
        let own = from(position);
        let left = from(position - self.texel_bytes);
        let up = from(above);
        let corner = from(above - self.texel_bytes);
        let out = &mut out.as_chunks_mut::<LANES>().0[..vectors];
        dispatch!(Level::new(), simd => for at in 0..vectors {
            let load = |vectors: &[[u8; LANES]]| u8x32::load_array_ref(simd, &vectors[at]);
            let predicted = match filter {
                SUB => load(left),
                UP => load(up),
                AVERAGE => average(load(left), load(up)),
                _ => paeth(load(left), load(up), load(corner)),
            };
            (load(own) - predicted).store_array(&mut out[at]);
        });
    }

    /// Filters every row, each after its filter's byte, into the start of `out`.
    pub fn filter_rows<'b>(&self, filter: u8, out: &'b mut Vec<u8>) -> &'b [u8] {
        let len = self.rows * (1 + self.row_bytes);
        out.resize(out.len().max(len + LANES), 0);
        for (row, start) in (0..self.rows).zip((0..).step_by(1 + self.row_bytes)) {
            let filter = if row == 0 { SUB } else { filter };
            out[start] = filter;
            self.filter(filter, row, 0, self.row_bytes, &mut out[start + 1..]);
        }
        &out[..len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paeth_matches_specification() {
        for (left, up, first_corner) in (0..=255).flat_map(|a| {
            (0..=255).flat_map(move |b| (0..=255).step_by(32).map(move |c| (a, b, c)))
        }) {
            let corners: [u8; 32] = std::array::from_fn(|lane| first_corner + lane as u8);
            let actual = dispatch!(Level::new(), simd => {
                paeth(
                    u8x32::splat(simd, left),
                    u8x32::splat(simd, up),
                    u8x32::load_array(simd, corners),
                )
                .to_array()
            });
            let expected = corners.map(|corner| {
                let estimate = i32::from(left) + i32::from(up) - i32::from(corner);
                [left, up, corner]
                    .into_iter()
                    .min_by_key(|near| (estimate - i32::from(*near)).abs())
                    .unwrap()
            });
            assert_eq!(actual, expected);
        }
    }
}
