//! What `inspect` prints.

use std::path::PathBuf;

use hypso::Inspection;

use super::text::{
    format_count, format_extent, format_percent, format_range, format_skipped, format_table,
    format_thousands, format_value,
};

fn format_histogram(shares: &[f64]) -> Vec<String> {
    const ROW_COUNT: usize = 8;
    let mut sorted = shares.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    // One flat sea would dwarf every other bin.
    let ceiling = if sorted[1] > 0.0 {
        sorted[0].min(2.0 * sorted[1])
    } else {
        sorted[0]
    };
    let block = |share: f64, row: usize| match ((share / ceiling * (8 * ROW_COUNT) as f64).ceil()
        as usize)
        .saturating_sub(8 * row)
    {
        9.. if row == ROW_COUNT - 1 => '▲',
        eighths => [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][eighths.min(8)],
    };
    (0..ROW_COUNT)
        .rev()
        .map(|row| {
            format!(
                "  {}",
                String::from_iter(shares.iter().map(|share| block(*share, row)))
            )
            .trim_end()
            .to_owned()
        })
        .collect()
}

pub fn format_inspection(inputs: &[PathBuf], inspection: &Inspection) -> Vec<String> {
    let georeferencing = if inspection.georeferenced {
        ", georeferenced"
    } else {
        ""
    };
    let name = if let [only] = inputs {
        format!("{}: ", only.display())
    } else {
        String::new()
    };
    let mut lines = vec![
        format!(
            "{name}{}, {}{georeferencing}",
            format_extent(
                inspection.width,
                inspection.height,
                inspection.tiles,
                inspection.placed
            ),
            inspection.sample
        ),
        format!(
            "  heights       {}, from {} to {}",
            format_thousands(inspection.texels),
            format_value(inspection.min),
            format_value(inspection.max)
        ),
        format!(
            "  no-data       {}",
            format_thousands(inspection.nodata_texels)
        ),
        format!("  range         {}", format_range(inspection.range)),
    ];
    lines.extend(
        (inspection.spikes > 0)
            .then(|| format!("  spikes        {}", format_thousands(inspection.spikes))),
    );
    lines.extend(
        inspection
            .levels
            .map(|levels| format!("  levels        {}", format_thousands(levels as u64))),
    );
    if (inspection.scale, inspection.offset) != (1.0, 0.0) {
        lines.push(format!(
            "  height        value × {} + {}",
            inspection.scale, inspection.offset
        ));
    }
    lines.extend(
        inspection
            .unit
            .map(|unit| format!("  unit          {unit}")),
    );
    if let Some(flat) = inspection.suspected_nodata {
        let value = format_value(flat.value);
        lines.push(format!(
            "  ambiguous     {} at {value} may be no-data; see --nodata",
            format_percent(flat.share)
        ));
    }
    if inspection.suspected_spikes > 0 {
        lines.push(format!(
            "  ambiguous     {} may be spikes; see --spikes",
            format_count(inspection.suspected_spikes, "texel")
        ));
    }
    lines.extend(format_skipped(&inspection.skipped));
    let flat = inspection
        .largest_flat
        .map_or("none over 0.1%".into(), |flat| {
            format!(
                "{} at {}",
                format_percent(flat.share),
                format_value(flat.value)
            )
        });
    lines.extend([format!("  largest flat  {flat}"), String::new()]);
    lines.extend(format_histogram(&inspection.histogram));
    let [low, high] = inspection.histogram_span.map(format_value);
    let half = inspection.histogram.len() / 2;
    lines.extend([format!("  {low:half$}{high:>half$}"), String::new()]);
    let row = |title: &str, cell: fn(&hypso::Percentile) -> String| {
        [title.to_owned()]
            .into_iter()
            .chain(inspection.percentiles.iter().map(cell))
            .collect()
    };
    lines.extend(format_table(&[
        row("share below", |at| format!("{}%", at.percent)),
        row("value", |at| format_value(at.value)),
    ]));
    lines
}
