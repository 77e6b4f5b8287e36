//! Targets, as quantile functions. Each kind has its own module and its own constructors.

mod bands;
mod curve;
mod height;
mod normal;
mod planets;
mod power;
mod quantile;
mod reference;
mod unchanged;
mod weights;

use std::any::Any;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;
use std::sync::Arc;

pub use bands::Band;
pub(crate) use bands::check_band_names;
pub(crate) use curve::check_percentages;
pub use height::{Height, Window};
pub(crate) use quantile::QuantileFunction;

use crate::error::invalid;
use crate::histogram::HeightEncoding;
use crate::math::{Span, parse_number};
use crate::{Error, Result};

/// The distribution that heights are given.
///
/// Constructors check their arguments and name the value at fault. The named targets also parse:
///
/// ```
/// use hypso::{Band, Target};
///
/// assert_eq!("power:2.5".parse::<Target>()?, Target::power(2.5)?);
/// assert_eq!(
///     Target::parse_bands("water=40@0.3,land=60")?,
///     Target::bands([Band::new("water", 40.0, 0.3), Band::last("land", 60.0)])?,
/// );
/// # Ok::<(), hypso::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Target(Arc<dyn TargetKind>);

/// The output heights that a target is laid over.
#[derive(Clone, Copy)]
pub(crate) struct TargetRange {
    pub span: Span,
    /// Whether the window has only a lower end, for which a planet gives its land.
    pub is_land_only: bool,
}

impl From<Span> for TargetRange {
    fn from(span: Span) -> Self {
        Self {
            span,
            is_land_only: false,
        }
    }
}

trait TargetKind: Debug + DynEq + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// The quantile function, in fractions of the range.
    fn resolve_in_range(&self, range: TargetRange) -> Result<Arc<QuantileFunction>>;

    fn bands(&self) -> &[Band] {
        &[]
    }

    /// Whether the output is the unchanged map.
    fn keeps_heights(&self) -> bool {
        false
    }

    /// Height 0 as a fraction of the range, for a planet.
    fn sea_level(&self) -> Option<f64> {
        None
    }

    /// The range that the target brings with it, and the kind of heights in that range.
    fn default_range(&self) -> Option<(Span, HeightEncoding)> {
        None
    }
}

trait DynEq: Any {
    fn dyn_eq(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> DynEq for T {
    fn dyn_eq(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        (*self.0).dyn_eq(&*other.0 as &dyn Any)
    }
}

/// A quantile function that is the same in every range.
#[derive(Debug, PartialEq)]
struct Precomputed(Arc<QuantileFunction>);

impl TargetKind for Precomputed {
    fn resolve_in_range(&self, _: TargetRange) -> Result<Arc<QuantileFunction>> {
        Ok(Arc::clone(&self.0))
    }
}

impl Target {
    fn new(kind: impl TargetKind) -> Self {
        Self(Arc::new(kind))
    }

    fn from_quantile_function(function: impl Into<Arc<QuantileFunction>>) -> Self {
        Self::new(Precomputed(function.into()))
    }

    /// Resolves the target once if all of its `heights` are fractions.
    fn precompute_if_relative(self, mut heights: impl Iterator<Item = Height>) -> Result<Self> {
        if heights.all(|height| matches!(height, Height::Fraction(_))) {
            return Ok(Self::from_quantile_function(
                self.resolve_in_range(Span::UNIT.into())?,
            ));
        }
        Ok(self)
    }

    /// The bands from the lowest up; empty for other targets.
    pub fn band_list(&self) -> &[Band] {
        self.0.bands()
    }

    pub(crate) fn keeps_heights(&self) -> bool {
        self.0.keeps_heights()
    }

    pub(crate) fn sea_level(&self) -> Option<f64> {
        self.0.sea_level()
    }

    pub(crate) fn default_range(&self) -> Option<(Span, HeightEncoding)> {
        self.0.default_range()
    }

    pub(crate) fn resolve_in_range(&self, range: TargetRange) -> Result<Arc<QuantileFunction>> {
        self.0.resolve_in_range(range)
    }
}

/// Takes as many arguments as the target's syntax lists.
type Constructor = fn(&[&str]) -> Result<Target>;

/// The syntax of each target that has a name.
const NAMED_TARGETS: [(&str, Constructor); 8] = [
    ("linear", |_| Ok(Target::linear())),
    ("quadratic", |_| Ok(Target::quadratic())),
    ("power:K", power::parse_arguments),
    ("normal:MEAN,SD", normal::parse_arguments),
    ("earth", |_| Ok(Target::earth())),
    ("moon", |_| Ok(Target::moon())),
    ("mars", |_| Ok(Target::mars())),
    ("unchanged", |_| Ok(Target::unchanged())),
];

fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.trim()
        .trim_end_matches([',', ';'])
        .split([',', ';'])
        .map(str::trim)
}

fn split_name_and_arguments(text: &str) -> (&str, Vec<&str>) {
    let (name, arguments) = text.split_once(':').unwrap_or((text, ""));
    (
        name.trim(),
        split_list(arguments)
            .filter(|argument| !argument.is_empty())
            .collect(),
    )
}

/// Parses a share or a percentage, with or without its `%`.
pub(crate) fn parse_weight(text: &str, description: impl std::fmt::Display) -> Result<f64> {
    parse_number(text.trim().trim_end_matches('%'), description)
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, arguments) = split_name_and_arguments(text);
        for (syntax, construct) in NAMED_TARGETS {
            let (known_name, parameters) = split_name_and_arguments(syntax);
            if name.eq_ignore_ascii_case(known_name) && arguments.len() == parameters.len() {
                return construct(&arguments);
            }
        }
        let expected = NAMED_TARGETS.map(|(syntax, _)| syntax).join(", ");
        invalid!("'{text}' is not a target; expected one of {expected}")
    }
}
