//! Reads and writes whole maps, without reshaping them.

use std::path::Path;
use std::sync::Mutex;

use crate::engine::{Budget, Session, SessionOptions};
use crate::error::invalid;
use crate::exec::{Executor, NO_PROGRESS, Scratch, Stage, resolve_thread_count};
use crate::formats::{CreatedDirectories, FileSink, OutputFile, commit, open_source};
use crate::raster::{NoDataSource, RasterInfo, RasterSink, RasterSource, ValueTransform};
use crate::sample::AlignedBuffer;
use crate::{
    Backend, Format, NoData, ReadOptions, Result, Sample, Size, Value, View, ViewMut, WriteOptions,
};

/// A map in memory, with its file's no-data value and georeferencing.
///
/// ```
/// use hypso::{ReadOptions, Size, Target, View, WriteOptions};
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("map.tif");
/// let codes = [9000u16, 100, 40_000, 700];
/// hypso::write(&path, View::new(&codes, Size::new(2, 2)?)?, &WriteOptions::default())?;
///
/// let mut map = hypso::read(&path, &ReadOptions::default())?;
/// assert_eq!(map.values::<u16>()?, codes);
/// hypso::reshape_view(map.view_mut(), Target::linear())?;
/// hypso::write(&path, map.view(), &WriteOptions::default())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Raster {
    info: RasterInfo,
    texels: AlignedBuffer,
}

impl Raster {
    /// The width and height.
    pub fn size(&self) -> Size {
        self.info.size
    }

    /// The type of the values.
    pub fn sample(&self) -> Sample {
        self.info.sample
    }

    /// The value of no-data among integers. Among floats it is NaN.
    pub fn nodata(&self) -> Option<f64> {
        self.info.strip_nodata
    }

    /// The values, in row-major order.
    ///
    /// # Errors
    /// Unless `T` is the type that [`Raster::sample`] names.
    pub fn values<T: Value>(&self) -> Result<&[T]> {
        if T::SAMPLE != self.sample() {
            invalid!(
                "the raster holds {} values, not {}",
                self.sample(),
                T::SAMPLE
            );
        }
        Ok(self.texels.texels())
    }

    fn describe_view(&self) -> RasterInfo {
        RasterInfo {
            path: None,
            declared_nodata: self.nodata(),
            ..self.info.clone()
        }
    }

    /// Borrows the map, with its no-data value and georeferencing.
    pub fn view(&self) -> View<'_> {
        View::from_packed(self.texels.bytes(), self.describe_view())
    }

    /// As [`Raster::view`], for reshaping in place.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        let info = self.describe_view();
        ViewMut::from_packed(self.texels.bytes_mut(), info)
    }
}

/// Reads a map of any supported format into memory.
///
/// Values keep the file's type, except where that type alone cannot express their heights, as with
/// a PGM whose largest code is 1000, or a scale and offset. Those are read as f32 heights.
///
/// # Errors
/// If the file cannot be read or is ambiguous, or the map does not fit in memory.
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Raster> {
    let source = open_source(path.as_ref(), options)?;
    let session_options = SessionOptions {
        backend: Backend::Cpu,
        ..SessionOptions::default()
    };
    let budget = Budget::unlimited(resolve_thread_count(0));
    let map = Session::open(vec![source], session_options, budget, NO_PROGRESS)?.map;
    let mut info = map.info().clone();
    let is_converted = info.scaling.is_some()
        || map
            .encoding
            .largest_code
            .is_some_and(|code| Some(code) != info.sample.largest_code());
    if is_converted {
        info = RasterInfo {
            geo: info.geo,
            unit: info.unit,
            ..RasterInfo::new(info.size, Sample::F32)
        };
    }

    let mut texels = AlignedBuffer::try_new(info.row_bytes() as u64 * info.size.height as u64)?;
    let mut scratch = AlignedBuffer::default();
    for strip in &map.strips {
        let rect = &strip.rect;
        let out = &mut texels.bytes_mut()
            [rect.rows.start * info.row_bytes()..rect.rows.end * info.row_bytes()];
        if is_converted {
            let transform = ValueTransform::to_heights(map.encoding);
            map.read_floats(
                rect,
                rect,
                transform,
                &mut scratch,
                bytemuck::cast_slice_mut(out),
            )?;
        } else {
            map.tiles[0].read(rect, &mut scratch)?;
            out.copy_from_slice(scratch.bytes());
        }
    }
    Ok(Raster { info, texels })
}

/// Writes a view's values as they are, in the format that the extension names.
///
/// # Errors
/// If the format cannot hold the view's type, or the file cannot be written.
pub fn write(path: impl AsRef<Path>, map: View, options: &WriteOptions) -> Result<()> {
    write_source(
        path.as_ref(),
        &*NoDataSource::wrap(map, NoData::Declared),
        options,
        0,
        NO_PROGRESS,
    )
}

pub(super) fn write_source(
    path: &Path,
    source: &dyn RasterSource,
    options: &WriteOptions,
    thread_limit: usize,
    on_progress: crate::OnProgress,
) -> Result<()> {
    let mut info = source.info().clone();
    if let Some(sample) = options.sample.filter(|sample| *sample != info.sample) {
        invalid!(
            "`out_sample` is {sample}, but the values are {}",
            info.sample
        );
    }
    let format = Format::from_path(path)?;
    format.resolve_sample(
        &WriteOptions {
            sample: Some(info.sample),
            ..options.clone()
        },
        false,
    )?;
    info.declared_nodata = if info.sample.is_float() {
        Some(f64::NAN)
    } else {
        info.strip_nodata
    };
    let row_bytes = info.row_bytes();
    let strips = info.size.list_strips();
    let mut directories = CreatedDirectories::default();
    let sink = FileSink::new(vec![OutputFile::new(
        directories.create_destination(path)?,
        format,
        info,
        options,
    )]);
    let thread_count = resolve_thread_count(thread_limit);
    Executor {
        thread_count,
        on_progress,
        seconds: &Mutex::default(),
    }
    .run_pass(
        Stage::Write,
        strips.len(),
        || Ok((AlignedBuffer::default(), Scratch::default())),
        |(texels, scratch), index| {
            let write_strip = sink.begin_strip(&strips[index]);
            let rows = strips[index].rect.rows.clone();
            let texels = texels.resize(rows.len() * row_bytes);
            source.read_rows(rows, scratch, texels)?;
            write_strip(texels, scratch)
        },
    )?;
    commit(sink.finish()?)
}
