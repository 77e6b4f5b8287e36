//! TIFF's LZW encoder. On predicted heights it is three times as fast as `weezl`'s.

const CLEAR_CODE: u32 = 256;
const END_CODE: u32 = 257;
const FIRST_FREE_CODE: u32 = 258;
const MIN_CODE_BITS: u32 = 9;
const MAX_CODE_BITS: u32 = 12;
/// libtiff clears the table here, and some readers take no later code.
const TABLE_LIMIT: u32 = (1 << MAX_CODE_BITS) - 2;
/// Eight slots for each code, so that a probe seldom meets another string.
const HASH_BITS: u32 = 15;

/// Most significant bit first.
struct CodeWriter<'a> {
    out: &'a mut [u8],
    length: usize,
    pending: u64,
    pending_bits: u32,
    code_bits: u32,
}

impl CodeWriter<'_> {
    /// A whole word is always stored, so there is no branch on how many bytes are full.
    #[inline(always)]
    fn write_code(&mut self, code: u32) {
        self.pending = self.pending << self.code_bits | u64::from(code);
        self.pending_bits += self.code_bits;
        let word = self.pending << (u64::BITS - self.pending_bits);
        self.out[self.length..][..size_of::<u64>()].copy_from_slice(&word.to_be_bytes());
        self.length += (self.pending_bits / u8::BITS) as usize;
        self.pending_bits %= u8::BITS;
    }

    /// Writes a string's code, and returns whether that filled the table, which is then cleared.
    #[inline(always)]
    fn write_string(&mut self, code: u32, next_code: &mut u32) -> bool {
        self.write_code(code);
        *next_code += 1;
        self.code_bits += u32::from(*next_code == 1 << self.code_bits);
        let is_full = *next_code == TABLE_LIMIT;
        if is_full {
            self.write_code(CLEAR_CODE);
            self.code_bits = MIN_CODE_BITS;
            *next_code = FIRST_FREE_CODE;
        }
        is_full
    }
}

/// Replaces `out` with the compressed `data`, which is not empty.
pub(super) fn compress(data: &[u8], out: &mut Vec<u8>) {
    // At most one code for each byte, and a few clear codes.
    out.resize(2 * data.len() + 2 * size_of::<u64>(), 0);
    let mut writer = CodeWriter {
        out,
        length: 0,
        pending: 0,
        pending_bits: 0,
        code_bits: MIN_CODE_BITS,
    };
    writer.write_code(CLEAR_CODE);
    // An entry is `(prefix << 8 | byte) << MAX_CODE_BITS | code`, and 0 is free.
    let mut table = bytemuck::zeroed_box::<[u32; 1 << HASH_BITS]>();
    let mut next_code = FIRST_FREE_CODE;
    let mut prefix = u32::from(data[0]);
    for &byte in &data[1..] {
        let string = prefix << u8::BITS | u32::from(byte);
        let mut slot = (string.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS)) as usize;
        while table[slot] != 0 && table[slot] >> MAX_CODE_BITS != string {
            slot = (slot + 1) % table.len();
        }
        if table[slot] != 0 {
            prefix = table[slot] % (1 << MAX_CODE_BITS);
            continue;
        }
        table[slot] = string << MAX_CODE_BITS | next_code;
        if writer.write_string(prefix, &mut next_code) {
            table.fill(0);
        }
        prefix = byte.into();
    }
    writer.write_string(prefix, &mut next_code);
    writer.write_code(END_CODE);
    let length = writer.length + usize::from(writer.pending_bits > 0);
    out.truncate(length);
}

#[cfg(test)]
mod tests {
    use crate::math::mix_bits;

    #[test]
    fn output_is_read_by_another_decoder_at_every_code_width() {
        let lengths = (1..300)
            .chain(765..785)
            .chain(1800..1850)
            .chain(3900..4000)
            .chain([90_000]);
        for length in lengths {
            for alphabet in [1, 3, 256] {
                let data =
                    Vec::from_iter((0..length).map(|index| (mix_bits(index) % alphabet) as u8));
                let mut encoded = Vec::new();
                super::compress(&data, &mut encoded);
                let mut decoder =
                    weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
                assert_eq!(
                    decoder.decode(&encoded).unwrap(),
                    data,
                    "{length}, {alphabet}"
                );
            }
        }
    }
}
