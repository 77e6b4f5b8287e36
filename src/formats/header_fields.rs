//! The named values of a text header, as ESRI's and ENVI's formats have them.

use std::collections::HashMap;

use super::ascii_samples::parse_named_float;
use super::read::validate_size;
use crate::Problem;
use crate::raster::{GeoTransform, Georeference, Size};

/// Keys are in lower case.
#[derive(Default)]
pub(super) struct HeaderFields(HashMap<String, String>);

/// The key, in its usual spelling, and the value of a line of an ESRI header.
pub(super) fn split_esri_line(line: &str) -> Option<(String, &str)> {
    let mut tokens = line
        .split(|c: char| c <= ' ' || "=:;\u{feff}".contains(c))
        .filter(|token| !token.is_empty());
    let key = tokens.next()?.to_lowercase().replace("centre", "center");
    let key = if key == "nodata" {
        "nodata_value".into()
    } else {
        key
    };
    Some((key, tokens.next().unwrap_or_default()))
}

impl HeaderFields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, key: &str, value: &str) -> Result<(), Problem> {
        match self.0.insert(key.into(), value.into()) {
            Some(earlier) if earlier != value => {
                Err(Problem::damaged(format!("the header gives {key} twice")))
            }
            _ => Ok(()),
        }
    }

    pub fn get_text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn get_number(&self, key: &str) -> Result<Option<f64>, Problem> {
        self.get_text(key)
            .map(|text| parse_named_float(key, text))
            .transpose()
    }

    pub fn get_count(&self, key: &str) -> Result<Option<u64>, Problem> {
        match self.get_number(key)? {
            Some(number) if number.fract() != 0.0 || !(0.0..=u32::MAX.into()).contains(&number) => {
                Err(Problem::damaged(format!(
                    "{key} is {number}; expected a whole number"
                )))
            }
            number => Ok(number.map(|number| number as u64)),
        }
    }

    pub fn get_size(&self, width_key: &str, height_key: &str) -> Result<Size, Problem> {
        let get_side = |key| {
            self.get_count(key)?
                .ok_or_else(|| Problem::damaged(format!("the header has no {key}")))
        };
        validate_size(get_side(width_key)?, get_side(height_key)?)
    }

    /// The grid of an ESRI header, which gives its lower left or its upper left corner.
    pub fn get_esri_grid(&self, size: Size) -> Result<Option<Georeference>, Problem> {
        // Each key, with the offset in cells from its value to the grid's west or north edge.
        let height = size.height as f64;
        let edge_keys = [
            [("xllcorner", 0.0), ("xllcenter", -0.5), ("ulxmap", -0.5)],
            [
                ("yllcorner", height),
                ("yllcenter", height - 0.5),
                ("ulymap", 0.5),
            ],
        ];
        let cell_keys = [["dx", "xdim", "cellsize"], ["dy", "ydim", "cellsize"]];
        let mut origin = [0.0; 2];
        let mut cell_size = [0.0; 2];
        for axis in 0..2 {
            let cell_key = cell_keys[axis]
                .iter()
                .find(|key| self.0.contains_key(**key));
            let edge_key = edge_keys[axis]
                .iter()
                .find(|(key, _)| self.0.contains_key(*key));
            let Some((cell_key, (edge_key, offset))) = cell_key.zip(edge_key) else {
                return Ok(None);
            };
            cell_size[axis] = parse_named_float(cell_key, &self.0[*cell_key])?;
            origin[axis] =
                parse_named_float(edge_key, &self.0[*edge_key])? + offset * cell_size[axis];
        }
        Ok(Some(Georeference {
            transform: Some(GeoTransform::north_up(origin, cell_size)),
            ..Georeference::default()
        }))
    }
}
