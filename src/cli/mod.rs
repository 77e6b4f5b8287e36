//! From arguments to a validated job, and from its report to a summary.

mod args;
mod progress_bar;
mod recipe;
mod signals;
mod summary;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use args::{BenchArgs, Cli, Command, DisplayArgs, GenerateArgs, InspectArgs, ReshapeArgs};
use clap::{CommandFactory, Parser};
use hypso::{Adapter, Error, GpuError, OnProgress, Problem, Recipe, Result};
use progress_bar::ProgressReporter;
use serde_json::json;
use signals::SignalFlag;

const EXIT_FAILURE: u8 = 1;
const EXIT_USAGE: u8 = 2;
const EXIT_PANIC: u8 = 101;

pub fn main() -> ExitCode {
    // The library converts panics in other crates into errors, so only an uncaught one is printed.
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    std::panic::set_hook(Box::new(|panic| {
        if let Ok(mut message) = LAST_PANIC.lock() {
            *message = panic.to_string();
        }
    }));
    let (message, exit_code) = match std::panic::catch_unwind(|| run_command(Cli::parse().command))
    {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error @ Error::Invalid(_))) => (error.render(format_flag), EXIT_USAGE),
        Ok(Err(error)) => (error.render(format_flag), EXIT_FAILURE),
        Err(_) => {
            let panic = LAST_PANIC
                .lock()
                .map(|message| message.clone())
                .unwrap_or_default();
            (format!("this is a bug in hypso: {panic}"), EXIT_PANIC)
        }
    };
    // If stderr is closed, the exit code still reports the failure.
    let _ = writeln!(std::io::stderr(), "error: {}", escape_controls(&message));
    ExitCode::from(exit_code)
}

fn format_flag(parameter: &str, value: Option<&str>) -> String {
    let flag = format!("--{}", parameter.replace('_', "-"));
    match value {
        Some(value) => format!("{flag} {value}"),
        None => flag,
    }
}

/// File names and contents must not be able to send terminal escape sequences.
fn escape_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

fn write_stdout(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::File {
            path: "standard output".into(),
            problem: Problem::Write(error),
        }),
        _ => Ok(()),
    }
}

/// Runs `task` with a progress bar, and cancels it on a signal.
fn run_with_progress<T>(
    display: DisplayArgs,
    task: impl FnOnce(OnProgress) -> Result<T>,
) -> Result<T> {
    let signals = SignalFlag::register();
    let reporter = ProgressReporter::new(display);
    let result = task(&|progress| {
        reporter.update_progress(progress);
        signals.to_control_flow()
    });
    drop(reporter);
    result.inspect_err(|_| signals.reraise_signal())
}

fn print_result(
    display: DisplayArgs,
    report: &impl serde::Serialize,
    summary: &[String],
) -> Result<()> {
    if display.json {
        let json = serde_json::to_string(report).expect("reports are plain data");
        write_stdout(format!("{json}\n").as_bytes())
    } else if display.quiet {
        Ok(())
    } else {
        write_stdout(escape_controls(&(summary.join("\n") + "\n")).as_bytes())
    }
}

fn run_reshape(args: ReshapeArgs) -> Result<()> {
    let recipe_file = args.recipe.clone();
    run_recipe(&recipe::load_recipe(args)?, recipe_file)
}

fn run_recipe(recipe: &Recipe, recipe_file: Option<PathBuf>) -> Result<()> {
    let display = DisplayArgs {
        json: recipe.json,
        quiet: recipe.quiet,
    };
    let (job, reports) = run_with_progress(display, |on_progress| {
        let mut job = recipe.to_job(on_progress)?;
        job.also_read.extend(recipe_file);
        let reports = if recipe.each {
            job.run_each(on_progress)?
        } else {
            vec![job.run_with(on_progress)?]
        };
        Ok((job, reports))
    })?;
    let summary = Vec::from_iter(
        reports
            .iter()
            .flat_map(|report| summary::format_report(&job, report)),
    );
    let printed = if recipe.each {
        print_result(display, &reports, &summary)
    } else {
        print_result(display, &reports[0], &summary)
    };
    if job.dry_run {
        printed
    } else {
        downgrade_to_warning(printed)
    }
}

