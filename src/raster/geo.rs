//! Georeferencing: an affine transform, and a coordinate reference system (CRS).

use super::Size;

const MODEL_TYPE_KEY: u16 = 1024;
const RASTER_TYPE_KEY: u16 = 1025;
const GEOGRAPHIC_CRS_KEY: u16 = 2048;
const PROJECTED_CRS_KEY: u16 = 3072;
const LINEAR_UNIT_KEY: u16 = 3076;
const VERTICAL_CRS_KEY: u16 = 4096;
const VERTICAL_UNIT_KEY: u16 = 4099;
const MODEL_PROJECTED: u16 = 1;
const MODEL_GEOGRAPHIC: u16 = 2;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
const USER_DEFINED: u16 = 32767;
/// The location of a key's value, if it is in the text. Such keys are only names.
const TEXT_LOCATION: u16 = 34737;
pub(crate) const WGS84: u16 = 4326;
const METRE_CODE: u16 = 9001;
const EARTH_METRES_PER_DEGREE: f64 = 111_195.0;

/// From a column and row to map coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GeoTransform {
    pub origin: [f64; 2],
    pub column_step: [f64; 2],
    pub row_step: [f64; 2],
}

impl GeoTransform {
    pub fn north_up(origin: [f64; 2], cell_size: [f64; 2]) -> Self {
        Self {
            origin,
            column_step: [cell_size[0], 0.0],
            row_step: [0.0, -cell_size[1]],
        }
    }

    /// Moves the origin to a fractional column and row.
    pub fn translate(self, column: f64, row: f64) -> Self {
        let along = |axis: usize| {
            self.origin[axis] + column * self.column_step[axis] + row * self.row_step[axis]
        };
        Self {
            origin: [along(0), along(1)],
            ..self
        }
    }

    /// The steps in x and y, unless the grid is rotated.
    pub fn axis_steps(&self) -> Option<[f64; 2]> {
        let is_aligned = self.column_step[1] == 0.0 && self.row_step[0] == 0.0;
        is_aligned.then_some([self.column_step[0], self.row_step[1]])
    }
}

/// GeoTIFF's key directory, and the two arrays that it indexes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GeoKeys {
    pub directory: Vec<u16>,
    pub doubles: Vec<f64>,
    pub text: Vec<u8>,
}

impl GeoKeys {
    pub fn from_epsg(code: u16, is_geographic: bool) -> Self {
        let (model, key) = if is_geographic {
            (MODEL_GEOGRAPHIC, GEOGRAPHIC_CRS_KEY)
        } else {
            (MODEL_PROJECTED, PROJECTED_CRS_KEY)
        };
        let entries = [
            [1, 1, 0, 3],
            [MODEL_TYPE_KEY, 0, 1, model],
            [RASTER_TYPE_KEY, 0, 1, PIXEL_IS_AREA],
            [key, 0, 1, code],
        ];
        Self {
            directory: entries.concat(),
            ..Self::default()
        }
    }

    /// Each key's ID, location, count and value, without the header.
    fn entries(&self) -> &[[u16; 4]] {
        self.directory.as_chunks().0.get(1..).unwrap_or_default()
    }

    fn get_value(&self, key: u16) -> Option<u16> {
        self.entries()
            .iter()
            .find(|entry| entry[..2] == [key, 0])
            .map(|entry| entry[3])
    }

    fn get_code(&self, key: u16) -> Option<u16> {
        self.get_value(key)
            .filter(|code| (1..USER_DEFINED).contains(code))
    }

    /// The EPSG code of the horizontal CRS.
    pub fn epsg_code(&self) -> Option<u16> {
        match self.get_value(MODEL_TYPE_KEY) {
            Some(MODEL_GEOGRAPHIC) => self.get_code(GEOGRAPHIC_CRS_KEY),
            _ => self.get_code(PROJECTED_CRS_KEY),
        }
    }

    pub fn vertical_crs_code(&self) -> Option<u16> {
        self.get_code(VERTICAL_CRS_KEY)
    }

    pub fn vertical_unit_code(&self) -> Option<u16> {
        self.get_code(VERTICAL_UNIT_KEY)
    }

    /// GDAL reads a vertical CRS only from keys of revision 1.1 or later.
    pub fn has_vertical_crs(&self) -> bool {
        self.directory
            .get(2)
            .is_some_and(|minor_revision| *minor_revision >= 1)
            && self.get_value(VERTICAL_CRS_KEY).is_some()
    }

