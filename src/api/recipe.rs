//! The options of a file job as plain data.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::recipe_value::{ByteCount, RecipeField, RecipeValue, TypedSpan};
use crate::error::invalid;
use crate::{
    Backend, Channel, Compression, Crop, Encoding, Endian, Engine, FillNoData, Format, Inspect,
    Job, Mapping, Method, NoData, OnProgress, Options, Plan, Preparation, ReadOptions, Resources,
    Result, Sample, Size, Spikes, Target, Ties, Weights, Window, Wrap, WriteOptions,
};

const MAX_THREADS: usize = 1024;

/// Declares the struct and its per-field operations, so that each field is listed once.
macro_rules! define_recipe {
    ($($(#[$doc:meta])* $field:ident: $T:ty,)*) => {
        /// Every option of `hypso reshape`, under its flag's name. An unset field takes its
        /// default.
        ///
        /// It deserialises from any self-describing format. Keys may use `-` or `_` and any letter
        /// case, and a value is the flag's text, a number, or a list of its parts.
        ///
        /// ```
        /// let json = r#"{"input": "noise.png", "target": "earth", "range": [-500, 3000]}"#;
        /// let mut recipe: hypso::Recipe = serde_json::from_str(json)?;
        /// recipe.dry_run = true;
        /// let job = recipe.to_job(&|_| std::ops::ControlFlow::Continue(()))?;
        /// assert!(job.dry_run && job.inputs.len() == 1);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Recipe {
            $($(#[$doc])* pub $field: $T,)*
        }

        impl Recipe {
            const KEYS: &[&str] = &[$(stringify!($field)),*];

            /// `None` if there is no such field.
            fn set_field(&mut self, key: &str, value: &RecipeValue) -> Option<Result<(), String>> {
                match key {
                    $(stringify!($field) => {
                        Some(RecipeField::parse(key, value).map(|parsed| self.$field = parsed))
                    })*
                    _ => None,
                }
            }

            fn list_set_fields(&self) -> Vec<(&'static str, RecipeValue)> {
                let fields = [$((stringify!($field), self.$field.to_value())),*];
                fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
            }

            pub(crate) fn replace_fields(&mut self, overrides: Self) {
                $(if overrides.$field.to_value().is_some() {
                    self.$field = overrides.$field;
                })*
            }
        }
    };
}

define_recipe! {
    /// One map, or the tiles of one as files or directories.
    input: Vec<PathBuf>,
    /// A file, or a directory for tiles.
    output: Option<PathBuf>,
    /// A target, as [`Target::parse_bands`] takes it.
    bands: Option<String>,
    /// A named target, such as `earth` or `power:2`.
    target: Option<String>,
    /// A target, as [`Target::parse_histogram`] takes it, or a CSV file.
    histogram: Option<String>,
    /// A target, as [`Target::parse_curve`] takes it, or a CSV file.
    curve: Option<String>,
    /// A map whose distribution is the target.
    like: Option<PathBuf>,
    /// A saved mapping, in place of a target.
    mapping: Option<PathBuf>,
    /// [`Options::method`].
    method: Option<Method>,
    /// [`Options::ties`].
    ties: Option<Ties>,
    /// [`Options::range`].
    range: Option<TypedSpan>,
    /// [`Options::source_range`].
    source_range: Option<TypedSpan>,
    /// [`Options::strength`].
    strength: Option<f64>,
    /// [`Options::only`].
    only: Option<Window>,
    /// [`Options::seed`].
    seed: Option<u64>,
    /// [`Preparation::crop`].
    crop: Option<Crop>,
    /// [`Preparation::fill_nodata`].
    fill_nodata: Option<FillNoData>,
    /// [`Preparation::resize`].
    resize: Option<Size>,
    /// [`Preparation::engine`].
    engine: Option<Engine>,
    /// [`Preparation::wrap`].
    wrap: Option<Wrap>,
    /// [`Preparation::weights`].
    weights: Option<Weights>,
    /// Makes the command line call [`Job::run_each`].
    each: bool,
    /// [`Job::mask`].
    mask: Option<PathBuf>,
    /// [`Job::mask_nodata`].
    mask_nodata: Option<NoData>,
    /// As `nodata`, for the map of `like`.
    like_nodata: Option<NoData>,
    /// [`ReadOptions::spikes`].
    spikes: Option<Spikes>,
    /// [`Job::tolerance`].
    tolerance: Option<f64>,
    /// [`ReadOptions::nodata`].
    nodata: Option<NoData>,
    /// [`ReadOptions::channel`].
    channel: Option<Channel>,
    /// [`ReadOptions::encoding`].
    encoding: Option<Encoding>,
    /// [`ReadOptions::size`].
    size: Option<Size>,
    /// [`ReadOptions::sample`].
    sample: Option<Sample>,
    /// [`ReadOptions::endian`].
    endian: Option<Endian>,
    /// [`ReadOptions::tiles_overlap`], as 0 or 1.
    tile_overlap: Option<u8>,
    /// [`WriteOptions::sample`].
    out_sample: Option<Sample>,
    /// [`WriteOptions::endian`].
    out_endian: Option<Endian>,
    /// [`WriteOptions::format`].
    out_format: Option<Format>,
    /// [`WriteOptions::compression`].
    compress: Option<Compression>,
    /// [`Job::in_place`].
    in_place: bool,
    /// [`Job::dry_run`].
    dry_run: bool,
    /// [`Job::preview`].
    preview: Option<PathBuf>,
    /// [`Job::band_masks`].
    band_masks: Option<PathBuf>,
    /// [`Job::save_mapping`].
    save_mapping: Option<PathBuf>,
    /// [`Resources::backend`]. The default is `gpu` if there is an adapter, else `auto`.
    backend: Option<Backend>,
    /// [`Resources::adapter`].
    adapter: Option<String>,
    /// [`Resources::threads`], from 1 to 1024.
    threads: Option<usize>,
    /// [`Resources::memory`].
    memory: Option<ByteCount>,
    /// [`Resources::temp_dir`].
    temp_dir: Option<PathBuf>,
    /// Makes the command line print the report as JSON.
    json: bool,
    /// Makes the command line print only errors.
    quiet: bool,
}

impl Serialize for Recipe {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self.list_set_fields().into_iter();
        serializer.collect_map(fields.map(|(key, value)| (key.replace('_', "-"), value)))
    }
}

impl<'de> Deserialize<'de> for Recipe {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut recipe = Self::default();
        let mut keys = HashSet::new();
        for (typed_key, value) in BTreeMap::<String, RecipeValue>::deserialize(deserializer)? {
            let key = typed_key.to_lowercase().replace('-', "_");
            let message = match recipe.set_field(&key, &value) {
                None => {
                    let nearest = Self::KEYS
                        .iter()
                        .min_by_key(|known| strsim::damerau_levenshtein(&key, known));
                    let nearest = nearest.unwrap_or(&"").replace('_', "-");
                    format!("'{typed_key}' is not a recipe key; the nearest is '{nearest}'")
                }
                Some(Err(cause)) => format!("invalid value for '{typed_key}': {cause}"),
                Some(Ok(())) if keys.insert(key) => continue,
                Some(Ok(())) => format!("'{typed_key}' is given twice"),
            };
            return Err(D::Error::custom(message));
        }
        Ok(recipe)
    }
}

/// Whether a `histogram` or `curve` value is a file, even a missing one, rather than numbers.
fn is_file_name(text: &str, directory: &Path) -> bool {
    let extension = Path::new(text).extension();
    extension.is_some_and(|extension| {
        extension
            .as_encoded_bytes()
            .iter()
            .all(u8::is_ascii_alphabetic)
    }) || directory.join(text).is_file()
}

impl Recipe {
    const TARGET_KEYS: [&str; 6] = ["bands", "target", "histogram", "curve", "like", "mapping"];

    /// Those of `keys` whose fields are set.
    fn filter_set_keys(&self, keys: &[&str]) -> Vec<&'static str> {
        self.list_set_fields()
            .into_iter()
            .map(|(key, _)| key)
            .filter(|key| keys.contains(key))
            .collect()
    }

    pub(crate) fn has_target(&self) -> bool {
        !self.filter_set_keys(&Self::TARGET_KEYS).is_empty()
    }

    /// Replaces each field that is set in `overrides`. A target replaces a target of any kind.
    pub fn merge(&mut self, overrides: Self) {
        if overrides.has_target() {
            (self.bands, self.target, self.histogram, self.curve) = Default::default();
            (self.like, self.mapping) = Default::default();
            if overrides.like.is_none() {
                self.like_nodata = None;
            }
        }
        self.replace_fields(overrides);
    }

    /// Makes relative paths start at `directory`, such as that of the recipe's file.
    pub fn resolve_paths(&mut self, directory: &Path) {
        let optional_paths = [
            &mut self.output,
            &mut self.like,
            &mut self.mapping,
            &mut self.mask,
            &mut self.preview,
            &mut self.band_masks,
            &mut self.save_mapping,
            &mut self.temp_dir,
        ];
        for path in optional_paths.into_iter().flatten().chain(&mut self.input) {
            *path = directory.join(&path);
        }
        for text in [&mut self.histogram, &mut self.curve].into_iter().flatten() {
            if is_file_name(text, directory) {
                *text = directory.join(&text).to_string_lossy().into_owned();
            }
        }
    }

    fn reject_together(&self, key: &str, others: &[&str]) -> Result<()> {
        if let [_] = self.filter_set_keys(&[key])[..]
            && let Some(other) = self
                .filter_set_keys(others)
                .into_iter()
                .find(|other| *other != key)
        {
            invalid!("`{key}` cannot be used with `{other}`");
        }
        Ok(())
    }

    /// An inspection of the inputs, with the recipe's reading options, resources and preview.
    ///
    /// # Errors
    /// If a value is out of range, or two options conflict.
    pub fn to_inspect(&self) -> Result<Inspect> {
        self.reject_together("encoding", &["channel"])?;
        if let Some(threads) = self
            .threads
            .filter(|threads| !(1..=MAX_THREADS).contains(threads))
        {
            invalid!("`threads` is {threads}; expected 1 to {MAX_THREADS}");
        }
        if let Some(overlap @ 2..) = self.tile_overlap {
            invalid!("`tile_overlap` is {overlap}; expected 0 or 1");
        }
        let read = ReadOptions {
            size: self.size,
            sample: self.sample,
            endian: self.endian,
            channel: self.channel,
            encoding: self.encoding,
            nodata: self.nodata.unwrap_or_default(),
            spikes: self.spikes,
            tiles_overlap: self.tile_overlap.map(|row_count| row_count == 1),
            inflate_thread_count: 1,
        };
        let default_backend = if self.adapter.is_some() {
            Backend::Gpu
        } else {
            Backend::Auto
        };
        let resources = Resources {
            backend: self.backend.unwrap_or(default_backend),
            adapter: self.adapter.clone(),
            threads: self.threads.unwrap_or(0),
            memory: self
                .memory
                .map_or(Resources::default().memory, |memory| memory.0),
            temp_dir: self.temp_dir.clone(),
        };
        Ok(Inspect {
            inputs: self.input.clone(),
            read,
            resources,
            preview: self.preview.clone(),
        })
    }

    /// The file that the target or mapping is read from, if any.
    fn find_plan_file(&self) -> Option<PathBuf> {
        let text = self.histogram.as_ref().or(self.curve.as_ref());
        let csv_file = text
            .filter(|text| is_file_name(text, Path::new("")))
            .map(PathBuf::from);
        csv_file.or(self.like.clone()).or(self.mapping.clone())
    }

    fn load_target(&self, on_progress: OnProgress) -> Result<Target> {
        if let Some(text) = &self.bands {
            return Target::parse_bands(text);
        }
        if let Some(text) = &self.target {
            return text.parse();
        }
        let csv_file = self.find_plan_file();
        if let Some(text) = &self.histogram {
            return csv_file.map_or_else(|| Target::parse_histogram(text), Target::histogram_csv);
        }
        if let Some(text) = &self.curve {
            return csv_file.map_or_else(|| Target::parse_curve(text), Target::curve_csv);
        }
        let Some(file) = &self.like else {
            invalid!(
                "no target was given; set one of `bands`, `target`, `histogram`, `curve`, `like` \
                 or `mapping`"
            )
        };
        let reference = Inspect {
            inputs: vec![file.clone()],
            preview: None,
            ..self.to_inspect()?
        };
        // That the input is a globe says nothing about the reference.
        let weights = self
            .weights
            .filter(|weights| *weights == Weights::Texel)
            .unwrap_or_default();
        reference.read_reference(self.like_nodata, weights, on_progress)
    }

    /// The target with the default options, or the mapping.
    pub(crate) fn load_plan(&self, on_progress: OnProgress) -> Result<Plan> {
        match &self.mapping {
            Some(file) => Ok(Mapping::open(file)?.into()),
            None => Ok(self.load_target(on_progress)?.into()),
        }
    }

    /// Loads the target or mapping. `on_progress` sees the reading of a reference map.
    ///
    /// # Errors
    /// Unless there is exactly one valid target, or if an option does not apply to it.
    pub fn to_plan(&self, on_progress: OnProgress) -> Result<Plan> {
        self.to_plan_with(|| self.load_plan(on_progress))
    }

    /// As [`Recipe::to_plan`], for a `like` or `mapping` that is already in memory: `load_plan`
    /// gives its target or mapping, and the recipe gives the options.
    ///
    /// # Errors
    /// As [`Recipe::to_plan`].
    pub fn to_plan_with(&self, load_plan: impl FnOnce() -> Result<Plan>) -> Result<Plan> {
        if let [first, second, ..] = self.filter_set_keys(&Self::TARGET_KEYS)[..] {
            invalid!("`{first}` cannot be used with `{second}`");
        }
        self.reject_together(
            "mapping",
            &["method", "range", "source_range", "only", "seed"],
        )?;
        if self.like.is_none() && self.like_nodata.is_some() {
            invalid!("`like_nodata` needs `like`");
        }
        let strength = self.strength.unwrap_or(1.0);
        if self.mapping.is_some() && self.ties == Some(Ties::Split) {
            invalid!("`mapping` cannot split ties; remove `ties=split`");
        }
        let target = match load_plan()? {
            Plan::Apply(mapping) => return Ok(mapping.weakened(strength)?.into()),
            Plan::Fit(options) => options.target,
        };
        if let Some(method @ (Method::Stretch | Method::Smooth)) = self.method
            && self.bands.is_none()
        {
            invalid!("`method={method}` applies to `bands`; every other target is met by rank");
        }
        let mut options = Options::new(target)
            .method(self.method.unwrap_or_default())
            .ties(self.ties.unwrap_or_default())
            .range(self.range.map(|range| range.span))
            .source_range(self.source_range.map(|range| range.span))
            .strength(strength)
            .seed(self.seed.unwrap_or(0))
            .only(self.only.unwrap_or_default());
        options.are_ranges_in_metres = [self.range, self.source_range]
            .map(|range| range.is_some_and(|range| range.is_in_metres));
        Ok(options.into())
    }

    /// What is done to the map before it is counted.
    pub fn to_preparation(&self) -> Preparation {
        Preparation {
            crop: self.crop,
            fill_nodata: self.fill_nodata.unwrap_or_default(),
            resize: self.resize,
            engine: self.engine,
            wrap: self.wrap.unwrap_or_default(),
            weights: self.weights.unwrap_or_default(),
        }
    }

    /// The job that the recipe describes.
    ///
    /// # Errors
    /// If there is no input, or as [`Recipe::to_inspect`] and [`Recipe::to_plan`].
    pub fn to_job(&self, on_progress: OnProgress) -> Result<Job> {
        if self.input.is_empty() {
            invalid!("no input was given");
        }
        self.to_inspect()?;
        self.to_job_with(self.to_plan(on_progress)?)
    }

    /// As [`Recipe::to_job`], with a plan that is already loaded.
    ///
    /// # Errors
    /// As [`Recipe::to_inspect`].
    pub fn to_job_with(&self, plan: Plan) -> Result<Job> {
        let Inspect {
            inputs,
            read,
            resources,
            preview,
        } = self.to_inspect()?;
        Ok(Job {
            inputs,
            output: self.output.clone(),
            plan,
            preparation: self.to_preparation(),
            read,
            write: WriteOptions {
                format: self.out_format,
                sample: self.out_sample,
                endian: self.out_endian,
                compression: self.compress.unwrap_or_default(),
            },
            resources,
            mask: self.mask.clone(),
            mask_nodata: self.mask_nodata,
            tolerance: self.tolerance,
            in_place: self.in_place,
            dry_run: self.dry_run,
            save_mapping: self.save_mapping.clone(),
            band_masks: self.band_masks.clone(),
            preview,
            also_read: Vec::from_iter(self.find_plan_file()),
        })
    }
}
