//! The paths of a job's outputs, resolved and checked before any work is done.

use std::path::{Path, PathBuf};

use super::Job;
use super::path_conflicts::{ProtectedFiles, reject_repeated_inputs, reject_repeated_outputs};
use crate::error::invalid;
use crate::formats::{
    CreatedDirectories, Destination, FileSink, Format, InputList, OutputFile, PendingFile,
    WriteOptions, get_extension,
};

use crate::raster::{Mosaic, RasterInfo};
use crate::{Endian, Engine, Result, Sample};

const RENAME_ADVICE: &str = "write to another name";

/// How a job's inputs relate to its outputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputLayout {
    /// One map is written, whatever number of tiles it is read from.
    Merged,
    /// Each input file has an output of its name, in a directory.
    PerFile,
}

/// The outputs of one map, which has one for each tile.
pub(super) struct MapOutputs<'a> {
    pub maps: &'a [(Destination, Format)],
    band_masks: Vec<&'a [Destination]>,
}

pub(super) struct JobOutputs {
    pub layout: OutputLayout,
    /// One, or one for each input file; none for a dry run without an output.
    maps: Vec<(Destination, Format)>,
    /// For each band, one for each map.
    band_masks: Vec<Vec<Destination>>,
    pub mapping: Option<Destination>,
    pub preview: Option<Destination>,
    /// The inputs, unless they may be replaced.
    protected_inputs: ProtectedFiles,
    protected_side_inputs: ProtectedFiles,
    /// Removed again if they stay empty.
    _directories: CreatedDirectories,
}

pub(super) fn create_preview_destination(
    path: &Path,
    directories: &mut CreatedDirectories,
) -> Result<Destination> {
    if get_extension(path) != "png" {
        invalid!(
            "{}: a preview is a PNG, so its name must end in .png",
            path.display()
        );
    }
    directories.create_destination(path)
}

fn get_file_name(path: &Path) -> &Path {
    Path::new(path.file_name().unwrap_or(path.as_os_str()))
}

/// A preview's title. It has no directories, so that the picture is the same wherever it is made.
pub(super) fn format_title(inputs: &[PathBuf], output: Option<&Path>) -> String {
    let mut title = get_file_name(&inputs[0]).display().to_string();
    if inputs.len() > 1 {
        title += &format!(" and {} more", inputs.len() - 1);
    }
    if let Some(output) = output {
        title += &format!("  →  {}", get_file_name(output).display());
    }
    title
}

/// The formats that an engine imports, the default first, and their sample type.
pub(crate) fn get_engine_formats(engine: Engine) -> (&'static [Format], Sample) {
    match engine {
        Engine::Unreal => (&[Format::Png, Format::R16, Format::Raw], Sample::U16),
        Engine::Unity => (&[Format::Raw, Format::R16], Sample::U16),
        Engine::Godot => (&[Format::Exr], Sample::F32),
    }
}

fn choose_layout(job: &Job, inputs: &InputList) -> OutputLayout {
    let has_one_input = inputs.files.len() == 1 && !job.inputs[0].is_dir();
    let is_file = |path: &PathBuf| !is_directory_path(path) && Format::from_path(path).is_ok();
    let converts_to_file = job.plan.is_conversion() && job.output.as_ref().is_some_and(is_file);
    if has_one_input || converts_to_file || job.preparation.changes_geometry() {
        OutputLayout::Merged
    } else {
        OutputLayout::PerFile
    }
}

