//! The real program: exit codes, streams and files.

use std::process::{Command, Output};

use serde_json::Value;

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

pub const HYPSO: &str = env!("CARGO_BIN_EXE_hypso");
const NO_DRIVER: [(&str, &str); 2] = [
    ("VK_DRIVER_FILES", "/nonexistent.json"),
    ("VK_ICD_FILENAMES", "/nonexistent.json"),
];

impl TestDirectory {
    pub fn with_map() -> Self {
        let directory = Self::new();
        directory.write("in.png", encode_png16(&generate_terrain(200, 150, 1).u16()));
        directory
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(HYPSO);
        command
            .current_dir(self.path(""))
            .args(line.replace("BANDS", BANDS).split_whitespace());
        command
    }

    /// Runs a command that must succeed in silence on stderr, and returns its stdout.
    #[track_caller]
    pub fn run_cli(&self, line: &str) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.command(line).output().unwrap();
        assert!(
            status.success() && stderr.is_empty(),
            "{line}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn run_json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run_cli(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    pub fn assert_command_fails(&self, command: &mut Command, code: i32, fragments: &[&str]) {
        let before = self.snapshot();
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code)
                && fragments.iter().all(|word| message.contains(word)),
            "{}: {message}",
            output.status
        );
        assert!(output.stdout.is_empty() && self.snapshot() == before);
    }

    #[track_caller]
    pub fn assert_cli_fails(&self, line: &str, code: i32, fragments: &[&str]) {
        self.assert_command_fails(&mut self.command(line), code, fragments);
    }
}

#[test]
fn generate_reshape_and_inspect_succeed() {
    let directory = TestDirectory::new();
    for line in [
        "a.png --seed 7",
        "b.png --seed 7 --threads 1",
        "c.png --seed 4294967295",
    ] {
        directory.run_cli(&format!("generate --size 513x257 -o {line}"));
    }
    assert!(
        directory.bytes("a.png") == directory.bytes("b.png")
            && directory.bytes("a.png") != directory.bytes("c.png")
    );
    let summary = directory.run_cli("reshape a.png -o world.png --bands BANDS");
    assert!(
        summary.contains("water") && summary.contains("40.00%") && !summary.contains('\u{1b}'),
        "{summary}"
    );
    assert!(
        count_below(&to_fractions(&directory.read("world.png").values), 0.3)
            .abs_diff(compute_cut(513 * 257, 40))
            < 20
    );
    let inspection = directory.run_json("inspect world.png");
    assert!(
        inspection["sample"] == "u16"
            && inspection["width"] == 513
            && inspection["levels"].as_u64() > Some(10_000),
        "{inspection}"
    );
    assert!(directory.run_cli("inspect world.png").contains('█'));
}

