//! Files: one module for each format, behind one descriptor table.

mod asc;
mod ascii_samples;
mod atomic_write;
mod bil;
mod csv;
mod descriptor;
mod exr;
mod header_fields;
mod hgt;
mod image_file;
mod input_list;
mod npy;
mod options;
mod pgm;
mod pixel_format;
mod png;
mod raw;
mod read;
mod sidecars;
mod text;
mod tiff;
mod uncompressed;
mod unsupported;
mod write;

pub(crate) use atomic_write::{
    CreatedDirectories, Destination, PendingFile, commit, parent_directory,
};
pub use descriptor::Format;
pub(crate) use descriptor::get_extension;
pub(crate) use input_list::{InputList, check_raw_options};
pub use options::{Channel, Compression, Encoding, Endian, ReadOptions, WriteOptions};
pub(crate) use png::plan_inflate_threads;
pub(crate) use read::{open_source, open_sources, read_secondary_input};
pub(crate) use sidecars::list_sidecars;
pub(crate) use write::{FileSink, OutputFile};

/// Deflate's limit: a match of 258 bytes in two bits.
const MAX_DEFLATE_RATIO: u64 = 1032;