pub(crate) fn is_directory_path(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// `name` with the extension of `format`, in place of its own and of an archive's.
fn rename_for_format(name: &Path, format: Format) -> PathBuf {
    let without_archive = name.with_extension("");
    let name = if get_extension(&without_archive) == "hgt" {
        &without_archive
    } else {
        name
    };
    name.with_extension(format.to_string())
}

fn resolve_maps(
    job: &Job,
    inputs: &InputList,
    is_tile_set: bool,
    directories: &mut CreatedDirectories,
) -> Result<Vec<(Destination, Format)>> {
    let output = match &job.output {
        Some(output) => output,
        None if job.dry_run => return Ok(Vec::new()),
        None => invalid!("no output was given; set `output`, or `dry_run` to write none"),
    };
    if !is_tile_set && !is_directory_path(output) {
        let format = Format::from_path(output)?;
        if let Some(other) = job.write.format.filter(|other| *other != format) {
            invalid!(
                "`out_format={other}` contradicts the extension of {}",
                output.display()
            );
        }
        return Ok(vec![(directories.create_destination(output)?, format)]);
    }
    if !is_directory_path(output) && Format::from_path(output).is_ok() {
        invalid!(
            "{}: there are several inputs, so the output must be a directory",
            output.display()
        );
    }
    if !is_tile_set && inputs.files.len() > 1 {
        invalid!(
            "{}: tiles that are cropped or resized become one map, so the output must be a file; \
             set `each` to treat each input alone",
            output.display()
        );
    }
    let engine_formats = job
        .preparation
        .engine
        .map(|engine| get_engine_formats(engine).0);
    let mut maps = Vec::new();
    for name in &inputs.output_names {
        let input_format = Format::from_path(name).ok();
        let default_format = match engine_formats {
            Some(formats) => input_format
                .filter(|format| formats.contains(format))
                .unwrap_or(formats[0]),
            None => input_format.unwrap_or(Format::Tiff),
        };
        let format = job.write.format.unwrap_or(default_format);
        let name = if input_format == Some(format) {
            name.clone()
        } else {
            rename_for_format(name, format)
        };
        maps.push((directories.create_destination(&output.join(name))?, format));
    }
    Ok(maps)
}

fn resolve_band_masks(
    job: &Job,
    inputs: &InputList,
    is_tile_set: bool,
    directories: &mut CreatedDirectories,
) -> Result<Vec<Vec<Destination>>> {
    let Some(directory) = &job.band_masks else {
        return Ok(Vec::new());
    };
    let mut band_masks = Vec::new();
    for band_name in job.plan.list_band_names() {
        let band_path = directory.join(band_name);
        let paths = if is_tile_set {
            inputs
                .output_names
                .iter()
                .map(|name| band_path.join(name))
                .collect()
        } else {
            vec![band_path]
        };
        let destinations = paths
            .iter()
            .map(|path| directories.create_destination(&rename_for_format(path, Format::Png)));
        band_masks.push(destinations.collect::<Result<_>>()?);
    }
    if band_masks.is_empty() {
        invalid!("`band_masks` needs a target with bands");
    }
    Ok(band_masks)
}

impl JobOutputs {
    /// With `is_batch`, every input file is a map of its own.
    pub fn new(job: &Job, inputs: &InputList, is_batch: bool) -> Result<Self> {
        reject_repeated_inputs(&inputs.files)?;
        let mut directories = CreatedDirectories::default();
        let layout = if is_batch {
            OutputLayout::PerFile
        } else {
            choose_layout(job, inputs)
        };
        let is_tile_set = layout == OutputLayout::PerFile;
        let outputs = Self {
            layout,
            maps: resolve_maps(job, inputs, is_tile_set, &mut directories)?,
            band_masks: resolve_band_masks(job, inputs, is_tile_set, &mut directories)?,
            mapping: job
                .save_mapping
                .as_deref()
                .map(|path| directories.create_destination(path))
                .transpose()?,
            preview: job
                .preview
                .as_deref()
                .map(|path| create_preview_destination(path, &mut directories))
                .transpose()?,
            protected_inputs: ProtectedFiles::new(
                inputs
                    .files
                    .iter()
                    .filter(|_| !job.in_place && !job.dry_run),
            ),
            protected_side_inputs: ProtectedFiles::new(job.mask.iter().chain(&job.also_read)),
            _directories: directories,
        };
        let side_outputs = || {
            outputs
                .band_masks
                .iter()
                .flatten()
                .chain(&outputs.mapping)
                .chain(&outputs.preview)
        };
        ProtectedFiles::new(&inputs.files).reject_overwrite(side_outputs(), RENAME_ADVICE)?;
        outputs.check_destinations(
            outputs.list_destinations(),
            &inputs.files[..outputs.maps.len()],
        )?;
        Ok(outputs)
    }

    fn check_destinations(
        &self,
        destinations: Vec<&Destination>,
        sources: &[PathBuf],
    ) -> Result<()> {
        self.protected_side_inputs
            .reject_overwrite(destinations.iter().copied(), RENAME_ADVICE)?;
        self.protected_inputs.reject_overwrite(
            destinations.iter().copied(),
            &format!("{RENAME_ADVICE}, or set `in_place`"),
        )?;
        reject_repeated_outputs(destinations, sources)
    }

    pub fn list_destinations(&self) -> Vec<&Destination> {
        let maps = self.maps.iter().map(|(destination, _)| destination);
        maps.chain(self.band_masks.iter().flatten())
            .chain(&self.mapping)
            .chain(&self.preview)
            .collect()
    }

    /// Checks all changes, which by now include those to sidecars.
    pub fn check_changes(&self, changes: &[PendingFile]) -> Result<()> {
        self.check_destinations(
            changes.iter().map(|change| &change.destination).collect(),
            &[],
        )
    }

    /// The outputs of the input file at `index`, or without one all of them.
    pub fn select(&self, index: Option<usize>) -> MapOutputs<'_> {
        fn select_item<T>(items: &[T], index: Option<usize>) -> &[T] {
            index
                .and_then(|index| items.get(index..=index))
                .unwrap_or(items)
        }
        MapOutputs {
            maps: select_item(&self.maps, index),
            band_masks: self
                .band_masks
                .iter()
                .map(|masks| select_item(masks, index))
                .collect(),
        }
    }
}

