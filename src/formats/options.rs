//! Read and write options.

use super::Format;
use crate::raster::{NoData, Size};
use crate::string_enum::string_enum;
use crate::{Sample, Spikes};

string_enum! {
    /// The order of bytes in a raw file.
    Endian, "a byte order" {
        /// Least significant first, as on a PC.
        Little = "little" | "le",
        /// Most significant first.
        Big = "big" | "be",
    }
}

impl Endian {
    pub(crate) const NATIVE: Self = if cfg!(target_endian = "big") {
        Self::Big
    } else {
        Self::Little
    };
}

string_enum! {
    /// The channel of a colour file that holds the heights.
    Channel, "a channel" {
        /// The first.
        Red = "r" | "red",
        /// The second.
        Green = "g" | "green",
        /// The third.
        Blue = "b" | "blue",
        /// Alpha, which then does not mark no-data.
        Alpha = "a" | "alpha",
    }
}

string_enum! {
    /// A way of packing metres into 8-bit red, green and blue.
    Encoding, "an encoding" {
        /// Mapbox's: −10000 + (65536 R + 256 G + B) / 10.
        TerrainRgb = "terrain-rgb",
        /// Mapzen's: 256 R + G + B / 256 − 32768.
        Terrarium = "terrarium",
    }
}

string_enum! {
    /// How TIFF output is compressed.
    #[derive(Default)]
    Compression, "a compression" {
        /// Not at all.
        #[default]
        None = "none",
        /// Deflate, with a predictor.
        Deflate = "deflate" | "zip",
        /// LZW, with a predictor.
        Lzw = "lzw",
        /// Zstandard, with a predictor.
        Zstd = "zstd",
    }
}

/// How to read input files. By default an ambiguous file is an error.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The size of a raw file that is not square and has no sidecar.
    pub size: Option<Size>,
    /// The sample type of a raw file. With it, a file of an unknown extension is read as raw.
    pub sample: Option<Sample>,
    /// The byte order of a raw file.
    pub endian: Option<Endian>,
    /// The channel to read where they differ.
    pub channel: Option<Channel>,
    /// How metres are packed into colours.
    pub encoding: Option<Encoding>,
    /// Which value is no-data.
    pub nodata: NoData,
    /// How heights far from all others are treated.
    pub spikes: Option<Spikes>,
    /// Whether tiles placed by name repeat their neighbours' edge rows, where the files do not show
    /// it.
    pub tiles_overlap: Option<bool>,
    /// With more than one, a PNG is inflated in parallel.
    pub(crate) inflate_thread_count: usize,
}

/// How to write output files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The format of output tiles, in place of their inputs' own.
    pub format: Option<Format>,
    /// The sample type, in place of the format's default.
    pub sample: Option<Sample>,
    /// The byte order of raw output; little by default.
    pub endian: Option<Endian>,
    /// The compression of TIFF output.
    pub compression: Compression,
}
