//! Gives a heightmap, or any other list of numbers, the distribution that you ask for.
//!
//! ```
//! use hypso::{Size, Target, ViewMut};
//!
//! let mut heights: Vec<f32> = (0..1000).map(|i| 0.5 + 0.4 * (i as f32 * 0.37).sin()).collect();
//! let map = ViewMut::new(&mut heights, Size::new(40, 25)?)?;
//! hypso::reshape_view(map, Target::parse_bands("water=40@0.3,land=50@0.8,snow=10")?)?;
//! assert_eq!(heights.iter().filter(|height| f64::from(**height) < 0.3).count(), 400);
//! # Ok::<(), hypso::Error>(())
//! ```
//!
//! | to | use | feature |
//! |---|---|---|
//! | reshape a 2-D map in memory | [`reshape_view`], [`ViewJob`] | |
//! | reshape values that have no neighbours | [`reshape`] | |
//! | count in shards, fit once, apply to chunks | [`Histogram`], [`Fitter`], [`Mapping`] | |
//! | reshape a map whose chunks are on many machines | [`ChunkedMap`] | |
//! | turn scores into loot tiers or dice | [`tiers`], [`rolls`] | |
//! | reshape a file or a set of tiles | [`reshape_file`], [`Job`], [`Recipe`] | `formats` |
//! | read, write or inspect a map | [`read`], [`write()`], [`Inspect`] | `formats` |
//! | reshape an `ImageBuffer` | [`reshape_image`] | `image` |
//! | reshape a buffer or texture on your own wgpu device | [`Gpu`], [`GpuMap`] | `gpu` |
//! | draw a map before and after | [`Job::preview`], [`ViewJob::preview`] | `preview` |
//! | serve the live editor | [`Editor`] | `editor` |
//! | make noise terrain | [`generate`] | `generate` |
//!
//! A [`Target`] says what the distribution is, and [`Options`] how to meet it. Nothing here prints,
//! and invalid values are returned as an [`Error`]. Every feature is on by default, as is `cli`.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
// The engine has parts that only some features call. The full build reports real dead code.
#![cfg_attr(
    not(all(feature = "cli", feature = "editor")),
    allow(dead_code, unused_imports)
)]

mod api;
mod backend;
mod distribution;
#[cfg(feature = "editor")]
mod editor;
mod engine;
mod error;
mod exec;
#[cfg(feature = "formats")]
mod formats;
mod histogram;
mod mapping;
mod math;
mod raster;
mod report;
mod sample;
mod string_enum;
mod ties;

pub use api::*;
pub use backend::Backend;
#[cfg(feature = "gpu")]
pub use backend::gpu::{Adapter, Gpu, GpuMap, GpuMapping, GpuStatistics, PendingCounts};
pub use distribution::{Band, Height, Target, Window};
#[cfg(feature = "editor")]
pub use editor::Editor;
pub use engine::{Preparation, Resources};
pub use error::{Diagnostic, Error, GpuError, Problem, Result, ToleranceError};
pub use exec::{OnProgress, Progress, Seconds, Stage};
#[cfg(feature = "formats")]
pub use formats::{Channel, Compression, Encoding, Endian, Format, ReadOptions, WriteOptions};
pub use histogram::{CountRequest, Counts, Histogram, Spikes};
/// The version of `image` whose buffers [`reshape_image`] takes.
#[cfg(feature = "image")]
pub use image;
pub use mapping::{Fitter, Mapping, Method, Options, Plan, Ties};
pub use math::Span;
pub use raster::{Crop, Engine, FillNoData, NoData, Size, View, ViewMut, Weights, Wrap};
pub use report::{
    BandReport, Codes, Flat, ImportSettings, Inspection, Ocean, Percentile, PercentileChange,
    Report,
};
pub use sample::{Sample, Texel, Value};
/// The version of `wgpu` whose devices [`Gpu`] takes.
#[cfg(feature = "gpu")]
pub use wgpu;
