//! Files beside a map that describe it, as GDAL reads them.

mod pam;
mod world_file;

use std::path::{Path, PathBuf};

pub(super) use pam::format_pam;

use super::descriptor::{find_descriptor, get_extension, iterate_extensions};
use super::text::read_text;
use crate::raster::{RasterInfo, Unit};
use crate::{Problem, Result};

pub(super) const PAM_SUFFIX: &str = "aux.xml";
/// These follow a map's whole name, so they can belong to no other map.
const SUFFIXES: [&str; 6] = [
    PAM_SUFFIX,
    "msk",
    "ovr",
    "msk.ovr",
    "msk.aux.xml",
    "ovr.aux.xml",
];
const SIDECAR_EXTENSIONS: [&str; 9] = [
    "msk", "ovr", "aux", "xml", "prj", "wld", "hdr", "stx", "json",
];

/// The existing file that `create_path` gives for `extension` in lower or upper case.
fn find_in_either_case(extension: &str, create_path: impl Fn(&str) -> PathBuf) -> Option<PathBuf> {
    [extension, &extension.to_uppercase()]
        .into_iter()
        .map(create_path)
        .find(|path| path.is_file())
}

/// `NAME.extension` beside `NAME.map`.
pub(super) fn find_sibling(path: &Path, extension: &str) -> Option<PathBuf> {
    find_in_either_case(extension, |extension| path.with_extension(extension))
}

/// `NAME.map.suffix` beside `NAME.map`.
pub(super) fn find_suffixed(path: &Path, suffix: &str) -> Option<PathBuf> {
    find_in_either_case(suffix, |suffix| path.with_added_extension(suffix))
}

pub(super) fn find_mask_sidecar(path: &Path) -> Option<PathBuf> {
    find_suffixed(path, "msk")
}

/// For `tif` these are `tfw`, `tifw` and `wld`.
fn list_world_extensions(extension: &str) -> [String; 3] {
    let first = extension.chars().next().unwrap_or_default();
    let last = extension.chars().last().unwrap_or_default();
    [
        format!("{first}{last}w"),
        format!("{extension}w"),
        "wld".into(),
    ]
}

fn list_world_files(path: &Path) -> Vec<PathBuf> {
    list_world_extensions(&get_extension(path))
        .iter()
        .filter_map(|extension| find_sibling(path, extension))
        .collect()
}

pub(super) fn has_sidecar_name(path: &Path) -> bool {
    let extension = get_extension(path);
    SIDECAR_EXTENSIONS.contains(&extension.as_str())
        || extension.ends_with('w')
            && find_descriptor(path).is_none()
            && iterate_extensions().any(|known| list_world_extensions(known).contains(&extension))
}

fn list_suffixed_sidecars(path: &Path) -> Vec<PathBuf> {
    SUFFIXES
        .iter()
        .filter_map(|suffix| find_suffixed(path, suffix))
        .collect()
}

fn list_sibling_sidecars(path: &Path) -> Vec<PathBuf> {
    let mut sidecars = list_world_files(path);
    sidecars.extend(find_sibling(path, "prj"));
    sidecars
}

/// Every existing file that describes the map at `path`.
pub(crate) fn list_sidecars(path: &Path) -> Vec<PathBuf> {
    let may_be_raw = find_descriptor(path).is_none_or(|format| format.is_raw);
    let mut sidecars = [list_suffixed_sidecars(path), list_sibling_sidecars(path)].concat();
    sidecars.extend(super::bil::find_header(path));
    sidecars.extend(may_be_raw.then(|| super::raw::find_sidecar(path)).flatten());
    sidecars
}

/// The sidecars that would misdescribe a new map at `path`, without those that other maps share.
pub(super) fn list_stale_sidecars(path: &Path) -> Vec<PathBuf> {
    let mut stale = if path.exists() {
        list_sibling_sidecars(path)
    } else {
        Vec::new()
    };
    if !stale.is_empty() {
        let own_extension = get_extension(path);
        let other_extensions = iterate_extensions().filter(|extension| *extension != own_extension);
        for other in other_extensions.filter_map(|extension| find_sibling(path, extension)) {
            let shared = list_sibling_sidecars(&other);
            stale.retain(|sidecar| !shared.contains(sidecar));
        }
    }
    [stale, list_suffixed_sidecars(path)].concat()
}

/// In GDAL's order of precedence: `.aux.xml`, the map's own header, and then the other sidecars.
pub(super) fn apply_sidecars(path: &Path, info: &mut RasterInfo) -> Result<()> {
    if let Some(pam) = find_suffixed(path, PAM_SUFFIX) {
        pam::apply_pam(&read_text(&pam)?, info).map_err(|problem| problem.at(&pam))?;
    }
    if info
        .geo
        .as_ref()
        .is_none_or(|geo| geo.transform.is_none() && geo.control_points.is_empty())
        && let Some(world_file) = list_world_files(path).first()
    {
        let transform = world_file::parse_world_file(&read_text(world_file)?)
            .map_err(|problem| problem.at(world_file))?;
        info.geo
            .get_or_insert_default()
            .set_corner_transform(transform);
    }
    if let Some(geo) = &mut info.geo {
        if !geo.has_crs()
            && let Some(prj) = find_sibling(path, "prj")
        {
            geo.set_wkt(&read_text(&prj)?);
        }
        info.unit = info.unit.or(Unit::from_crs(geo));
    }
    Ok(())
}

pub(super) fn parse_xml(text: &str) -> Result<roxmltree::Document<'_>, Problem> {
    roxmltree::Document::parse(text.trim_matches(|c: char| c == '\0' || c.is_whitespace()))
        .map_err(Problem::from_decoder)
}
