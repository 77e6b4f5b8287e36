//! What the page is sent to draw a fit. Heights are fractions: of the range, or of the input's
//! span.

use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::exec::{Executor, Stage, lock};
use crate::mapping::FitResult;
use crate::math::{SearchCursor, Span};
use crate::raster::{Mosaic, Rect, ValueTransform};
use crate::sample::{AlignedBuffer, Keyed, with_value};
use crate::{Report, Result};

/// Entries in the lookup table of a map of floats. Integers have one for each value.
const FLOAT_TABLE_STEPS: usize = 1 << 14;
const SPLIT_TABLE_STEPS: u64 = 1 << 10;
const MAX_LAYER_TEXELS: usize = 1 << 22;

#[derive(Serialize)]
struct BandInfo {
    name: String,
    asked: f64,
    top: f64,
}

/// The largest split level.
#[derive(Serialize)]
struct SplitInfo {
    /// Its value in the layer of the input.
    value: f32,
    /// The outputs at evenly spaced ranks.
    outputs: Vec<f32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Frame {
    /// Identifies the session, whose layer of the input does not change.
    pub map_id: u64,
    /// Identifies the stored output, if the lookup table does not give it.
    pub output_id: Option<u64>,
    pub command: String,
    /// Set once the output has been measured.
    pub report: Option<Report>,
    size: [usize; 2],
    unit: &'static str,
    /// The input heights at 0 and 1 of its layer.
    input_span: Span,
    /// The same heights in the unchanged map.
    unchanged_span: [f64; 2],
    range: Span,
    window: [f64; 2],
    sea_level: Option<f64>,
    bands: Vec<BandInfo>,
    /// The counted heights at evenly spaced ranks.
    sorted_before: Vec<f32>,
    sorted_after: Vec<f32>,
    split: Option<SplitInfo>,
    #[serde(skip)]
    table: Vec<f32>,
}

/// The span of the input that its layer is scaled to.
fn get_input_span(fit: &FitResult) -> Span {
    let range = fit.statistics.robust_range;
    let high = if range.low < range.high {
        range.high
    } else {
        range.low + fit.statistics.default_range.width()
    };
    Span {
        low: range.low,
        high,
    }
}

/// From the stored values of `map` to fractions of `span`, which is in heights.
pub(super) fn create_fraction_transform(map: &Mosaic, span: Span) -> ValueTransform {
    let to_heights = ValueTransform::to_heights(map.encoding);
    ValueTransform {
        origin: to_heights.origin + span.low * to_heights.divisor,
        divisor: span.width() * to_heights.divisor,
        ..to_heights
    }
}

pub(super) fn create_input_transform(map: &Mosaic, fit: &FitResult) -> ValueTransform {
    create_fraction_transform(map, get_input_span(fit))
}

impl Frame {
    pub fn new(map: &Mosaic, fit: &FitResult) -> Self {
        let function = &fit.function;
        let range = function.range;
        let input_span = get_input_span(fit);
        let transform = create_input_transform(map, fit);
        let to_fraction = |height: f64| range.normalize(height) as f32;
        let mut cursor = SearchCursor::default();

        let step_count = if map.encoding.sample.is_float() {
            FLOAT_TABLE_STEPS
        } else {
            (transform.divisor.round() as usize).max(1)
        };
        let compute_entry = |index: usize| {
            let key = map
                .encoding
                .nearest_key(input_span.lerp(index as f64 / step_count as f64));
            to_fraction(
                function
                    .evaluate(map.encoding.key_to_height(key), &mut cursor)
                    .height,
            )
        };
        let table = (0..=step_count).map(compute_entry).collect();
        let split = fit
            .splits
            .iter()
            .max_by_key(|split| split.count)
            .map(|split| {
                let mut value = [0.0];
                with_value!(map.encoding.sample, T => {
                    let texel = T::from_wide_key(map.encoding.nearest_key(split.height));
                    transform.convert(&[texel], None, &mut value);
                });
                let ranks = (0..=SPLIT_TABLE_STEPS)
                    .map(|step| (split.count - 1) * step / SPLIT_TABLE_STEPS);
                let outputs = ranks
                    .map(|rank| to_fraction(fit.evaluate_split(split, rank, &mut cursor).height));
                SplitInfo {
                    value: value[0],
                    outputs: outputs.collect(),
                }
            });
        let window = function.output_window();
        let has_sea = range != Span::UNIT && range.low <= 0.0;
        Self {
            map_id: 0,
            output_id: None,
            command: String::new(),
            report: None,
            size: map.size.sides(),
            unit: map.info().unit.map_or("m", |unit| unit.name),
            input_span,
            unchanged_span: [input_span.low, input_span.high]
                .map(|end| function.input_range.normalize(end)),
            range,
            window: [window.low, window.high].map(|end| range.normalize(end)),
            sea_level: fit
                .sea_level
                .map(|level| level.fraction)
                .or(has_sea.then(|| range.normalize(0.0))),
            bands: Vec::from_iter(function.bands.iter().map(|band| BandInfo {
                name: band.name.clone(),
                asked: band.share,
                top: band.top.fraction,
            })),
            sorted_before: Vec::from_iter(
                fit.input_quantiles
                    .iter()
                    .map(|height| function.input_range.normalize(*height) as f32),
            ),
            sorted_after: fit.compute_output_quantiles().map(to_fraction).collect(),
            split,
            table,
        }
    }
}

/// The length of the JSON as a u32, the JSON padded to a multiple of 4, and the table as f32.
impl IntoResponse for Frame {
    fn into_response(self) -> Response {
        let mut json = serde_json::to_vec(&self).expect("a frame is plain data");
        json.resize(json.len().next_multiple_of(size_of::<f32>()), b' ');
        let length = (json.len() as u32).to_ne_bytes();
        [&length, &json[..], bytemuck::cast_slice(&self.table)]
            .concat()
            .into_response()
    }
}

/// Every `step`th texel of a part of the map. They are not averaged, so a table applies to them.
#[derive(Clone, Copy, serde::Deserialize)]
pub(super) struct LayerGrid {
    x: usize,
    y: usize,
    step: usize,
    width: usize,
    height: usize,
}

impl LayerGrid {
    pub fn sample(
        self,
        map: &Mosaic,
        transform: ValueTransform,
        executor: Executor,
    ) -> Result<Vec<f32>> {
        let Self {
            x,
            y,
            step,
            width,
            height,
        } = self;
        let find_end = |start: usize, count: usize| {
            count
                .checked_sub(1)?
                .checked_mul(step)?
                .checked_add(start)?
                .checked_add(1)
        };
        let is_inside = find_end(x, width)
            .zip(find_end(y, height))
            .is_some_and(|(right, bottom)| right <= map.size.width && bottom <= map.size.height);
        if !is_inside || step == 0 || width.saturating_mul(height) > MAX_LAYER_TEXELS {
            crate::error::invalid!(
                "the layer must lie inside the map, and have 1 to {MAX_LAYER_TEXELS} texels"
            );
        }
        let mut values = vec![0.0; width * height];
        let rows = Vec::from_iter(values.chunks_mut(width).map(std::sync::Mutex::new));
        executor.run_pass(
            Stage::Read,
            height,
            || Ok((AlignedBuffer::default(), vec![0.0; (width - 1) * step + 1])),
            |(texels, line), row| {
                let rect = Rect {
                    columns: x..x + line.len(),
                    rows: y + row * step..y + row * step + 1,
                };
                map.read_floats(&rect, &rect, transform, texels, line)?;
                for (out, value) in lock(&rows[row]).iter_mut().zip(line.iter().step_by(step)) {
                    *out = *value;
                }
                Ok(())
            },
        )?;
        Ok(values)
    }
}
