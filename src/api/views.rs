//! Reshapes 2-D maps that are in memory.

use std::ops::ControlFlow;
use std::time::Instant;

use super::slices::fit_thread_count;
use crate::engine::{Budget, OutputSpec, Preparation, Session, SessionOptions};
use crate::error::invalid;
use crate::exec::{NO_PROGRESS, OnProgress, Progress, Stage};
use crate::histogram::{OutlierPolicy, Spikes};
use crate::raster::{BoxedSource, NoData, NoDataSource, RasterSource, SharedView, View, ViewMut};
use crate::report::Thumbnail;
use crate::{Backend, Plan, Report, Result, Target, Ties};

/// Reshapes a map in place, with the same heights as its file would get. [`ViewJob`] has more
/// options.
///
/// ```
/// use hypso::{Size, Target, ViewMut};
///
/// // 70% of this map is one flat sea.
/// let row = (0..200u16).map(|x| x.saturating_sub(139) * 900);
/// let mut heights = Vec::from_iter(row).repeat(200);
/// let map = ViewMut::new(&mut heights, Size::new(200, 200)?)?;
/// let report = hypso::reshape_view(map, Target::parse_bands("water=40@0.3,land=60")?)?;
/// assert_eq!(report.bands[0].achieved, 0.4);
/// # Ok::<(), hypso::Error>(())
/// ```
///
/// # Errors
/// As [`ViewJob::run`].
pub fn reshape_view(map: ViewMut, plan: impl Into<Plan>) -> Result<Report> {
    ViewJob::new(plan).run(map)
}

/// As [`reshape_view`], for a grey image.
///
/// ```
/// use hypso::image::{ImageBuffer, Luma};
///
/// let mut map = ImageBuffer::from_fn(64, 64, |x, y| Luma([(x * y) as u16]));
/// hypso::reshape_image(&mut map, hypso::Target::parse_bands("water=25@0.5,land=75")?)?;
/// assert!(map.pixels().filter(|Luma([code])| *code < 32768).count().abs_diff(1024) <= 4);
/// # Ok::<(), hypso::Error>(())
/// ```
///
/// # Errors
/// As [`ViewJob::run`].
#[cfg(feature = "image")]
pub fn reshape_image<T, C>(
    image: &mut image::ImageBuffer<image::Luma<T>, C>,
    options: impl Into<crate::Options>,
) -> Result<crate::Mapping>
where
    T: crate::Texel + image::Primitive,
    C: std::ops::DerefMut<Target = [T]>,
{
    let size = crate::Size {
        width: image.width() as usize,
        height: image.height() as usize,
    };
    if size.texel_count() == 0 {
        return Err(crate::Error::NoHeights);
    }
    let map = ViewMut::with_stride::<T>(image, size, size.width)?;
    Ok(reshape_view(map, options.into())?.mapping)
}

impl Target {
    /// The distribution of a map in memory, as [`Target::like_file`] would give it.
    ///
    /// # Errors
    /// If the map holds no heights, or they are ambiguous.
    pub fn like_view(map: View, nodata: NoData) -> Result<Self> {
        let budget = Budget::unlimited(fit_thread_count(map.size().texel_count(), 0));
        let options = SessionOptions {
            backend: Backend::Cpu,
            outliers: Some(OutlierPolicy {
                nodata,
                spikes: None,
                nodata_parameter: Some("like_nodata"),
            }),
            ..SessionOptions::default()
        };
        Session::open(
            vec![NoDataSource::wrap(map, nodata)],
            options,
            budget,
            NO_PROGRESS,
        )?
        .to_target(NO_PROGRESS)
    }
}

/// All that a file job does, for a map in memory.
///
/// ```
/// use hypso::{Size, Target, View, ViewJob, ViewMut};
///
/// let size = Size::new(3, 2)?;
/// let metres = [120i16, -9999, 80, 400, 310, 95];
/// let mut codes = [0u16; 6];
/// let report = ViewJob::new(Target::linear())
///     .threads(2)
///     .run_into(View::new(&metres, size)?.nodata(-9999.0), ViewMut::new(&mut codes, size)?)?;
/// assert_eq!((report.nodata_texels, codes[1]), (1, 0));
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ViewJob<'a> {
    plan: Plan,
    mask: Option<View<'a>>,
    thread_limit: usize,
    backend: Backend,
    on_progress: OnProgress<'a>,
    draws_preview: bool,
    outliers: OutlierPolicy,
    preparation: Preparation,
    adapter: Option<&'a str>,
    tolerance: Option<f64>,
}

impl<'a> ViewJob<'a> {
    /// A job with the defaults of a file job.
    pub fn new(plan: impl Into<Plan>) -> Self {
        Self {
            plan: plan.into(),
            mask: None,
            thread_limit: 0,
            backend: Backend::Auto,
            on_progress: NO_PROGRESS,
            draws_preview: false,
            preparation: Preparation::default(),
            adapter: None,
            tolerance: None,
            outliers: OutlierPolicy {
                nodata_parameter: Some("nodata"),
                ..OutlierPolicy::default()
            },
        }
    }

    /// Blends by weights: unsigned codes, or floats from 0 to 1. Weights from 0.5 up are counted.
    pub fn mask(self, weights: View<'a>) -> Self {
        Self {
            mask: Some(weights),
            ..self
        }
    }

    /// How the map is cropped, filled, resized and weighed. The output then has the size that
    /// [`Preparation::compute_output_size`] gives.
    pub fn preparation(self, preparation: Preparation) -> Self {
        Self {
            preparation,
            ..self
        }
    }