#[test]
fn json_is_the_only_output_on_both_backends() {
    let directory = TestDirectory::with_map();
    for backend in list_backends() {
        let report = directory.run_json(&format!(
            "reshape in.png -o out.png --bands BANDS --range -500:3000 --backend {backend}"
        ));
        assert!(
            report["backend"] == backend.to_string()
                && report["texels"] == 30_000
                && report["nodata_texels"] == 0,
            "{report}"
        );
        assert!(
            report["range"][0] == -500.0
                && report["bands"][0]["top_height"] == 550.0
                && report["codes"]["highest"] == 3000.0,
            "{report}"
        );
    }
    assert_eq!(
        directory.run_cli("reshape in.png -o out.png --target linear --quiet"),
        ""
    );
    assert_eq!(
        directory.run_json("devices")["adapters"]
            .as_array()
            .unwrap()
            .is_empty(),
        get_gpu().is_none()
    );
    assert_eq!(
        directory.run_json("bench --size 64")["cases"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
}

#[cfg(target_os = "linux")]
#[test]
fn missing_driver_fails_gpu_but_not_auto() {
    let directory = TestDirectory::with_map();
    directory.assert_command_fails(
        directory
            .command("reshape in.png -o out.png --bands BANDS --backend gpu")
            .envs(NO_DRIVER),
        1,
        &["GPU", "--backend cpu"],
    );
    assert!(
        directory
            .command("reshape in.png -o out.png --bands BANDS")
            .envs(NO_DRIVER)
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn usage_error_exits_2_and_job_error_exits_1() {
    let directory = TestDirectory::with_map();
    directory.write("out.png", "yesterday's work");
    directory.assert_cli_fails("reshape in.png -o out.png", 2, &["--bands"]);
    directory.assert_cli_fails("reshape in.png --target linear", 2, &["-o"]);
    directory.assert_cli_fails(
        "reshape in.png -o out.png --target linear --bands BANDS",
        2,
        &["--target", "--bands"],
    );
    directory.assert_cli_fails(
        "reshape in.png -o out.png --target linear --method smooth",
        2,
        &["--method"],
    );
    directory.assert_cli_fails("reshape in.png -o out.png --histogram -1,2", 2, &["-1"]);
    directory.assert_cli_fails(
        "reshape in.png -o out.xyz --target linear",
        2,
        &["out.xyz", "png"],
    );
    directory.assert_cli_fails(
        "reshape in.png -o out.png --target linear --out-sample f32",
        2,
        &["f32", "u16"],
    );
    directory.assert_cli_fails(
        "reshape in.png -o out.png --target linear --memory lots",
        2,
        &["--memory"],
    );
    directory.assert_cli_fails(
        "reshape absent.png -o out.png --target linear",
        1,
        &["absent.png"],
    );
    directory.assert_cli_fails(
        "reshape in.png -o out.png --curve absent.csv",
        1,
        &["absent.csv"],
    );
    directory.assert_cli_fails(
        "reshape in.png -o in.png/out.png --target linear",
        1,
        &["cannot create directory"],
    );
}

#[test]
fn input_is_replaced_only_with_in_place() {
    let directory = TestDirectory::with_map();
    directory.assert_cli_fails(
        "reshape in.png -o ./in.png --bands BANDS",
        2,
        &["--in-place"],
    );
    directory.run_cli("reshape in.png -o out.png --bands BANDS");
    directory.run_cli("reshape in.png -o in.png --bands BANDS --in-place");
    assert!(directory.bytes("in.png") == directory.bytes("out.png"));
}

#[cfg(unix)]
#[test]
fn output_follows_symlinks_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = TestDirectory::with_map();
    std::fs::set_permissions(
        directory.write("real.png", "old"),
        PermissionsExt::from_mode(0o640),
    )
    .unwrap();
    symlink("real.png", directory.path("link.png")).unwrap();
    symlink("in.png", directory.path("alias.png")).unwrap();
    directory.run_cli("reshape in.png -o link.png --target linear");
    assert!(directory.path("link.png").is_symlink() && directory.read("real.png").width == 200);
    assert_eq!(
        directory
            .path("real.png")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    directory.assert_cli_fails(
        "reshape in.png -o alias.png --target linear",
        2,
        &["--in-place"],
    );
}

#[cfg(unix)]
#[test]
fn write_failure_keeps_existing_files() {
    let directory = TestDirectory::new();
    directory.run_cli("generate -o in.png --size 1600");
    directory.write("out.png", "yesterday's work");
    for (flags, word) in [
        ("-o out.png", "out.png"),
        ("-o out.r16", "out.r16"),
        ("-o out.png --memory 12M", "spill"),
    ] {
        let script =
            format!("ulimit -f 100; exec '{HYPSO}' reshape in.png --target linear {flags}");
        directory.assert_command_fails(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(directory.path("")),
            1,
            &[word],
        );
    }
}

#[cfg(unix)]
#[test]
fn signal_leaves_no_temporary_file_unless_it_is_ignored() {
    use std::os::unix::process::ExitStatusExt;
    let cases = [
        ("", "INT", Some(2)),
        ("", "HUP", Some(1)),
        ("trap '' HUP;", "HUP TERM", Some(15)),
    ];
    for (setup, signals, expected) in cases {
        let directory = TestDirectory::new();
        let script = format!("{setup} exec '{HYPSO}' generate -o huge.png --size 30000");
        let mut command = Command::new("sh");
        command
            .args(["-c", &script])
            .current_dir(directory.path(""));
        // A test runner may itself ignore these, which the child would inherit.
        // SAFETY: `signal` is async-signal-safe.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        while directory.path("").read_dir().unwrap().next().is_none()
            && child.try_wait().unwrap().is_none()
        {
            std::thread::yield_now();
        }
        let script = format!(
            "for signal in {signals}; do kill -$signal {}; sleep 0.2; done",
            child.id()
        );
        Command::new("sh").args(["-c", &script]).status().unwrap();
        assert_eq!(
            (child.wait().unwrap().signal(), directory.snapshot()),
            (expected, Vec::new())
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn full_stdout_does_not_fail_a_finished_job() {
    let directory = TestDirectory::with_map();
    let stdout = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let output = directory
        .command("reshape in.png -o out.png --bands BANDS")
        .stdout(stdout)
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.starts_with(b"warning"));
    assert_eq!(directory.read("out.png").width, 200);
}

#[test]
fn like_takes_a_reference_and_protects_it() {
    let directory = TestDirectory::with_map();
    directory.write(
        "like.npy",
        encode_npy(&generate_terrain(90, 70, 2).metres()),
    );
    let report = directory.run_json("reshape in.png -o out.npy --like like.npy");
    assert_eq!(report["range"], serde_json::json!([-420.0, 2980.0]));
    let get_median =
        |name| sorted(&directory.read(name).values)[directory.read(name).values.len() / 2];
    assert!((get_median("out.npy") - get_median("like.npy")).abs() < 2.0);
    let mut command = directory.command("reshape in.png -o like.npy --like like.npy");
    directory.assert_command_fails(&mut command, 2, &["like.npy", "also an input"]);
}

#[cfg(unix)]
#[test]
fn many_tiles_need_few_file_handles() {
    let directory = TestDirectory::new();
    let map = generate_terrain(160, 160, 2).u16();
    for index in 0..400 {
        directory.write(
            &format!("tiles/t_{}_{}.png", index % 20, index / 20),
            encode_png16(&map.crop(index % 20 * 8, index / 20 * 8, 8, 8)),
        );
    }
    let script = format!(
        "ulimit -n 40; exec '{HYPSO}' reshape tiles -o done --bands {BANDS} --threads 4 -q"
    );
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .current_dir(directory.path(""))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(directory.run_json("inspect done")["width"], 160);
}

#[test]
fn summary_reports_split_and_kept_levels() {
    let directory = TestDirectory::new();
    directory.write(
        "sea.png",
        encode_png16(&generate_terrain(200, 150, 3).flooded(0.6).u16()),
    );
    let split = directory.run_cli("reshape sea.png -o out.png --bands BANDS --save-mapping m.json");
    assert!(
        split.contains("--ties keep") && split.contains("cannot repeat a split"),
        "{split}"
    );
    assert!(
        directory
            .run_cli("reshape sea.png -o out.png --bands BANDS --ties keep")
            .contains("--ties split")
    );
    directory.assert_cli_fails(
        "reshape sea.png -o out.png --mapping m.json --ties split",
        2,
        &["--mapping"],
    );
}

#[test]
fn help_has_examples_and_completions_have_flags() {
    let directory = TestDirectory::new();
    for help in [
        directory.run_cli("--help"),
        directory.run_cli("reshape --help"),
    ] {
        assert!(
            help.find("Examples:") < help.find("Usage:")
                && help.contains("Examples:")
                && !help.contains('\u{1b}')
        );
    }
    assert!(
        directory
            .run_cli("completions bash")
            .contains("--band-masks")
    );
}
