//! What `reshape` and `convert` print.

use hypso::{Backend, Job, Plan, Report, Span, Target, Ties};

use super::engine::format_import_settings;
use super::text::{
    format_count, format_extent, format_percent, format_range, format_skipped, format_table,
    format_thousands, format_value, to_row,
};

/// A smaller miss of a target without bands is rounding, and is not mentioned.
const MIN_REPORTED_GAP: f64 = 0.001;

fn format_headline(job: &Job, report: &Report) -> String {
    let output = report.output.clone();
    let output = output.or(job.output.as_ref().map(|path| path.display().to_string()));
    let action = match output {
        Some(output) if !job.dry_run => format!("Wrote {output}"),
        Some(output) => format!("Dry run for {output}"),
        None => "Dry run".into(),
    };
    let backend = report.adapter.as_ref();
    let backend = backend.map_or("the CPU".into(), |name| {
        format!("the GPU back end ({name})")
    });
    let [input_width, input_height] = report.input_size;
    let mut extent = format_extent(input_width, input_height, report.tiles, report.placed);
    if report.input_size != [report.width, report.height] {
        extent = format!("{} × {} from {extent}", report.width, report.height);
    }
    format!(
        "{action}: {extent}, {}, range {}, in {:.2} s on {backend}",
        report.sample,
        format_range(report.range),
        report.seconds.total
    )
}

fn format_bands(report: &Report) -> Vec<String> {
    let mut rows = vec![to_row(&[
        "band", "top", "height", "before", "asked", "achieved", "slopes",
    ])];
    for band in &report.bands {
        rows.push(vec![
            band.name.clone(),
            format_value(band.top),
            format_value(band.top_height),
            format_percent(band.before),
            format_percent(band.asked),
            format_percent(band.achieved),
            band.slope
                .map_or("-".into(), |slope| format!("×{slope:.2}")),
        ]);
    }
    if report.range == Span::UNIT {
        for row in &mut rows {
            row.remove(2);
        }
    }
    format_table(&rows)
}

fn format_percentiles(report: &Report) -> Vec<String> {
    // Four figures, since the heights after are measured in 16 bits.
    let format_height =
        |height: f64| format_value(format!("{height:.3e}").parse().unwrap_or(height));
    let mut rows = [["percentile"], ["before"], ["after"]].map(|label| to_row(&label));
    for percentile in &report.percentiles {
        rows[0].push(format!("{}%", percentile.percent));
        rows[1].push(format_height(percentile.before));
        rows[2].push(format_height(percentile.after));
    }
    format_table(&rows)
}

fn format_distribution(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    if !report.bands.is_empty() {
        lines.extend(format_bands(report));
    } else if !report.percentiles.is_empty() {
        lines.extend(format_percentiles(report));
    }
    if let Some(gap) = report.largest_gap.filter(|gap| *gap > MIN_REPORTED_GAP) {
        lines.push(format!(
            "The share below a height misses the target by up to {:.2} points.",
            100.0 * gap
        ));
    }
    if let Some(ocean) = report.ocean {
        let code = ocean
            .code
            .map_or(String::new(), |code| format!(", code {code}"));
        lines.push(format!(
            "Ocean: {}, below sea level at {}{code}.",
            format_percent(ocean.share),
            format_value(ocean.level)
        ));
    }
    if report.weights == "area" {
        lines.push(
            "Shares are of area, by the cosine of latitude; --weights texel counts texels.".into(),
        );
    }
    if report.counted_texels < report.texels {
        lines.push(format!(
            "Shares are of the {} that were counted, of {}.",
            format_count(report.counted_texels, "texel"),
            format_thousands(report.texels)
        ));
    }
    lines
}

fn format_encoding(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(codes) = report.codes.filter(|_| report.range != Span::UNIT) {
        lines.push(format!(
            "Code 0 represents {} and code {} represents {}.",
            format_value(codes.lowest),
            codes.largest_code,
            format_value(codes.highest)
        ));
    }
    if let Some(unit) = report.unit.filter(|unit| *unit != "m") {
        lines.push(format!("Heights are in the input's unit, {unit}."));
    }
    if report.filled_texels > 0 {
        lines.push(format!(
            "Filled {} of no-data from the surroundings.",
            format_count(report.filled_texels, "texel")
        ));
    }
    if report.nodata_texels > 0 {
        let reserves_zero = report.codes.is_some_and(|codes| codes.zero_is_nodata);
        let code = if reserves_zero {
            ", written as code 0; heights start at code 1"
        } else {
            ""
        };
        lines.push(format!(
            "No-data: {}{code}.",
            format_count(report.nodata_texels, "texel")
        ));
    }
    if report.spikes > 0 {
        lines.push(format!(
            "Spikes: {} far from the others, which set neither the range nor the ends.",
            format_count(report.spikes, "texel")
        ));
    }
    let axes = match report.wraps {
        Some([true, true]) => "x and y",
        Some([true, false]) => "x",
        Some([false, true]) => "y",
        _ => return lines,
    };
    lines.push(format!(
        "The map wraps in {axes}: opposite edges were treated as neighbours."
    ));
    lines
}

/// One hint: terraces that remain matter more than undoing a split.
fn format_ties(job: &Job, report: &Report) -> Option<String> {
    let Plan::Fit(options) = &job.plan else {
        return None;
    };
    let terrace = report
        .largest_terrace
        .filter(|_| options.get_ties() != Ties::Split);
    let hint = terrace.map(|share| {
        format!(
            "equal heights remain (largest: {}), which --ties split turns into slopes.",
            format_percent(share)
        )
    });
    let Some(largest) = report.largest_split else {
        let is_conversion = *options.get_target() == Target::unchanged();
        return hint
            .filter(|_| !is_conversion)
            .map(|hint| format!("Ties: {hint}"));
    };
    let mut line = format!(
        "Ties: split {} by the terrain (largest: {} at {}); {}",
        format_count(report.split_levels as u64, "level"),
        format_percent(largest.share),
        format_value(largest.value),
        hint.as_deref()
            .unwrap_or("--ties keep leaves equal heights equal.")
    );
    if job.save_mapping.is_some() {
        line += "\nA mapping cannot repeat a split: --mapping will keep those levels flat, \
                 so its shares may differ.";
    }
    Some(line)
}

pub fn format_report(job: &Job, report: &Report) -> Vec<String> {
    let mut lines = vec![format_headline(job, report)];
    lines.extend(format_distribution(report));
    lines.extend(format_encoding(report));
    lines.extend(format_skipped(&report.skipped));
    if job.resources.backend == Backend::Gpu && report.adapter.is_none() {
        lines.push("The job ran on the CPU, since shaders have no f64.".into());
    }
    lines.extend(format_ties(job, report));
    if let Some(settings) = &report.engine {
        lines.extend(format_import_settings(settings, report));
    }
    lines
}