    fn list_defining_entries(&self) -> impl Iterator<Item = &[u16; 4]> {
        self.entries()
            .iter()
            .filter(|entry| entry[0] != RASTER_TYPE_KEY && entry[1] != TEXT_LOCATION)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Georeference {
    /// As GeoTIFF stores it: to the centres of texels if `keys` say so, else to their corners.
    pub transform: Option<GeoTransform>,
    /// GeoTIFF's tie points, if there is no transform.
    pub control_points: Vec<f64>,
    pub keys: GeoKeys,
    /// A CRS that `keys` cannot express, as well-known text.
    pub wkt: Option<String>,
}

impl Georeference {
    /// The transform whose origin is the outer corner of the first texel.
    pub fn corner_transform(&self) -> Option<GeoTransform> {
        let is_point = self.keys.get_value(RASTER_TYPE_KEY) == Some(PIXEL_IS_POINT);
        self.transform.map(|transform| {
            if is_point {
                transform.translate(-0.5, -0.5)
            } else {
                transform
            }
        })
    }

    pub fn set_corner_transform(&mut self, transform: GeoTransform) {
        self.transform = Some(transform);
        self.control_points.clear();
        for entry in self
            .keys
            .directory
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .skip(1)
        {
            if entry[0] == RASTER_TYPE_KEY {
                entry[3] = PIXEL_IS_AREA;
            }
        }
    }

    /// Replaces the CRS. One with an EPSG code becomes keys, which a GeoTIFF can hold.
    pub fn set_wkt(&mut self, wkt: &str) {
        let transform = self.corner_transform();
        let keys = parse_epsg_keys(wkt);
        self.wkt = keys.is_none().then(|| wkt.trim().to_owned());
        self.keys = keys.unwrap_or_default();
        self.transform = transform;
    }

    /// For a grid that starts `offset` texels into this one, with texels `scale` times as large.
    pub fn resample(mut self, offset: [f64; 2], scale: [f64; 2]) -> Self {
        if let Some(transform) = self.corner_transform() {
            self.set_corner_transform(GeoTransform {
                column_step: transform.column_step.map(|step| step * scale[0]),
                row_step: transform.row_step.map(|step| step * scale[1]),
                ..transform.translate(offset[0], offset[1])
            });
        }
        let is_point = self.keys.get_value(RASTER_TYPE_KEY) == Some(PIXEL_IS_POINT);
        let center = if is_point { 0.5 } else { 0.0 };
        for point in self.control_points.as_chunks_mut::<6>().0 {
            for axis in 0..2 {
                point[axis] = (point[axis] + center - offset[axis]) / scale[axis] - center;
            }
        }
        self
    }

    fn is_geographic(&self) -> bool {
        match &self.wkt {
            Some(wkt) => {
                let wkt = wkt.to_ascii_uppercase();
                !wkt.contains("PROJC") && (wkt.contains("GEOGC") || wkt.contains("GEODC"))
            }
            None => self.keys.get_value(MODEL_TYPE_KEY) == Some(MODEL_GEOGRAPHIC),
        }
    }

    /// The degrees at the outer edges of the first and last row, if those can be latitudes.
    pub fn find_latitudes(&self, size: Size) -> Option<[f64; 2]> {
        let transform = self
            .corner_transform()
            .filter(|_| self.is_geographic() || !self.has_crs())?;
        let [_, step] = transform.axis_steps()?;
        let edges = [0, size.height].map(|row| transform.origin[1] + row as f64 * step);
        // A grid of points has a row on the pole.
        edges
            .iter()
            .all(|edge| edge.abs() <= 90.0 + step.abs())
            .then_some(edges)
    }

    /// Whether the columns cover 360°, with or without a repeated one.
    pub fn spans_all_longitudes(&self, size: Size) -> bool {
        let Some(transform) = self.find_latitudes(size).and(self.transform) else {
            return false;
        };
        let period = 360.0 / transform.column_step[0].abs();
        (-0.5..1.5).contains(&(size.width as f64 - period))
    }

    /// The width and height of a texel at the middle of the map, if they are known in metres.
    pub fn compute_texel_metres(&self, size: Size) -> Option<[f64; 2]> {
        let [width, height] = self.transform?.axis_steps()?.map(f64::abs);
        if self.keys.get_value(LINEAR_UNIT_KEY) == Some(METRE_CODE) && !self.is_geographic() {
            return Some([width, height]);
        }
        let [first, last] = self
            .find_latitudes(size)
            .filter(|_| self.keys.epsg_code().is_some())?;
        let width = width * libm::cos(first.midpoint(last).to_radians());
        Some([width, height].map(|degrees| degrees * EARTH_METRES_PER_DEGREE))
    }

    pub fn has_crs(&self) -> bool {
        self.wkt.is_some() || self.keys.list_defining_entries().next().is_some()
    }

    /// The CRS in a form that GDAL parses. Keys without an EPSG code have none.
    pub fn format_crs(&self) -> Option<String> {
        self.wkt.clone().or_else(|| {
            let code = self.keys.epsg_code()?;
            Some(match self.keys.vertical_crs_code() {
                Some(vertical) => format!("EPSG:{code}+{vertical}"),
                None => format!("EPSG:{code}"),
            })
        })
    }

    pub fn has_same_crs(&self, other: &Self) -> bool {
        match (self.keys.epsg_code(), other.keys.epsg_code()) {
            (Some(code), Some(other_code)) => code == other_code,
            _ => {
                self.keys
                    .list_defining_entries()
                    .eq(other.keys.list_defining_entries())
                    && self.keys.doubles == other.keys.doubles
                    && self.wkt == other.wkt
            }
        }
    }
}

/// The keys for a horizontal CRS whose well-known text ends with its EPSG code.
fn parse_epsg_keys(wkt: &str) -> Option<GeoKeys> {
    let wkt = wkt
        .to_ascii_uppercase()
        .replace(|c: char| c.is_whitespace() || c == '"', "");
    let (_, authority) = wkt.strip_suffix("]]")?.rsplit_once("[EPSG,")?;
    let code = authority.parse().ok().filter(|code| *code < USER_DEFINED)?;
    match wkt.split_once('[')?.0 {
        "GEOGCS" | "GEOGCRS" => Some(GeoKeys::from_epsg(code, true)),
        "PROJCS" | "PROJCRS" => Some(GeoKeys::from_epsg(code, false)),
        _ => None,
    }
}
