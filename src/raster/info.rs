//! The description of a map that every source gives and every sink takes.

use std::path::PathBuf;

use super::{GeoKeys, GeoTransform, Georeference, Size, Unit, WGS84};
use crate::sample::{Sample, SampleEncoding, Scaling};
use crate::{Error, Problem};

#[derive(Clone, Debug)]
pub(crate) struct RasterInfo {
    /// `None` for a map in memory.
    pub path: Option<PathBuf>,
    pub size: Size,
    /// The type of the heights in the file.
    pub stored_sample: Sample,
    /// The type in strips, which is wider if no-data or a scaling needs that.
    pub sample: Sample,
    /// Full scale, if the samples are unsigned.
    pub largest_code: Option<f64>,
    /// The no-data value that the file declares.
    pub declared_nodata: Option<f64>,
    /// The value of no-data in integer strips. In float strips it is NaN.
    pub strip_nodata: Option<f64>,
    pub geo: Option<Georeference>,
    /// From the values in strips to heights.
    pub scaling: Option<Scaling>,
    /// From the file's values to those in strips.
    pub applied_scaling: Option<Scaling>,
    pub unit: Option<Unit>,
    /// False for plain values, which are one column.
    pub has_neighbors: bool,
}

impl RasterInfo {
    pub fn new(size: Size, sample: Sample) -> Self {
        Self {
            path: None,
            size,
            stored_sample: sample,
            sample,
            largest_code: sample.largest_code(),
            declared_nodata: None,
            strip_nodata: None,
            geo: None,
            scaling: None,
            applied_scaling: None,
            unit: None,
            has_neighbors: true,
        }
    }

    pub fn for_values(value_count: usize, sample: Sample) -> Self {
        Self {
            has_neighbors: false,
            ..Self::new(
                Size {
                    width: 1,
                    height: value_count,
                },
                sample,
            )
        }
    }

    /// The degrees are those of the centres of the first and last column and row.
    pub fn set_geographic(&mut self, longitudes: [f64; 2], latitudes: [f64; 2]) {
        let get_step =
            |[first, last]: [f64; 2], side: usize| (last - first) / (side - 1).max(1) as f64;
        let cell_size = [
            get_step(longitudes, self.size.width),
            -get_step(latitudes, self.size.height),
        ];
        let centers = GeoTransform::north_up([longitudes[0], latitudes[0]], cell_size);
        self.geo = Some(Georeference {
            transform: Some(centers.translate(-0.5, -0.5)),
            keys: GeoKeys::from_epsg(WGS84, true),
            ..Georeference::default()
        });
    }

    pub fn encoding(&self) -> SampleEncoding {
        let is_measured = self.geo.is_some() || self.scaling.is_some() || self.unit.is_some();
        SampleEncoding {
            sample: self.sample,
            largest_code: self.largest_code.filter(|_| !is_measured),
            scaling: self.scaling,
            nodata_key: self
                .strip_nodata
                .and_then(|value| self.sample.exact_key(value)),
        }
    }

    /// The description of the same heights as floats, which a picture has as fractions.
    pub fn to_float_heights(&self) -> Self {
        let sample = if self.sample == Sample::F64 {
            Sample::F64
        } else {
            Sample::F32
        };
        Self {
            stored_sample: sample,
            sample,
            largest_code: self.encoding().largest_code.map(|_| 1.0),
            strip_nodata: None,
            scaling: None,
            applied_scaling: None,
            ..self.clone()
        }
    }

    pub fn metres_per_unit(&self) -> f64 {
        self.unit.map_or(1.0, |unit| unit.metres)
    }

    pub fn row_bytes(&self) -> usize {
        self.size.width * self.sample.bytes()
    }

    /// The path, for messages.
    pub fn name(&self) -> String {
        self.path
            .as_ref()
            .map_or("the view".into(), |path| path.display().to_string())
    }

    pub fn to_error(&self, problem: Problem) -> Error {
        problem.at_origin(self.path.as_deref())
    }
}
