//! The options of a fit.

use super::Mapping;
use crate::Result;
use crate::distribution::{Band, Target, Window};
use crate::error::invalid;
use crate::math::Span;
use crate::string_enum::string_enum;

string_enum! {
    /// How bands are met. Every other target is met by rank.
    #[derive(Default)]
    Method, "a method" {
        /// Each band is rescaled linearly, so relief inside it keeps its shape.
        #[default]
        Stretch = "stretch",
        /// As `Stretch`, along a monotone cubic, so the slope is continuous at the tops.
        Smooth = "smooth",
        /// Each texel takes the target's height at its mid-rank.
        Rank = "rank",
    }
}

string_enum! {
    /// How equal heights are treated.
    ///
    /// A map orders a split level by the terrain around it, and a slice by a seeded shuffle.
    #[derive(Default)]
    Ties, "a tie mode" {
        /// Keeps them, but splits the levels that would make a share miss by more than 0.1 point.
        #[default]
        Auto = "auto",
        /// Equal heights stay equal, and a cut moves to the nearest boundary between levels.
        Keep = "keep",
        /// Every level is split, so cuts are exact and terraces become slopes.
        Split = "split",
    }
}

/// A target and how to meet it. A bare [`Target`] converts into one with the defaults.
///
/// ```
/// use hypso::{Options, Span, Target};
///
/// let options = Options::new(Target::quadratic()).range(Span::new(0.0, 2500.0)?).strength(0.5);
/// assert_eq!(options.get_strength(), 0.5);
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Options {
    pub(crate) target: Target,
    pub(crate) method: Method,
    pub(crate) ties: Ties,
    pub(crate) range: Option<Span>,
    pub(crate) source_range: Option<Span>,
    /// Whether `range` and `source_range` were given with `m`, and so follow the unit of the map.
    pub(crate) are_ranges_in_metres: [bool; 2],
    pub(crate) strength: f64,
    pub(crate) only: Window,
    pub(crate) seed: u64,
}

impl Options {
    /// The defaults for `target`.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            method: Method::default(),
            ties: Ties::default(),
            range: None,
            source_range: None,
            are_ranges_in_metres: [false; 2],
            strength: 1.0,
            only: Window::default(),
            seed: 0,
        }
    }

    /// How bands are met.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// How equal heights are treated.
    pub fn ties(self, ties: Ties) -> Self {
        Self { ties, ..self }
    }

    /// The span that output heights are laid over. Unsigned outputs spread it over all their codes.
    ///
    /// The default is the target's own, if it has one; else 0 to 1 for unsigned values and for
    /// floats in about that span; else the input's lowest to its highest.
    pub fn range(self, range: impl Into<Option<Span>>) -> Self {
        Self {
            range: range.into(),
            ..self
        }
    }

    /// The input heights that `Stretch` and `Smooth` take as lowest and highest.
    pub fn source_range(self, range: impl Into<Option<Span>>) -> Self {
        Self {
            source_range: range.into(),
            ..self
        }
    }

    /// Blends from the unchanged map at 0 to the reshaped one at 1.
    pub fn strength(self, strength: f64) -> Self {
        Self { strength, ..self }
    }

    /// Counts and moves only the heights inside `window`, and lays the target over it.
    pub fn only(self, window: Window) -> Self {
        Self {
            only: window,
            ..self
        }
    }

    /// Seeds the detail of a split flat in a map, and the order of split ties in a slice.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The target given to [`Options::new`].
    pub fn get_target(&self) -> &Target {
        &self.target
    }

    /// The value of [`Options::method`].
    pub fn get_method(&self) -> Method {
        self.method
    }

    /// The value of [`Options::ties`].
    pub fn get_ties(&self) -> Ties {
        self.ties
    }

    /// The value of [`Options::range`].
    pub fn get_range(&self) -> Option<Span> {
        self.range
    }

    /// The value of [`Options::source_range`].
    pub fn get_source_range(&self) -> Option<Span> {
        self.source_range
    }

    /// The value of [`Options::strength`].
    pub fn get_strength(&self) -> f64 {
        self.strength
    }

    /// The value of [`Options::only`].
    pub fn get_only(&self) -> Window {
        self.only
    }

    /// The value of [`Options::seed`].
    pub fn get_seed(&self) -> u64 {
        self.seed
    }

    pub(crate) fn resolve_range(&self, metres_per_unit: f64) -> Option<Span> {
        let divisor = if self.are_ranges_in_metres[0] {
            metres_per_unit
        } else {
            1.0
        };
        self.range.map(|range| range.divide(divisor))
    }

    pub(crate) fn resolve_source_range(&self, metres_per_unit: f64) -> Option<Span> {
        let divisor = if self.are_ranges_in_metres[1] {
            metres_per_unit
        } else {
            1.0
        };
        self.source_range.map(|range| range.divide(divisor))
    }

    pub(crate) fn is_by_rank(&self) -> bool {
        let is_by_rank = self.method == Method::Rank || self.target.band_list().is_empty();
        is_by_rank && !self.target.keeps_heights()
    }

    /// Whether the window has only a lower end, for which a planet gives its land.
    pub(crate) fn is_land_only(&self) -> bool {
        self.only.low.is_some() && self.only.high.is_none()
    }

    /// As a fraction of the window.
    pub(crate) fn find_sea_level(&self) -> Option<f64> {
        self.target.sea_level().filter(|_| !self.is_land_only())
    }

    /// Checks all that can be checked before any heights are read.
    pub(crate) fn validate(&self) -> Result<()> {
        check_strength(self.strength)?;
        if self.source_range.is_some() && self.is_by_rank() {
            invalid!("`source_range` applies to stretch and smooth; this target is met by rank");
        }
        if self.source_range.is_some() && self.target.keeps_heights() {
            invalid!(
                "`source_range` needs a band with a top; without any, the heights are unchanged"
            );
        }
        let Window { low, high } = self.only;
        for end in [low, high].into_iter().flatten() {
            end.validate("an end of `only`")?;
        }
        if low
            .zip(high)
            .is_some_and(|(low, high)| low.is_below(high) == Some(false))
        {
            invalid!("`only={}` is empty; the lower end comes first", self.only);
        }
        Ok(())
    }
}