    /// Which value is no-data, besides the view's own. [`NoData::None`] accepts any as a height.
    pub fn nodata(mut self, nodata: NoData) -> Self {
        self.outliers.nodata = nodata;
        self
    }

    /// How heights far from all others are treated.
    pub fn spikes(mut self, spikes: Spikes) -> Self {
        self.outliers.spikes = Some(spikes);
        self
    }

    /// For callers that have no way to settle an ambiguous map.
    pub(super) fn accept_outliers(mut self) -> Self {
        self.outliers.nodata_parameter = None;
        self
    }

    /// The most threads to use; 0, the default, is one for each core.
    pub fn threads(self, thread_limit: usize) -> Self {
        Self {
            thread_limit,
            ..self
        }
    }

    /// Where counting and remapping run.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Words from the name of the GPU to use.
    pub fn adapter(self, adapter: &'a str) -> Self {
        Self {
            adapter: Some(adapter),
            ..self
        }
    }

    /// Fails, writing nothing, if a share misses by more than this many percentage points.
    pub fn tolerance(self, points: f64) -> Self {
        Self {
            tolerance: Some(points),
            ..self
        }
    }

    /// A callback that sees the progress and can cancel, until the first texel is overwritten.
    pub fn on_progress(self, on_progress: OnProgress<'a>) -> Self {
        Self {
            on_progress,
            ..self
        }
    }

    /// Draws the map before and after into [`Report::preview_png`].
    #[cfg(feature = "preview")]
    pub fn preview(self) -> Self {
        Self {
            draws_preview: true,
            ..self
        }
    }

    /// Reshapes `map` in place. No-data keeps the view's value.
    ///
    /// # Errors
    /// If there are no heights or they are ambiguous, the plan cannot be met, the mask has another
    /// size, or the callback cancels. The map is then unchanged.
    pub fn run(&self, map: ViewMut) -> Result<Report> {
        let map = SharedView::from(map);
        self.run_session(NoDataSource::wrap(&map, self.outliers.nodata), &map, true)
    }

    /// Reshapes `input` into `output`, which may have another type.
    ///
    /// No-data is written as the output view's value if it has one, else as NaN or the type's
    /// lowest.
    ///
    /// # Errors
    /// As [`ViewJob::run`], or if the output has another size than expected.
    pub fn run_into(&self, input: View, output: ViewMut) -> Result<Report> {
        self.run_session(
            NoDataSource::wrap(input, self.outliers.nodata),
            &output.into(),
            false,
        )
    }

    fn run_session(
        &self,
        source: BoxedSource,
        sink: &SharedView,
        is_in_place: bool,
    ) -> Result<Report> {
        let start = Instant::now();
        self.plan.validate()?;
        self.plan.check_tolerance(self.tolerance)?;
        let has_neighbors = source.info().has_neighbors;
        if !has_neighbors && self.preparation != Preparation::default() {
            invalid!(
                "`crop`, `fill_nodata`, `resize`, `engine`, `wrap` and `weights` need a 2-D map"
            );
        }
        let size = source.info().size;
        let output_size = self.preparation.compute_output_size(size)?;
        if sink.info().size != output_size {
            invalid!("the output is {}; expected {output_size}", sink.info().size);
        }
        let texel_count = size.texel_count().max(output_size.texel_count());
        let budget = Budget::unlimited(fit_thread_count(texel_count, self.thread_limit));
        let options = SessionOptions {
            backend: self.backend,
            adapter: self.adapter,
            outliers: Some(self.outliers),
            preparation: self.preparation,
            keeps_ties: self.plan.get_ties() == Ties::Keep,
            ..SessionOptions::default()
        };
        let mut session = Session::open(vec![source], options, budget, self.on_progress)?;
        if let Some(mask) = &self.mask {
            session.set_mask(NoDataSource::wrap(mask, NoData::Declared), self.on_progress)?;
        }
        let fit = session.fit(&self.plan, true, self.on_progress)?;
        if is_in_place && !fit.splits.is_empty() {
            session.detach_from_sources()?;
        }

        let sample = sink.info().sample;
        let own_nodata = session.map.info().declared_nodata.filter(|_| is_in_place);
        let thumbnail = (self.draws_preview && has_neighbors).then(|| Thumbnail::new(output_size));
        let output = OutputSpec {
            nodata_value: session.choose_nodata_value(
                &fit,
                sample,
                sink.info().declared_nodata.or(own_nodata),
            ),
            thumbnail: thumbnail.as_ref(),
            ..OutputSpec::new(sample, Some(sink))
        };
        if let Some(points) = self.tolerance {
            let dry_run = OutputSpec {
                nodata_value: output.nodata_value,
                ..OutputSpec::new(sample, None)
            };
            session
                .apply(&fit, &dry_run, self.on_progress)?
                .check_tolerance(points)?;
        }
        // Cancelling after the first write would leave the output half written.
        let on_progress = |progress: Progress| {
            let flow = (self.on_progress)(progress);
            if progress.stage == Stage::Write && progress.done > 0 {
                ControlFlow::Continue(())
            } else {
                flow
            }
        };
        let mut report = session.apply(&fit, &output, &on_progress)?;
        if let Some(thumbnail) = thumbnail {
            report.preview_png = Some(thumbnail.render_job_preview("", &fit, &report, 1)?);
        }
        report.seconds.total = start.elapsed().as_secs_f64();
        Ok(report)
    }
}
