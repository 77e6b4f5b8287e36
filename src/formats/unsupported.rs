//! Formats that are recognised but not read, so that the error can give the conversion.

use std::path::Path;

use super::get_extension;
use crate::Problem;

const GDAL: &str = "gdal_translate INPUT converted.tif";
const OPEN_IMAGE_IO: &str = "oiiotool INPUT -d float -o converted.tif";

/// Each format's name, extensions and conversion.
const UNSUPPORTED_FORMATS: [(&str, &[&str], &str); 14] = [
    ("NetCDF", &["nc", "nc4", "cdf"], GDAL),
    ("a GMT or Surfer grid", &["grd"], GDAL),
    ("HDF", &["h5", "hdf", "hdf5", "he5", "bag"], GDAL),
    ("JPEG 2000", &["jp2", "j2k"], GDAL),
    ("DTED", &["dt0", "dt1", "dt2"], GDAL),
    ("a GDAL virtual raster", &["vrt"], GDAL),
    ("GeoPackage", &["gpkg"], GDAL),
    ("an ArcInfo binary grid", &["adf"], GDAL),
    ("USGS DEM", &["dem"], GDAL),
    ("Terragen terrain", &["ter"], GDAL),
    ("a list of points", &["xyz"], GDAL),
    ("Photoshop", &["psd", "psb"], OPEN_IMAGE_IO),
    ("DirectDraw Surface", &["dds"], OPEN_IMAGE_IO),
    (
        "an archive of anything but an SRTM tile",
        &["zip", "gz", "7z", "tar", "npz"],
        "",
    ),
];

/// An error for a feature that GDAL can remove. `description` is a noun phrase.
pub(super) fn advise_gdal(description: impl std::fmt::Display) -> Problem {
    Problem::unsupported(format!(
        "{description} is not supported; convert the file with: {GDAL}"
    ))
}

pub(super) fn identify_unsupported(path: &Path) -> Option<Problem> {
    let extension = get_extension(path);
    let (name, _, command) = UNSUPPORTED_FORMATS
        .iter()
        .find(|(_, extensions, _)| extensions.contains(&extension.as_str()))?;
    let advice = if command.is_empty() {
        "extract it first".into()
    } else {
        format!("convert the file with: {command}")
    };
    Some(Problem::unsupported(format!(
        "{name} is not supported; {advice}"
    )))
}