pub(super) fn check_strength(strength: f64) -> Result<()> {
    if !(0.0..=1.0).contains(&strength) {
        invalid!("`strength` is {strength}; expected 0 to 1");
    }
    Ok(())
}

impl From<Target> for Options {
    fn from(target: Target) -> Self {
        Self::new(target)
    }
}

impl From<&Target> for Options {
    fn from(target: &Target) -> Self {
        Self::new(target.clone())
    }
}

impl From<&Options> for Options {
    fn from(options: &Options) -> Self {
        options.clone()
    }
}

/// Where a job's mapping comes from. A [`Target`], [`Options`] or [`Mapping`] converts into one.
#[derive(Clone, Debug)]
pub enum Plan {
    /// It is fitted to the map.
    Fit(Options),
    /// It is given, and nothing is fitted.
    Apply(Mapping),
}

impl Plan {
    pub(crate) fn validate(&self) -> Result<()> {
        match self {
            Self::Fit(options) => options.validate(),
            Self::Apply(_) => Ok(()),
        }
    }

    pub(crate) fn check_tolerance(&self, tolerance: Option<f64>) -> Result<()> {
        let Some(points) = tolerance else {
            return Ok(());
        };
        if !(0.0..=100.0).contains(&points) {
            invalid!("`tolerance` is {points}; expected 0 to 100 points");
        }
        if matches!(self, Self::Apply(mapping) if mapping.cuts().is_empty()) {
            invalid!("`tolerance` needs shares to compare, and this mapping has no bands");
        }
        if self.is_conversion() {
            invalid!("`tolerance` needs shares to compare, and a conversion has none");
        }
        Ok(())
    }

    pub(crate) fn get_ties(&self) -> Ties {
        match self {
            Self::Fit(options) => options.ties,
            Self::Apply(_) => Ties::Keep,
        }
    }

    pub(crate) fn is_conversion(&self) -> bool {
        matches!(self, Self::Fit(options) if options.target == Target::unchanged())
    }

    pub(crate) fn list_band_names(&self) -> Vec<&str> {
        match self {
            Self::Fit(options) if options.find_sea_level().is_some() => vec!["sea", "land"],
            Self::Fit(options) => options.target.band_list().iter().map(Band::name).collect(),
            Self::Apply(mapping) => mapping.cuts().into_iter().map(|(name, _)| name).collect(),
        }
    }
}

impl From<Target> for Plan {
    fn from(target: Target) -> Self {
        Self::Fit(target.into())
    }
}

impl From<Options> for Plan {
    fn from(options: Options) -> Self {
        Self::Fit(options)
    }
}

impl From<Mapping> for Plan {
    fn from(mapping: Mapping) -> Self {
        Self::Apply(mapping)
    }
}
