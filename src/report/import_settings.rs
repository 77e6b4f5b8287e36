//! What to type into a game engine's import dialog.

use serde::Serialize;

use super::Report;
use crate::raster::{Engine, Mosaic, find_unreal_component_quads};

const CENTIMETRES_PER_METRE: f64 = 100.0;
/// At a Z scale of 1, a landscape's 16 bits span this many centimetres.
const UNREAL_UNSCALED_SPAN: f64 = 512.0;
const WATER_NAMES: [&str; 3] = ["water", "sea", "ocean"];

/// The settings with which an engine imports the output at its true heights. Lengths are in metres,
/// and the range of a map that has no unit is taken as metres.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ImportSettings {
    /// The engine, which serialises as its name.
    #[serde(serialize_with = "serialize_name")]
    pub name: Engine,
    /// The low end of the range: Unity's terrain position Y.
    pub base_height: f64,
    /// The width of the range: Unity's terrain height.
    pub height_span: f64,
    /// The top of the water, if the map has any.
    pub sea_level: Option<f64>,
    /// The spacing of columns and rows, if georeferencing gives it.
    pub texel_size: Option<[f64; 2]>,
    /// Unreal's scale Z.
    pub z_scale: Option<f64>,
    /// Unreal's location Z, in centimetres.
    pub z_location: Option<f64>,
    /// The quads on a side of an Unreal component, if the size divides into components.
    pub component_quads: Option<usize>,
}

fn serialize_name<S: serde::Serializer>(engine: &Engine, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(engine)
}

/// The top of the highest band that is named as water, else 0 if the range reaches below it.
fn find_sea_level(report: &Report) -> Option<f64> {
    let is_water = |name: &str| {
        WATER_NAMES
            .iter()
            .any(|water| name.to_lowercase().contains(water))
    };
    let band = report.bands.iter().rfind(|band| is_water(&band.name));
    band.map(|band| band.top_height)
        .or(report.ocean.map(|ocean| ocean.level))
        .or((report.range.low <= 0.0 && report.range != crate::Span::UNIT).then_some(0.0))
}

impl ImportSettings {
    pub(crate) fn new(engine: Engine, map: &Mosaic, report: &Report) -> Self {
        let metres_per_unit = map.info().metres_per_unit();
        let range = report.range.multiply(metres_per_unit);
        let is_unreal = engine == Engine::Unreal;
        Self {
            name: engine,
            base_height: range.low,
            height_span: range.width(),
            sea_level: find_sea_level(report).map(|level| level * metres_per_unit),
            texel_size: map
                .compute_georeference()
                .and_then(|geo| geo.compute_texel_metres(map.size)),
            z_scale: is_unreal
                .then(|| CENTIMETRES_PER_METRE * range.width() / UNREAL_UNSCALED_SPAN),
            z_location: is_unreal.then(|| CENTIMETRES_PER_METRE * range.lerp(0.5)),
            component_quads: find_unreal_component_quads(map.size).filter(|_| is_unreal),
        }
    }
}