impl MapOutputs<'_> {
    pub fn check_engine(&self, engine: Engine, options: &WriteOptions) -> Result<()> {
        let (formats, sample) = get_engine_formats(engine);
        for (destination, format) in self.maps {
            if !formats.contains(format) {
                let expected =
                    Vec::from_iter(formats.iter().map(|format| format!(".{format}"))).join(" or ");
                invalid!(
                    "{}: `engine={engine}` cannot import a .{format} heightmap; write {expected}",
                    destination.path().display()
                );
            }
        }
        if let Some(other) = options.sample.filter(|other| *other != sample) {
            invalid!("`engine={engine}` imports {sample} heights, not `out_sample={other}`");
        }
        if engine == Engine::Unreal && options.endian == Some(Endian::Big) {
            invalid!("`engine={engine}` imports little-endian files, not `out_endian=big`");
        }
        Ok(())
    }

    pub fn can_mark_nodata(&self, sample: Sample) -> bool {
        self.maps
            .iter()
            .all(|(_, format)| format.marks_nodata(sample))
    }

    /// One table serves every tile, so all must have one output type.
    pub fn resolve_sample(&self, options: &WriteOptions, input: &RasterInfo) -> Result<Sample> {
        let is_picture = input.encoding().largest_code.is_some();
        let first_format = self
            .maps
            .first()
            .map_or(Format::Tiff, |(_, format)| *format);
        let sample = first_format.resolve_sample(options, is_picture)?;
        for (destination, format) in self.maps {
            if format.resolve_sample(options, is_picture)? != sample {
                invalid!(
                    "{} would not hold {sample} as the first tile does; set `out_format`",
                    destination.path().display()
                );
            }
        }
        Ok(sample)
    }

    pub fn can_hold(&self, sample: Sample) -> bool {
        self.maps.iter().all(|(_, format)| format.can_hold(sample))
    }

    /// The input's no-data value, if the outputs should keep it.
    pub fn find_kept_nodata(&self, map: &Mosaic, sample: Sample) -> Option<f64> {
        let can_declare =
            !self.maps.is_empty() && self.maps.iter().all(|(_, format)| format.declares_nodata());
        let declared = map.tiles.iter().find_map(|tile| tile.info.declared_nodata);
        declared.filter(|_| can_declare && sample.largest_code().is_none())
    }

    /// `describe` gives the output's description from its input tile's.
    pub fn create_map_sink(
        &self,
        map: &Mosaic,
        options: &WriteOptions,
        describe: impl Fn(&RasterInfo) -> RasterInfo,
    ) -> FileSink {
        let mut files = Vec::new();
        for ((destination, format), tile) in self.maps.iter().zip(&map.tiles) {
            files.push(OutputFile::new(
                destination.clone(),
                *format,
                describe(&tile.info),
                options,
            ));
        }
        FileSink::new(files)
    }

    pub fn create_band_mask_sinks(&self, map: &Mosaic) -> Vec<FileSink> {
        let mut sinks = Vec::new();
        for destinations in &self.band_masks {
            let mut files = Vec::new();
            for (destination, tile) in destinations.iter().zip(&map.tiles) {
                let info = RasterInfo::new(tile.info.size, Sample::U8);
                files.push(OutputFile::new(
                    destination.clone(),
                    Format::Png,
                    info,
                    &WriteOptions::default(),
                ));
            }
            sinks.push(FileSink::new(files));
        }
        sinks
    }
}
