//! PNG. Grey files, which heightmaps are, have kernels of their own here: the codec is nearly all
//! of a job's time, and the libraries neither unfilter several rows at once nor deflate in
//! parallel.

mod deflate;
mod filter;
mod huffman;
mod idat;
mod inflate;
mod lz77;
mod read;
mod unfilter;
mod write;

use std::path::PathBuf;

use crate::exec::resolve_thread_count;

use super::descriptor::{Format, FormatDescriptor, WriterDescriptor, get_extension};
use super::write::create_pam_sidecar;
use crate::Sample;

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor {
    writers: &[WriterDescriptor {
        create_sidecar: |path, info| Ok(create_pam_sidecar(path, info)),
        has_transparency: true,
        ..WriterDescriptor::new(Format::Png, &[Sample::U16, Sample::U8], |info, _| {
            Box::new(write::PngEncoder(info))
        })
    }],
    ..FormatDescriptor::new(&["png"], read::open)
};

/// Speculation takes about twice the work, so fewer threads gain nothing.
const MIN_INFLATE_THREADS: usize = 4;
const MAX_INFLATE_THREADS: usize = 16;
const MIN_PARALLEL_FILE_BYTES: u64 = 16 << 20;
/// A speculating thread's compressed, partly resolved and waiting output.
const BYTES_PER_INFLATE_THREAD: u64 = 20 << 20;

/// The threads to inflate a map of these files with, and how much of `memory` they take.
pub(crate) fn plan_inflate_threads(
    files: &[PathBuf],
    thread_count: usize,
    memory: u64,
) -> (usize, u64) {
    let is_large_png = |path: &PathBuf| {
        get_extension(path) == "png"
            && path
                .metadata()
                .is_ok_and(|file| file.len() >= MIN_PARALLEL_FILE_BYTES)
    };
    let affordable_count = (memory / 3 / BYTES_PER_INFLATE_THREAD) as usize;
    let core_count = resolve_thread_count(0);
    let count = thread_count
        .min(core_count)
        .min(affordable_count)
        .min(MAX_INFLATE_THREADS);
    match files {
        [path] if count >= MIN_INFLATE_THREADS && is_large_png(path) => {
            (count, count as u64 * BYTES_PER_INFLATE_THREAD)
        }
        _ => (1, 0),
    }
}
