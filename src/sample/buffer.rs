//! Byte buffers that can be viewed as any sample type.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{Keyed, Sample, with_value};
use crate::{Error, Result};

/// A reusable buffer of texels, aligned for any sample type.
#[derive(Clone, Debug, Default)]
pub(crate) struct AlignedBuffer {
    words: Vec<u64>,
    byte_count: usize,
}

impl AlignedBuffer {
    /// Zeros, or an error if the system refuses that much memory.
    pub fn try_new(byte_count: u64) -> Result<Self> {
        let refuse = || Error::OutOfMemory(std::io::ErrorKind::OutOfMemory.into());
        let byte_count = usize::try_from(byte_count).map_err(|_| refuse())?;
        let words = bytemuck::try_zeroed_vec(byte_count.div_ceil(size_of::<u64>()));
        Ok(Self {
            words: words.map_err(|()| refuse())?,
            byte_count,
        })
    }

    /// Sets the length without clearing the contents.
    pub fn resize(&mut self, byte_count: usize) -> &mut [u8] {
        let word_count = byte_count.div_ceil(size_of::<u64>());
        if self.words.is_empty() {
            // A zeroed allocation costs nothing until its pages are written.
            self.words = vec![0; word_count];
        } else if self.words.len() < word_count {
            self.words.resize(word_count, 0);
        }
        self.byte_count = byte_count;
        self.bytes_mut()
    }

    pub fn resize_as<T: Pod>(&mut self, texel_count: usize) -> &mut [T] {
        cast_slice_mut(self.resize(texel_count * size_of::<T>()))
    }

    pub fn bytes(&self) -> &[u8] {
        &cast_slice(&self.words)[..self.byte_count]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut cast_slice_mut(&mut self.words)[..self.byte_count]
    }

    pub fn texels<T: Pod>(&self) -> &[T] {
        cast_slice(self.bytes())
    }
}

/// The key of the texel at `index` in a buffer of `sample`s.
pub(crate) fn get_key(sample: Sample, texels: &[u8], index: usize) -> u64 {
    with_value!(sample, T => cast_slice::<u8, T>(texels)[index].wide_key())
}
