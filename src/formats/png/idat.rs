//! The zlib stream in a PNG's IDAT chunks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::Problem;

const SIGNATURE_BYTES: u64 = 8;
const CRC_BYTES: i64 = 4;
/// Payloads are read past this buffer, straight into the caller's.
const HEADER_BUFFER_BYTES: usize = 1 << 16;

/// The payloads of the IDAT chunks, checked against their CRCs.
pub(super) struct IdatReader {
    file: BufReader<File>,
    /// Bytes left in the current chunk, or `None` between chunks.
    remaining_bytes: Option<usize>,
    crc: crc32fast::Hasher,
    has_ended: bool,
}

impl IdatReader {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let mut file = BufReader::with_capacity(
            HEADER_BUFFER_BYTES,
            File::open(path).map_err(Problem::Read)?,
        );
        file.seek(SeekFrom::Start(SIGNATURE_BYTES))?;
        Ok(Self {
            file,
            remaining_bytes: None,
            crc: crc32fast::Hasher::new(),
            has_ended: false,
        })
    }

    fn read_word(&mut self) -> Result<[u8; 4], Problem> {
        let mut word = [0; 4];
        self.file.read_exact(&mut word)?;
        Ok(word)
    }

    /// Moves to the next payload, and returns what is left of it: 0 once IEND is reached.
    fn seek_payload(&mut self) -> Result<usize, Problem> {
        while !self.has_ended && self.remaining_bytes.is_none_or(|count| count == 0) {
            if self.remaining_bytes.take().is_some()
                && self.read_word()? != std::mem::take(&mut self.crc).finalize().to_be_bytes()
            {
                return Err(Problem::damaged("an IDAT chunk fails its checksum"));
            }
            let length = u32::from_be_bytes(self.read_word()?);
            let chunk_type = self.read_word()?;
            match &chunk_type {
                b"IDAT" => {
                    self.crc.update(&chunk_type);
                    self.remaining_bytes = Some(length as usize);
                }
                b"IEND" => {
                    self.read_word()?;
                    self.has_ended = true;
                }
                _ => self.file.seek_relative(i64::from(length) + CRC_BYTES)?,
            }
        }
        Ok(self.remaining_bytes.unwrap_or(0))
    }

    /// Visits the next bytes of one payload, up to `limit`, and returns how many there were.
    fn visit_next(&mut self, limit: usize, visit: impl FnOnce(&[u8])) -> Result<usize, Problem> {
        let remaining_bytes = self.seek_payload()?;
        let buffer = self.file.fill_buf()?;
        if buffer.is_empty() && remaining_bytes > 0 {
            return Err(Problem::truncated());
        }
        let bytes = &buffer[..buffer.len().min(remaining_bytes).min(limit)];
        let length = bytes.len();
        self.crc.update(bytes);
        visit(bytes);
        self.file.consume(length);
        self.remaining_bytes = self.remaining_bytes.map(|count| count - length);
        Ok(length)
    }

    /// Replaces `out` with the next `length` bytes, or with fewer at the end of the stream.
    pub fn read_next(&mut self, length: usize, out: &mut Vec<u8>) -> Result<(), Problem> {
        out.clear();
        while out.len() < length
            && self.visit_next(length - out.len(), |bytes| out.extend_from_slice(bytes))? > 0
        {
        }
        Ok(())
    }

    /// Checks the remaining chunks, and lists where their payloads are.
    pub fn into_index(mut self) -> Result<IdatIndex, Problem> {
        let mut payloads = Vec::new();
        let mut byte_count = 0;
        while let length @ 1.. = self.seek_payload()? {
            let file_offset = self.file.stream_position()?;
            payloads.push((byte_count, file_offset));
            byte_count += length as u64;
            while self.remaining_bytes != Some(0) {
                self.visit_next(usize::MAX, |_| {})?;
            }
        }
        Ok(IdatIndex {
            file: self.file.into_inner(),
            payloads,
            byte_count,
        })
    }
}

/// The zlib stream, for reading at any offset.
pub(super) struct IdatIndex {
    file: File,
    /// The offset of each payload in the stream and in the file.
    payloads: Vec<(u64, u64)>,
    byte_count: u64,
}

impl rapidgzip_core::ReadAt for IdatIndex {
    fn len(&self) -> io::Result<u64> {
        Ok(self.byte_count)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if offset >= self.byte_count {
            return Ok(0);
        }
        let next = self.payloads.partition_point(|(start, _)| *start <= offset);
        let (start, file_offset) = self.payloads[next - 1];
        let end = self
            .payloads
            .get(next)
            .map_or(self.byte_count, |(start, _)| *start);
        let length = buffer.len().min((end - offset) as usize);
        rapidgzip_core::ReadAt::read_at(
            &self.file,
            file_offset + offset - start,
            &mut buffer[..length],
        )
    }
}
