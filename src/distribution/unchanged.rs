//! The target of a conversion, which is the map's own distribution.

use std::sync::Arc;

use super::{QuantileFunction, Target, TargetKind, TargetRange};
use crate::Result;

#[derive(Debug, PartialEq)]
struct Unchanged;

impl Target {
    /// Keeps the heights, for a job that only converts, resizes or fills a map.
    ///
    /// With [`Ties::Split`](crate::Ties::Split), terraces become slopes and water stays level.
    pub fn unchanged() -> Self {
        Self::new(Unchanged)
    }
}

impl TargetKind for Unchanged {
    fn resolve_in_range(&self, _: TargetRange) -> Result<Arc<QuantileFunction>> {
        Ok(QuantileFunction::Power(1.0).into())
    }

    fn keeps_heights(&self) -> bool {
        true
    }
}
