//! The area that a texel of each row covers on a globe.

use super::{Georeference, Size};
use crate::Result;
use crate::error::unfit;
use crate::string_enum::string_enum;

/// Weights are integers, so that sums do not depend on their order.
const EQUATOR_WEIGHT: f64 = 256.0;
const MIN_AUTO_DEGREES: f64 = 10.0;

string_enum! {
    /// What shares are shares of.
    #[derive(Default)]
    Weights, "a weighting" {
        /// `Area` for a latitude grid that spans over 10°, else `Texel`.
        #[default]
        Auto = "auto",
        /// Every texel counts the same.
        Texel = "texel",
        /// A row counts by the cosine of its latitude. A map without georeferencing is taken to
        /// reach from pole to pole.
        Area = "area",
    }
}

impl Weights {
    /// What a texel of each row adds to a count; empty if every texel adds 1.
    pub(crate) fn resolve(self, size: Size, geo: Option<&Georeference>) -> Result<Vec<u32>> {
        let geo = geo.filter(|geo| geo.transform.is_some());
        let latitudes = geo.and_then(|geo| geo.find_latitudes(size));
        let is_latitude_grid =
            geo.is_some_and(|geo| geo.has_crs() || geo.spans_all_longitudes(size));
        let [first, last] = match (self, latitudes) {
            (Self::Area, Some(latitudes)) => latitudes,
            (Self::Area, None) if geo.is_none() => [90.0, -90.0],
            (Self::Area, None) => unfit!(
                "`weights=area` needs rows of constant latitude, and this grid is projected or \
                 rotated; use `weights=texel`"
            ),
            (Self::Auto, Some([first, last]))
                if is_latitude_grid && (last - first).abs() > MIN_AUTO_DEGREES =>
            {
                [first, last]
            }
            _ => return Ok(Vec::new()),
        };
        let get_cosine = |row: usize| {
            let latitude = first + (last - first) * (row as f64 + 0.5) / size.height as f64;
            libm::cos(latitude.to_radians()).max(f64::EPSILON)
        };
        // Relative to the largest, so that a polar grid has as many steps as a tropical one.
        let largest = (0..size.height).map(get_cosine).fold(0.0, f64::max);
        let to_weight = |row| {
            (EQUATOR_WEIGHT * get_cosine(row) / largest)
                .round()
                .max(1.0) as u32
        };
        Ok((0..size.height).map(to_weight).collect())
    }
}
