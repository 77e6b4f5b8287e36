//! Reads what GDAL reads of a TIFF's meaning: georeferencing, no-data, scale, offset and unit.

use tiff::tags::Tag;

use super::GDAL_METADATA;
use super::directory::Directory;
use crate::Problem;
use crate::formats::ascii_samples::parse_named_float;
use crate::formats::sidecars::parse_xml;
use crate::raster::{GeoKeys, GeoTransform, Georeference, RasterInfo, Unit};
use crate::sample::Scaling;

/// The georeferencing, and the scaling in the z terms of its tags.
fn read_georeference(
    directory: &mut Directory,
) -> Result<(Georeference, Option<Scaling>), Problem> {
    let keys = GeoKeys {
        directory: directory
            .read_numbers(Tag::GeoKeyDirectoryTag)?
            .into_iter()
            .map(|number| number as u16)
            .collect(),
        doubles: directory.read_numbers(Tag::GeoDoubleParamsTag)?,
        text: directory.read_bytes(Tag::GeoAsciiParamsTag)?,
    };
    let pixel_scale = directory.read_numbers(Tag::ModelPixelScaleTag)?;
    let tie_points = directory.read_numbers(Tag::ModelTiepointTag)?;
    let matrix = directory.read_numbers(Tag::ModelTransformationTag)?;
    let mut geo = Georeference {
        keys,
        ..Georeference::default()
    };
    let mut scaling = None;
    match (&pixel_scale[..], &tie_points[..], &matrix[..]) {
        (&[dx, dy, ref z_scale @ ..], &[column, row, z, x, y, height, ..], _)
            if dx != 0.0 && dy != 0.0 =>
        {
            geo.transform = Some(GeoTransform::north_up([x, y], [dx, dy]).translate(-column, -row));
            if let Some(&scale) = z_scale
                .first()
                .filter(|scale| **scale != 0.0 && geo.keys.has_vertical_crs())
            {
                scaling = Scaling::from_parts(Some(scale), Some(height - z * scale));
            }
        }
        (_, _, &[a, b, _, x, d, e, _, y, ..]) => {
            geo.transform = Some(GeoTransform {
                origin: [x, y],
                column_step: [a, d],
                row_step: [b, e],
            });
        }
        (&[dx, dy, ..], [], _) => geo.transform = Some(GeoTransform::north_up([0.0; 2], [dx, dy])),
        _ => geo.control_points = tie_points,
    }
    Ok((geo, scaling))
}

/// Reads the first band's scale, offset and unit from GDAL's metadata.
fn apply_gdal_metadata(text: &str, info: &mut RasterInfo) -> Result<(), Problem> {
    // Other items may hold invalid XML, which matters only if there is something to read.
    if !["scale", "offset", "unittype"]
        .iter()
        .any(|role| text.contains(role))
    {
        return Ok(());
    }
    let document = parse_xml(text)?;
    let find_item = |role: &str| {
        let mut items = document.root_element().children();
        items
            .find(|item| {
                item.attribute("sample") == Some("0") && item.attribute("role") == Some(role)
            })?
            .text()
    };
    let find_number = |role: &str| {
        find_item(role)
            .map(|text| parse_named_float(role, text))
            .transpose()
    };
    info.scaling =
        Scaling::from_parts(find_number("scale")?, find_number("offset")?).or(info.scaling);
    info.unit = find_item("unittype").and_then(Unit::from_name);
    Ok(())
}

pub(super) fn read_metadata(
    directory: &mut Directory,
    info: &mut RasterInfo,
) -> Result<(), Problem> {
    let (geo, scaling) = read_georeference(directory)?;
    info.geo = (geo != Georeference::default()).then_some(geo);
    info.scaling = scaling;
    let nodata = directory.read_text(Tag::GdalNodata)?;
    if !nodata.is_empty() {
        info.declared_nodata = Some(parse_named_float("the no-data value", &nodata)?);
    }
    apply_gdal_metadata(&directory.read_text(GDAL_METADATA)?, info)
}
