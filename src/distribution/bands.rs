//! The bands target: named height intervals, each with a share of the texels.

use std::collections::HashSet;
use std::str::FromStr;
use std::sync::Arc;

use super::{Height, QuantileFunction, Target, TargetKind, TargetRange, parse_weight, split_list};
use crate::error::{invalid, unfit};
use crate::math::accumulate_shares;
use crate::sample::is_height;
use crate::{Error, Result};

/// A named height interval and its share of the map: `water=40@0.3`.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    pub(crate) name: String,
    pub(crate) weight: f64,
    pub(crate) top: Option<Height>,
}

impl Band {
    /// A band that ends just below `top`. Shares are weights: 4, 5 and 1 are 40%, 50% and 10%.
    pub fn new(name: impl Into<String>, share: f64, top: impl Into<Height>) -> Self {
        Self {
            name: name.into(),
            weight: share,
            top: Some(top.into()),
        }
    }

    /// A band without a top. The highest ends where the range does. Any other gets the top that
    /// keeps a straight line between the nearest given ones.
    pub fn last(name: impl Into<String>, share: f64) -> Self {
        Self {
            name: name.into(),
            weight: share,
            top: None,
        }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The share, as the weight that was given.
    pub fn share(&self) -> f64 {
        self.weight
    }

    /// The top, if one was given.
    pub fn top(&self) -> Option<Height> {
        self.top
    }
}

impl FromStr for Band {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, value)) = text.split_once('=') else {
            invalid!(
                "the band '{}' has no share; expected NAME=SHARE@TOP, as in water=40@0.3,land=60",
                text.trim()
            )
        };
        let name = name.trim();
        let (share, top) = match value.split_once('@') {
            Some((share, top)) => (
                share,
                Some(Height::parse(top, format_args!("the top of '{name}'"))?),
            ),
            None => (value, None),
        };
        let weight = parse_weight(share, format_args!("the share of '{name}'"))?;
        Ok(Self {
            name: name.to_owned(),
            weight,
            top,
        })
    }
}

#[derive(Debug, PartialEq)]
struct Bands(Vec<Band>);

impl Target {
    /// Bands from the lowest to the highest.
    ///
    /// # Errors
    /// If a name is invalid or repeated, shares are negative or all 0, or tops do not increase.
    pub fn bands(bands: impl IntoIterator<Item = Band>) -> Result<Self> {
        let bands = Vec::from_iter(bands);
        check_bands(&bands)?;
        Ok(Self::new(Bands(bands)))
    }

    /// Bands as text: `water=40@0.3,land=50@0.8,snow=10`.
    ///
    /// # Errors
    /// As [`Target::bands`], or if the text is not of that form.
    pub fn parse_bands(text: &str) -> Result<Self> {
        Self::bands(
            split_list(text)
                .map(str::parse)
                .collect::<Result<Vec<_>>>()?,
        )
    }
}

impl TargetKind for Bands {
    fn resolve_in_range(&self, range: TargetRange) -> Result<Arc<QuantileFunction>> {
        let span = range.span;
        let shares = accumulate_shares(self.0.iter().map(|band| band.weight));
        let mut knots = vec![[0.0, 0.0]];
        for (index, (band, share)) in self.0.iter().zip(shares).enumerate() {
            let description = format_args!("the top of '{}'", band.name);
            let is_last = index + 1 == self.0.len();
            let top = match band.top {
                Some(top) => top.to_fraction_inside(span, description)?,
                None if is_last => 1.0,
                None => continue,
            };
            if knots.len() > 1 && !is_last && top <= knots[knots.len() - 1][1] {
                unfit!("in the range {span}, {description} is not above the previous top");
            }
            knots.push([share, top]);
        }
        Ok(QuantileFunction::from_knots(knots).into())
    }

    fn keeps_heights(&self) -> bool {
        self.0.len() > 1 && self.0.iter().all(|band| band.top.is_none())
    }

    fn bands(&self) -> &[Band] {
        &self.0
    }
}

/// Names become file names, so they have no path characters and are distinct in any letter case.
pub(crate) fn check_band_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut lowercase_names = HashSet::new();
    for name in names {
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || c == '-' || c == '_')
        {
            invalid!(
                "'{}' is not a band name; use letters, digits, - and _",
                name.escape_debug()
            );
        }
        if !lowercase_names.insert(name.to_lowercase()) {
            invalid!("two bands are named '{name}'");
        }
    }
    Ok(())
}

fn check_bands(bands: &[Band]) -> Result<()> {
    check_band_names(bands.iter().map(Band::name))?;
    let mut previous: Option<(&str, Height)> = None;
    for (index, Band { name, weight, top }) in bands.iter().enumerate() {
        if !is_height(*weight) || *weight < 0.0 {
            invalid!("the share of '{name}' is {weight}; expected 0 or more");
        }
        let is_last = index + 1 == bands.len();
        match (*top, is_last) {
            (None, _) | (Some(Height::Fraction(1.0)), true) => {}
            (Some(top), true) => {
                invalid!("'{name}' is the last band and ends where the range does; remove @{top}")
            }
            (Some(top), false) => {
                top.validate(format_args!("the top of '{name}'"))?;
                if let Some((previous_name, previous_top)) = previous
                    && previous_top.is_below(top) == Some(false)
                {
                    invalid!(
                        "the top of '{name}', {top}, is not above that of '{previous_name}', \
                         {previous_top}; tops must increase"
                    );
                }
                previous = Some((name, top));
            }
        }
    }
    if bands.iter().all(|band| band.weight == 0.0) {
        invalid!("every band's share is 0; at least one must be above 0");
    }
    Ok(())
}
