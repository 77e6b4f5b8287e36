//! What `bench` and `devices` print.

use hypso::bench::{Bench, Case, GpuSteps, SweepCase};
use hypso::{Adapter, Backend};

use super::text::{format_count, format_table, format_thousands, to_row};

fn format_milliseconds(seconds: f64) -> String {
    format!("{:.2}", 1e3 * seconds)
}

pub fn format_devices(adapters: &[Adapter], auto: Option<&Adapter>) -> Vec<String> {
    let describe =
        |adapter: &Adapter| format!("{}: {}, {}", adapter.label(), adapter.kind, adapter.driver);
    let mut lines = Vec::from_iter(adapters.iter().map(describe));
    lines.push(match auto {
        Some(adapter) => format!(
            "auto takes {} for maps of {} texels or more, and the CPU for smaller ones.",
            adapter.name,
            format_thousands(Backend::AUTO_GPU_TEXELS)
        ),
        None if adapters.is_empty() => "No adapter was found, so auto takes the CPU.".into(),
        None => "There is no hardware GPU, so auto takes the CPU; \
                 --backend gpu runs the shaders in software."
            .into(),
    });
    lines
}

fn format_gpu_cells(gpu: GpuSteps) -> Vec<String> {
    let steps = gpu.steps;
    let mut cells = Vec::from(
        [steps.count, steps.fit, steps.remap, steps.total, gpu.copy].map(format_milliseconds),
    );
    // A copy reads and writes the map, and the count only reads it.
    for (kernel, limit) in [
        (gpu.count_kernel, gpu.copy / 2.0),
        (gpu.remap_kernel, gpu.copy),
    ] {
        cells.extend(kernel.map(|kernel| {
            format!(
                "{} ({:.0}%)",
                format_milliseconds(kernel),
                100.0 * limit / kernel
            )
        }));
    }
    cells.push(format!("{:.2}", gpu.reads_per_texel));
    cells.push(format!("{:.4}", gpu.atomics_per_texel));
    cells.push(if gpu.same_as_cpu { "same" } else { "DIFFERS" }.into());
    cells
}

fn format_case(case: &Case) -> Vec<String> {
    let mut row = vec![
        format!("{} {} {}", case.kind, case.sample, case.target),
        format!("{}x{}", case.width, case.height),
        format_milliseconds(case.cpu.total),
    ];
    row.extend(case.gpu.into_iter().flat_map(format_gpu_cells));
    row
}

pub fn format_bench(bench: &Bench) -> Vec<String> {
    let mut lines = vec![match bench.adapter.as_ref().zip(bench.start_up) {
        Some((adapter, seconds)) => format!(
            "GPU back end: {}, {}, started in {:.0} ms",
            adapter.label(),
            adapter.kind,
            1e3 * seconds
        ),
        None => "No adapter was found, so only the CPU is timed.".into(),
    }];
    if bench
        .adapter
        .as_ref()
        .is_some_and(|adapter| !adapter.is_hardware())
    {
        lines.push(
            "This adapter is software running on the CPU: its times say nothing about a GPU."
                .into(),
        );
    }
    lines.push(format!(
        "CPU back end: {}. Median milliseconds; kernels also as a share of the copy's bandwidth.\n",
        format_count(bench.threads as u64, "thread")
    ));
    let mut rows = vec![to_row(&["in memory", "size", "CPU"])];
    if bench.adapter.is_some() {
        rows[0].extend(to_row(&[
            "GPU count",
            "fit",
            "remap",
            "total",
            "copy",
            "count kernel",
            "remap kernel",
            "reads",
            "atomics",
            "result",
        ]));
    }
    rows.extend(bench.cases.iter().map(format_case));
    lines.extend(format_table(&rows));

    for jobs in &bench.file_jobs {
        let mut rows = vec![to_row(&[&format!("{0} to {0}", jobs.format), "CPU", "GPU"])];
        for case in &jobs.cases {
            rows.push(vec![
                format!("{}x{}", case.width, case.height),
                format_milliseconds(case.cpu),
                case.gpu.map_or("-".into(), format_milliseconds),
            ]);
        }
        lines.push(String::new());
        lines.extend(format_table(&rows));
        lines.push(match jobs.crossover_texels {
            Some(texel_count) => format!(
                "  The GPU is faster from about {} texels.",
                format_thousands(texel_count)
            ),
            None => "  These sizes show no crossover.".into(),
        });
    }
    lines
}

pub fn format_sweep(cases: &[SweepCase]) -> Vec<String> {
    let mut rows = vec![to_row(&[
        "map",
        "threads",
        "window",
        "count tile",
        "ms",
        "reads",
        "remap tile",
        "ms",
        "",
    ])];
    for case in cases {
        let format_tile = |[quads, rows]: [u32; 2]| format!("{quads}x{rows}");
        rows.push(vec![
            case.kind.into(),
            case.constants.workgroup_size.to_string(),
            case.constants.window_bins.to_string(),
            format_tile(case.constants.count_tile),
            format!("{:.3}", 1e3 * case.count_kernel),
            format!("{:.2}", case.reads_per_texel),
            format_tile(case.constants.remap_tile),
            format!("{:.3}", 1e3 * case.remap_kernel),
            if case.is_default { "default" } else { "" }.into(),
        ]);
    }
    format_table(&rows)
}
