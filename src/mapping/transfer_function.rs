//! The function from input height to output height, for any sample type.

use serde::{Deserialize, Serialize};

use crate::distribution::Height;
use crate::histogram::{HeightEncoding, InputContext, InputStatistics, OrderStatistics};
use crate::math::{PiecewiseLinear, SearchCursor, Span};
use crate::{Error, Result};

/// An output height in both forms. Unsigned outputs compare with the fraction and others with the
/// height, so the form that was typed is never rounded through the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Threshold {
    pub fraction: f64,
    pub height: f64,
}

impl Threshold {
    /// `height` in `range`, where a fraction is one of `window`.
    pub fn new(height: Height, window: Span, range: Span) -> Self {
        let height = match height {
            Height::Fraction(fraction) if window == range => {
                return Self {
                    fraction,
                    height: range.lerp(fraction),
                };
            }
            Height::Fraction(fraction) => window.lerp(fraction),
            Height::Metres(height) => height,
        };
        Self {
            fraction: range.normalize(height),
            height,
        }
    }
}

/// An end of the window of heights that are reshaped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WindowBound {
    pub input: f64,
    pub output: Threshold,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FittedBand {
    pub name: String,
    pub share: f64,
    pub top: Threshold,
    /// The lowest input height that comes out above this band, if any does.
    pub cut: Option<f64>,
}

/// All that a saved mapping holds. The field names are those of the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransferFunction {
    pub input: HeightEncoding,
    pub input_range: Span,
    pub range: Span,
    /// For measured heights. Without it, the function applies to heights in any unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metres_per_unit: Option<f64>,
    pub strength: f64,
    pub only_above: Option<WindowBound>,
    pub only_below: Option<WindowBound>,
    pub bands: Vec<FittedBand>,
    pub knots: PiecewiseLinear,
}

/// The interval that an output height must stay inside when it is quantized.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ClampRegion {
    None,
    Window,
    Band(usize),
}

/// An output height before quantization.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MappedHeight {
    pub height: f64,
    pub region: ClampRegion,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ClampBounds {
    pub greater_than: Option<Threshold>,
    pub at_least: Option<Threshold>,
    pub less_than: Option<Threshold>,
}

impl TransferFunction {
    /// The function that gives the unchanged map.
    pub fn to_unchanged(&self) -> Self {
        Self {
            strength: 0.0,
            only_above: None,
            only_below: None,
            bands: Vec::new(),
            knots: PiecewiseLinear(vec![[0.0; 2]]),
            ..*self
        }
    }

    /// The same function for heights in another unit.
    pub fn to_unit(&self, metres_per_unit: f64) -> Self {
        let factor = self
            .metres_per_unit
            .map_or(1.0, |own| own / metres_per_unit);
        let mut function = self.clone();
        function.metres_per_unit = self.metres_per_unit.and(Some(metres_per_unit));
        function.input_range = self.input_range.multiply(factor);
        function.range = self.range.multiply(factor);
        for bound in [&mut function.only_above, &mut function.only_below]
            .into_iter()
            .flatten()
        {
            bound.input *= factor;
            bound.output.height *= factor;
        }
        for band in &mut function.bands {
            band.top.height *= factor;
            band.cut = band.cut.map(|cut| cut * factor);
        }
        for height in function.knots.0.as_flattened_mut() {
            *height *= factor;
        }
        function
    }

    #[inline]
    pub fn evaluate_unchanged(&self, input: f64) -> f64 {
        self.input_range.rescale_to(input, self.range)
    }

    /// The input heights strictly between these two are reshaped.
    #[inline]
    pub fn input_window(&self) -> (f64, f64) {
        (
            self.only_above
                .map_or(f64::NEG_INFINITY, |bound| bound.input),
            self.only_below.map_or(f64::INFINITY, |bound| bound.input),
        )
    }

    /// The part of the range that the target is laid over.
    pub fn output_window(&self) -> Span {
        let Span { low, high } = self.range;
        Span {
            low: self
                .only_above
                .map_or(low, |bound| bound.output.height.max(low)),
            high: self
                .only_below
                .map_or(high, |bound| bound.output.height.min(high)),
        }
    }

