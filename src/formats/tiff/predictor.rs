//! The coding of rows inside a chunk: predictors, which store differences, and bit packing.

use bytemuck::cast_slice;

use crate::Sample;
use crate::formats::Endian;
use crate::formats::pixel_format::swap_unless_native;

pub(super) const NONE: u16 = 1;
pub(super) const HORIZONTAL: u16 = 2;
/// Stores the highest byte of every number, then the next, and takes differences of bytes.
pub(super) const FLOAT: u16 = 3;

/// Writes little-endian differences: `FLOAT` for floats, else `HORIZONTAL`.
pub(super) fn apply_predictor(texels: &[u8], width: usize, sample: Sample, out: &mut Vec<u8>) {
    out.resize(texels.len(), 0);
    let row_bytes = width * sample.bytes();
    for (row, out) in texels.chunks(row_bytes).zip(out.chunks_mut(row_bytes)) {
        match sample {
            Sample::U16 | Sample::I16 => {
                let row: &[u16] = cast_slice(row);
                let out = out.as_chunks_mut().0;
                out[0] = row[0].to_le_bytes();
                for (out, [previous, code]) in out[1..].iter_mut().zip(row.array_windows()) {
                    *out = code.wrapping_sub(*previous).to_le_bytes();
                }
                continue;
            }
            Sample::U8 => out.copy_from_slice(row),
            Sample::F32 => split_planes::<u32>(cast_slice(row), out),
            Sample::F64 => split_planes::<u64>(cast_slice(row), out),
        }
        let mut previous = 0;
        for byte in out {
            *byte = byte.wrapping_sub(std::mem::replace(&mut previous, *byte));
        }
    }
}

fn split_planes<T: Copy + Into<u64>>(numbers: &[T], out: &mut [u8]) {
    for (plane, byte_index) in out.chunks_mut(numbers.len()).zip((0..size_of::<T>()).rev()) {
        for (byte, number) in plane.iter_mut().zip(numbers) {
            *byte = ((*number).into() >> (8 * byte_index)) as u8;
        }
    }
}

fn join_planes<const N: usize>(planes: &[u8], row: &mut [u8]) {
    let numbers = row.as_chunks_mut::<N>().0;
    let length = numbers.len();
    let planes: [&[u8]; N] = std::array::from_fn(|byte_index| {
        let plane = if Endian::NATIVE == Endian::Big {
            byte_index
        } else {
            N - 1 - byte_index
        };
        &planes[plane * length..][..length]
    });
    for (index, number) in numbers.iter_mut().enumerate() {
        *number = planes.map(|plane| plane[index]);
    }
}

/// How the rows of a strip or tile are stored.
#[derive(Clone, Copy)]
pub(super) struct RowFormat {
    pub predictor: u16,
    pub endian: Endian,
    pub bit_count: usize,
    /// The numbers that each pixel has in one chunk.
    pub channel_count: usize,
}

impl RowFormat {
    pub fn is_packed(&self) -> bool {
        !self.bit_count.is_multiple_of(8)
    }

    pub fn count_row_bytes(&self, width: usize) -> usize {
        (width * self.channel_count * self.bit_count).div_ceil(8)
    }

    /// The native-endian numbers of a stored row.
    pub fn decode_row<'a>(&self, row: &'a mut [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let number_bytes = self.bit_count / 8;
        if self.is_packed() {
            self.unpack_numbers(row, scratch);
            return scratch;
        }
        if self.predictor == FLOAT {
            self.prefix_sum(1, row);
            (*row).clone_into(scratch);
            match number_bytes {
                2 => join_planes::<2>(scratch, row),
                4 => join_planes::<4>(scratch, row),
                8 => join_planes::<8>(scratch, row),
                _ => {}
            }
            return row;
        }
        swap_unless_native(self.endian, number_bytes, row);
        if self.predictor == HORIZONTAL {
            self.prefix_sum(number_bytes, row);
        }
        row
    }

    /// Packed numbers start at the most significant bit, in either byte order.
    fn unpack_numbers(&self, row: &[u8], out: &mut Vec<u8>) {
        out.clear();
        let mut pending = 0u32;
        let mut pending_bits = 0;
        for byte in row {
            pending = pending << 8 | u32::from(*byte);
            pending_bits += 8;
            while pending_bits >= self.bit_count {
                pending_bits -= self.bit_count;
                let number = pending >> pending_bits & ((1 << self.bit_count) - 1);
                if self.bit_count < 8 {
                    out.push(number as u8)
                } else {
                    out.extend((number as u16).to_ne_bytes())
                }
            }
        }
    }

    fn prefix_sum(&self, number_bytes: usize, row: &mut [u8]) {
        macro_rules! prefix_sum {
            ($T:ty) => {
                for channel in 0..self.channel_count {
                    let mut sum: $T = 0;
                    let numbers = row.as_chunks_mut().0[channel..].iter_mut();
                    for number in numbers.step_by(self.channel_count) {
                        sum = sum.wrapping_add(<$T>::from_ne_bytes(*number));
                        *number = sum.to_ne_bytes();
                    }
                }
            };
        }
        match number_bytes {
            1 => prefix_sum!(u8),
            2 => prefix_sum!(u16),
            4 => prefix_sum!(u32),
            _ => prefix_sum!(u64),
        }
    }
}
