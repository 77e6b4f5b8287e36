//! The versioned JSON form of a mapping. docs/targets.md describes its fields.

use serde::{Deserialize, Serialize};

use super::options::check_strength;
use super::transfer_function::FittedBand;
use super::{Mapping, TransferFunction};
use crate::distribution::check_band_names;
use crate::error::invalid;
use crate::{Diagnostic, Error, Result};

const FORMAT: &str = "hypso-mapping";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct MappingFileHeader {
    format: String,
    version: u32,
}

#[derive(Serialize)]
struct MappingFile<'a> {
    #[serde(flatten)]
    header: MappingFileHeader,
    #[serde(flatten)]
    function: &'a TransferFunction,
}

fn parse_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| {
        let message = format!("not a mapping saved by hypso: {cause}");
        Error::Invalid(Diagnostic::with_source(message, cause))
    })
}

fn validate(function: &TransferFunction) -> Result<()> {
    check_strength(function.strength)?;
    check_band_names(function.bands.iter().map(|band| band.name.as_str()))?;
    if let Some(metres) = function
        .metres_per_unit
        .filter(|metres| !(1e-6..=1e6).contains(metres))
    {
        invalid!("metres_per_unit is {metres}; expected 1e-6 to 1e6");
    }
    if function.knots.0.is_empty() {
        invalid!("the mapping has no knots");
    }
    if let Some(index) = function.knots.find_invalid_knot() {
        let knot = function.knots.0[index];
        invalid!("knots must be finite and non-decreasing; knots[{index}] is {knot:?}");
    }
    let get_cut = |band: &FittedBand| band.cut.unwrap_or(f64::INFINITY);
    let is_sorted = function.bands.is_sorted_by(|a, b| {
        get_cut(a) <= get_cut(b) && a.top.height <= b.top.height && a.top.fraction <= b.top.fraction
    });
    if !is_sorted || function.bands.last().is_some_and(|band| band.cut.is_some()) {
        invalid!("the bands' cuts and tops must be non-decreasing, and the last cut null");
    }
    Ok(())
}

impl Mapping {
    /// The mapping as versioned JSON, which every later release reads.
    pub fn to_json(&self) -> String {
        let header = MappingFileHeader {
            format: FORMAT.into(),
            version: VERSION,
        };
        let file = MappingFile {
            header,
            function: &self.function,
        };
        serde_json::to_string(&file).expect("a mapping is plain data") + "\n"
    }

    /// Reads what [`Mapping::to_json`] wrote.
    ///
    /// # Errors
    /// If the text is not a valid mapping, or is from a newer release.
    pub fn from_json(json: &str) -> Result<Self> {
        let MappingFileHeader { format, version } = parse_json(json)?;
        if format != FORMAT {
            invalid!("not a mapping saved by hypso: the format is '{format}'");
        }
        if version != VERSION {
            invalid!(
                "the mapping has format version {version}, and this hypso reads version {VERSION}; \
                 upgrade hypso"
            );
        }
        let function: TransferFunction = parse_json(json)?;
        validate(&function)?;
        Ok(Self::new(function))
    }
}