    /// The levels inside the input window, if there are any.
    pub fn select_window<'a>(&self, ranks: OrderStatistics<'a>) -> Option<OrderStatistics<'a>> {
        let (low, high) = self.input_window();
        ranks.select_between(low, high)
    }

    #[inline(always)]
    pub fn evaluate(&self, input: f64, cursor: &mut SearchCursor) -> MappedHeight {
        self.find_segment(input, cursor).0(input)
    }

    /// A function that equals this one from `input` up to, but excluding, the height returned.
    #[inline(always)]
    pub fn find_segment(
        &self,
        input: f64,
        cursor: &mut SearchCursor,
    ) -> (impl Fn(f64) -> MappedHeight + use<'_>, f64) {
        let (low, high) = self.input_window();
        let (first, last) = self.knots.domain();
        let clamp = move |input: f64| input.max(first).min(last);
        let (reshaped, end) = if input <= low {
            (None, low)
        } else if input >= high {
            (None, f64::INFINITY)
        } else {
            let input = clamp(input);
            let band = self
                .bands
                .partition_point(|band| band.cut.is_some_and(|cut| cut <= input));
            let segment = self.knots.find_segment(input, cursor);
            let cut = self
                .bands
                .get(band)
                .and_then(|band| band.cut)
                .unwrap_or(high);
            (Some((segment, band)), segment.end_x.min(cut).min(high))
        };
        let evaluate = move |input: f64| match reshaped {
            Some((segment, band)) => self.blend(input, segment.evaluate(clamp(input)), band),
            None => MappedHeight {
                height: self.evaluate_unchanged(input),
                region: ClampRegion::None,
            },
        };
        (evaluate, end)
    }

    /// The output for `input`, which full strength would take to `reshaped` in `band`.
    #[inline]
    pub fn blend(&self, input: f64, reshaped: f64, band: usize) -> MappedHeight {
        if self.strength == 1.0 {
            let region = if self.bands.is_empty() {
                ClampRegion::Window
            } else {
                ClampRegion::Band(band)
            };
            return MappedHeight {
                height: reshaped,
                region,
            };
        }
        let height =
            (1.0 - self.strength) * self.evaluate_unchanged(input) + self.strength * reshaped;
        let region = if self.strength == 0.0 {
            ClampRegion::None
        } else {
            ClampRegion::Window
        };
        MappedHeight { height, region }
    }

    /// Whether a band must have an output value. One whose derived top closes it has no texels.
    pub fn needs_values(&self, band: usize) -> bool {
        let FittedBand {
            share, top, cut, ..
        } = self.bands[band];
        let (lower_top, lower_cut) = match band.checked_sub(1).map(|lower| &self.bands[lower]) {
            Some(lower) => (lower.top.height, lower.cut),
            None => (self.output_window().low, Some(self.knots.domain().0)),
        };
        let is_closed = top.height <= lower_top && cut == lower_cut;
        share > 0.0 && self.strength > 0.0 && !is_closed
    }

    pub fn get_clamp_bounds(&self, region: ClampRegion) -> ClampBounds {
        let mut bounds = ClampBounds::default();
        if region != ClampRegion::None {
            bounds.greater_than = self.only_above.map(|bound| bound.output);
            bounds.less_than = self.only_below.map(|bound| bound.output);
        }
        if let ClampRegion::Band(band) = region {
            bounds.at_least = band.checked_sub(1).map(|lower| self.bands[lower].top);
            if band + 1 < self.bands.len() {
                bounds.less_than = Some(self.bands[band].top);
            }
        }
        bounds
    }

    /// The input heights at which a new linear segment starts, in no order.
    pub fn list_breakpoints(&self) -> impl Iterator<Item = f64> {
        let (low, high) = self.input_window();
        let cuts = self.bands.iter().filter_map(|band| band.cut);
        self.knots
            .0
            .iter()
            .map(|knot| knot[0])
            .chain(cuts)
            .chain([low.next_up(), high])
    }

    pub fn to_mismatch_error(&self, actual: HeightEncoding) -> Error {
        Error::unfit(format!(
            "the mapping was fitted to {}, but these are {actual}; fit one to heights of this kind",
            self.input
        ))
    }

    /// Checks a map's kind of heights. A chunk can differ from the map that was fitted, so only a
    /// clear mismatch fails.
    pub fn check_input(&self, statistics: &InputStatistics, input: &InputContext) -> Result<()> {
        use HeightEncoding::{Absolute, Normalized, UnitFloats};
        /// An absolute range this narrow can be mistaken for unit floats.
        const NARROW_RANGE: f64 = 10.0;

        let low = statistics.robust_range.low;
        let high = statistics.robust_range.high;
        let is_compatible = match (self.input, statistics.height_encoding) {
            (Absolute, Normalized) => false,
            // A chunk of sea or beach is within a metre of 0 too, but does not span 0 to 1.
            (Absolute, UnitFloats) => self.input_range.width() < NARROW_RANGE || high - low < 0.5,
            (Normalized | UnitFloats, Absolute) => {
                input.stored_sample.is_float() && low > -1.0 && high < 2.0
            }
            _ => true,
        };
        if is_compatible {
            return Ok(());
        }
        let error = self.to_mismatch_error(statistics.height_encoding);
        Err(match &input.path {
            Some(path) => error.in_file(path),
            None => error,
        })
    }
}