/// Once the outputs are in place, a failure to print must not report the job as failed.
fn downgrade_to_warning(printed: Result<()>) -> Result<()> {
    if let Err(error) = printed {
        let _ = writeln!(
            std::io::stderr(),
            "warning: the outputs are written; {error}"
        );
    }
    Ok(())
}

#[cfg(feature = "editor")]
fn run_edit(args: args::EditArgs) -> Result<()> {
    let signals = SignalFlag::register();
    let recipe = recipe::load_recipe(args.state)?;
    let is_quiet = recipe.quiet || recipe.json;
    let editor = hypso::Editor::bind(recipe, args.port.unwrap_or(0))?;
    write_stdout(format!("{}\n", editor.url()).as_bytes())?;
    if !is_quiet {
        write_stdout(b"Press Ctrl-C to stop the editor.\n")?;
    }
    if !args.no_open {
        editor.open_browser();
    }
    editor.serve(|| signals.to_control_flow().is_break())
}

fn run_inspect(args: InspectArgs) -> Result<()> {
    let display = args.display;
    let inspect = Recipe::from(args).to_inspect()?;
    let inspection = run_with_progress(display, |on_progress| inspect.run_with(on_progress))?;
    print_result(
        display,
        &inspection,
        &summary::format_inspection(&inspect.inputs, &inspection),
    )
}

fn run_generate(
    GenerateArgs {
        output,
        size,
        seed,
        threads,
        display,
    }: GenerateArgs,
) -> Result<()> {
    let thread_limit = threads.get_limit().unwrap_or(0);
    run_with_progress(display, |on_progress| {
        hypso::generate(&output, size, seed, thread_limit, on_progress)
    })?;
    let output = output.display().to_string();
    let report = json!({ "output": output, "size": size.to_string(), "seed": seed });
    downgrade_to_warning(print_result(
        display,
        &report,
        &[format!("Wrote {output}: {size}, seed {seed}")],
    ))
}

fn run_bench(
    BenchArgs {
        size,
        plot,
        sweep,
        device,
        display,
    }: BenchArgs,
) -> Result<()> {
    if sweep {
        let cases = run_with_progress(display, |on_progress| {
            hypso::bench::sweep(size.last().copied(), device.adapter.as_deref(), on_progress)
        })?;
        return print_result(
            display,
            &json!({ "sweep": cases }),
            &summary::format_sweep(&cases),
        );
    }
    let thread_limit = device.threads.get_limit().unwrap_or(0);
    let bench = run_with_progress(display, |on_progress| {
        hypso::bench::run(&size, device.adapter.as_deref(), thread_limit, on_progress)
    })?;
    print_result(display, &bench, &summary::format_bench(&bench))?;
    if let Some(path) = plot {
        bench.write_plot(path)?;
    }
    if bench
        .cases
        .iter()
        .filter_map(|case| case.gpu)
        .all(|gpu| gpu.same_as_cpu)
    {
        return Ok(());
    }
    Err(GpuError::Device("the results differ from the CPU's; use `backend=cpu`".into()).into())
}

fn run_devices(display: DisplayArgs) -> Result<()> {
    let adapters = Adapter::all();
    let auto = adapters.iter().find(|adapter| adapter.is_hardware());
    let report = json!({ "adapters": adapters, "auto": auto.map(|adapter| &adapter.name) });
    print_result(display, &report, &summary::format_devices(&adapters, auto))
}

fn run_command(command: Command) -> Result<()> {
    match command {
        Command::Reshape(args) => run_reshape(*args),
        Command::Convert(args) => run_recipe(&Recipe::from(*args), None),
        #[cfg(feature = "editor")]
        Command::Edit(args) => run_edit(*args),
        Command::Inspect(args) => run_inspect(args),
        Command::Generate(args) => run_generate(args),
        Command::Bench(args) => run_bench(args),
        Command::Devices(display) => run_devices(display),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hypso", &mut script);
            write_stdout(&script)
        }
    }
}
