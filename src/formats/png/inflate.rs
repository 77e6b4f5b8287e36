//! Inflates a PNG's image data: on one thread at a time, or by speculation on many.

use std::collections::VecDeque;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rapidgzip_core::DecoderReader;

use super::idat::IdatReader;
use crate::Problem;
use crate::exec::lock;
use crate::formats::read::{catch_decoder_panic, reserve_bytes};

/// How far back a match can reach.
const WINDOW_BYTES: usize = 1 << 15;
const BLOCK_BYTES: usize = 1 << 16;

fn to_excess_data_error() -> Problem {
    Problem::damaged("the image data is longer than the header declares")
}

/// Compressed blocks that are read and checked while another worker inflates.
pub(super) struct Prefetcher {
    path: PathBuf,
    /// The file is open only while it is being decoded.
    reader: Mutex<ReaderState>,
    blocks: Mutex<VecDeque<Result<Vec<u8>, Problem>>>,
}

enum ReaderState {
    Unopened,
    Open(IdatReader),
    Ended,
}

impl Prefetcher {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            reader: Mutex::new(ReaderState::Unopened),
            blocks: Mutex::default(),
        }
    }

    /// An empty block ends the stream.
    fn read_block(&self, state: &mut ReaderState) -> Result<Vec<u8>, Problem> {
        let mut reader = match std::mem::replace(state, ReaderState::Ended) {
            ReaderState::Unopened => IdatReader::open(&self.path)?,
            ReaderState::Open(reader) => reader,
            ReaderState::Ended => return Ok(Vec::new()),
        };
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        reader.read_next(BLOCK_BYTES, &mut block)?;
        if !block.is_empty() {
            *state = ReaderState::Open(reader);
        }
        Ok(block)
    }

    /// Reads until `byte_count` bytes are waiting, unless another worker is reading.
    pub fn prefetch(&self, byte_count: usize) {
        let Ok(mut state) = self.reader.try_lock() else {
            return;
        };
        while !matches!(*state, ReaderState::Ended)
            && lock(&self.blocks).len() * BLOCK_BYTES < byte_count
        {
            let block = self.read_block(&mut state);
            lock(&self.blocks).push_back(block);
        }
    }

    fn take_block(&self) -> Result<Vec<u8>, Problem> {
        let pop_block = || lock(&self.blocks).pop_front();
        pop_block().unwrap_or_else(|| {
            let mut state = lock(&self.reader);
            pop_block().unwrap_or_else(|| self.read_block(&mut state))
        })
    }
}

/// Inflates straight into each caller's buffer.
pub(super) struct SerialInflater {
    decoder: sirocco::inflate::Decoder,
    block: Vec<u8>,
    consumed_bytes: usize,
    history: Vec<u8>,
    is_done: bool,
}

impl SerialInflater {
    /// Inflates until `buffer`, which starts with the history, is full or the stream ends.
    fn fill(
        &mut self,
        input: &Prefetcher,
        buffer: &mut Vec<u8>,
        length: usize,
    ) -> Result<usize, Problem> {
        buffer.resize(self.history.len() + length, 0);
        buffer[..self.history.len()].copy_from_slice(&self.history);
        let mut filled_bytes = 0;
        while filled_bytes < length && !self.is_done {
            if self.consumed_bytes == self.block.len() {
                self.block = input.take_block()?;
                self.consumed_bytes = 0;
            }
            let compressed = &self.block[self.consumed_bytes..];
            let progress = catch_decoder_panic(|| {
                let result = self
                    .decoder
                    .decompress(compressed, buffer, compressed.is_empty());
                result.map_err(Problem::from_decoder)
            })?;
            filled_bytes += progress.output.len();
            self.is_done = progress.done;
            self.consumed_bytes += progress.consumed;
        }
        Ok(filled_bytes)
    }

    fn inflate_next<'a>(
        &mut self,
        input: &Prefetcher,
        buffer: &'a mut Vec<u8>,
        length: usize,
    ) -> Result<&'a [u8], Problem> {
        if self.fill(input, buffer, length)? < length {
            return Err(Problem::truncated());
        }
        // The decoder moves its history to the front, over bytes that may be the caller's.
        let front = buffer[..buffer.len().min(WINDOW_BYTES)].to_vec();
        let dropped_bytes = self.decoder.make_room(buffer);
        buffer[..buffer.len() - dropped_bytes].clone_into(&mut self.history);
        buffer[..front.len()].copy_from_slice(&front);
        Ok(&buffer[buffer.len() - length..])
    }

    fn finish(mut self, input: &Prefetcher) -> Result<(), Problem> {
        // Some writers pad the stream a little, which other readers accept.
        self.fill(input, &mut Vec::new(), WINDOW_BYTES)?;
        if !self.is_done {
            return Err(to_excess_data_error());
        }
        while !input.take_block()?.is_empty() {}
        Ok(())
    }
}

pub(super) enum Inflater {
    Serial(Box<SerialInflater>),
    /// Its threads guess where blocks start, and resolve matches into earlier ones afterwards.
    Parallel(Box<DecoderReader>),
}

impl Inflater {
    pub fn open(input: &Prefetcher, thread_count: usize) -> Result<Self, Problem> {
        if thread_count <= 1 {
            return Ok(Self::Serial(Box::new(SerialInflater {
                decoder: sirocco::inflate::Decoder::new(sirocco::Format::Zlib),
                block: Vec::new(),
                consumed_bytes: 0,
                history: Vec::new(),
                is_done: false,
            })));
        }
        let stream = IdatReader::open(&input.path)?.into_index()?;
        let builder = rapidgzip_core::Decoder::builder()
            .format(rapidgzip_core::Format::Zlib)
            .decoder_threads(thread_count);
        let decoder = builder.build().map_err(Problem::from_decoder)?;
        let reader = decoder.reader(stream).map_err(Problem::from_decoder)?;
        // The library would otherwise start with few workers, and probe for longer than a map
        // takes.
        reader
            .request_workers(thread_count)
            .map_err(Problem::from_decoder)?;
        Ok(Self::Parallel(Box::new(reader)))
    }

    /// The next `length` bytes, which are in `buffer`.
    pub fn inflate_next<'a>(
        &mut self,
        input: &Prefetcher,
        buffer: &'a mut Vec<u8>,
        length: usize,
    ) -> Result<&'a [u8], Problem> {
        match self {
            Self::Serial(inflater) => inflater.inflate_next(input, buffer, length),
            Self::Parallel(reader) => {
                let bytes = reserve_bytes(buffer, length);
                reader.read_exact(bytes)?;
                Ok(bytes)
            }
        }
    }

    /// Checks the stream's checksum, and that the file goes on to its end.
    pub fn finish(self, input: &Prefetcher) -> Result<(), Problem> {
        match self {
            Self::Serial(inflater) => inflater.finish(input),
            Self::Parallel(reader) => {
                let padding_bytes = reader
                    .take(WINDOW_BYTES as u64)
                    .read_to_end(&mut Vec::new())?;
                if padding_bytes < WINDOW_BYTES {
                    Ok(())
                } else {
                    Err(to_excess_data_error())
                }
            }
        }
    }
}
