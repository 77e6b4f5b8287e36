//! GDAL's `.aux.xml`, its "persistent auxiliary metadata" (PAM).

use roxmltree::Node;

use super::parse_xml;
use crate::Problem;
use crate::formats::ascii_samples::parse_named_float;
use crate::raster::{GeoTransform, RasterInfo, Unit};
use crate::sample::Scaling;

fn find_text<'a>(parent: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let text = parent
        .children()
        .find(|child| child.has_tag_name(name))?
        .text()?
        .trim();
    (!text.is_empty()).then_some(text)
}

fn find_number(parent: Node, name: &str) -> Result<Option<f64>, Problem> {
    find_text(parent, name)
        .map(|text| parse_named_float(name, text))
        .transpose()
}

/// Where 15 digits do not give the value exactly, GDAL adds its little-endian bytes.
fn find_exact_nodata(band: Node) -> Option<f64> {
    let hex = band
        .children()
        .find_map(|child| child.attribute("le_hex_equiv"))?;
    Some(f64::from_bits(
        u64::from_str_radix(hex, 16).ok()?.swap_bytes(),
    ))
}

fn parse_transform(text: &str) -> Result<GeoTransform, Problem> {
    let numbers = text
        .split(',')
        .map(|number| parse_named_float("GeoTransform", number));
    match numbers.collect::<Result<Vec<_>, _>>()?[..] {
        [x, a, b, y, d, e] => Ok(GeoTransform {
            origin: [x, y],
            column_step: [a, d],
            row_step: [b, e],
        }),
        _ => Err(Problem::damaged("GeoTransform does not have 6 numbers")),
    }
}

pub(super) fn apply_pam(text: &str, info: &mut RasterInfo) -> Result<(), Problem> {
    if text.trim().is_empty() {
        return Ok(());
    }
    let document = parse_xml(text)?;
    let dataset = document.root_element();
    // ArcGIS nests its CRS in a metadata element.
    let esri_wkt = dataset
        .descendants()
        .find(|node| node.has_tag_name("WKT"))
        .and_then(|node| node.text());
    let has_crs = info.geo.as_ref().is_some_and(|geo| geo.has_crs());
    if let Some(wkt) = find_text(dataset, "SRS").or(esri_wkt.filter(|_| !has_crs)) {
        info.geo.get_or_insert_default().set_wkt(wkt);
    }
    if let Some(text) = find_text(dataset, "GeoTransform") {
        info.geo
            .get_or_insert_default()
            .set_corner_transform(parse_transform(text)?);
    }
    let is_first_band =
        |node: &Node| node.has_tag_name("PAMRasterBand") && node.attribute("band") == Some("1");
    if let Some(band) = dataset.children().find(is_first_band) {
        info.declared_nodata = find_exact_nodata(band)
            .or(find_number(band, "NoDataValue")?)
            .or(info.declared_nodata);
        info.scaling =
            Scaling::from_parts(find_number(band, "Scale")?, find_number(band, "Offset")?)
                .or(info.scaling);
        info.unit = find_text(band, "UnitType")
            .and_then(Unit::from_name)
            .or(info.unit);
    }
    Ok(())
}

/// The parts of `info` that locate the map and give its heights.
pub(in crate::formats) fn format_pam(info: &RasterInfo) -> String {
    let mut lines = vec!["<PAMDataset>".to_owned()];
    let geo = info.geo.clone().unwrap_or_default();
    if let Some(crs) = geo.format_crs() {
        let crs = crs
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        lines.push(format!("  <SRS>{crs}</SRS>"));
    }
    if let Some(GeoTransform {
        origin: [x, y],
        column_step: [a, d],
        row_step: [b, e],
    }) = geo.corner_transform()
    {
        lines.push(format!(
            "  <GeoTransform>{x}, {a}, {b}, {y}, {d}, {e}</GeoTransform>"
        ));
    }
    lines.push("  <PAMRasterBand band=\"1\">".into());
    if let Some(Scaling { scale, offset }) = info.scaling {
        lines.push(format!(
            "    <Offset>{offset}</Offset>\n    <Scale>{scale}</Scale>"
        ));
    }
    if let Some(unit) = info.unit {
        lines.push(format!("    <UnitType>{}</UnitType>", unit.name));
    }
    lines.push("  </PAMRasterBand>\n</PAMDataset>\n".into());
    lines.join("\n")
}
