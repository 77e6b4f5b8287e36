//! No job loses a file that it reads, or leaves one that misdescribes its output.

use std::ops::ControlFlow;

use hypso::{Inspect, Stage};

use crate::common::*;
use crate::encoders::*;

fn encode_raw(width: usize, height: usize) -> Vec<u8> {
    bytemuck::cast_slice(&generate_terrain(width, height, 1).u16().values).to_vec()
}

#[test]
fn sidecars_of_inputs_are_protected() {
    let directory = TestDirectory::new();
    directory.write("in.r16", encode_raw(100, 50));
    directory.write("in.json", r#"{"width": 100, "height": 50, "bbp": 16}"#);
    let mut job = directory.job("in.r16", "out.png", bands());
    job.save_mapping = Some(directory.path("in.json"));
    directory.assert_job_fails(&job, &["in.json", "also an input"]);
    // An output of the same stem would change the bit count in the input's sidecar.
    directory.assert_job_fails(&directory.job("in.r16", "in.r32", bands()), &["in.json"]);
    directory.job("in.r16", "in.raw", bands()).run().unwrap();
}

#[test]
fn replacing_an_output_removes_only_its_own_sidecars() {
    let directory = TestDirectory::new();
    directory.write("in.png", encode_png16(&generate_terrain(20, 20, 1).u16()));
    let stale = ["out.tif.ovr", "out.tif.MSK", "out.tif.aux.xml", "out.tfw"];
    for name in stale.iter().chain(&["out.tif", "out.asc", "out.prj"]) {
        directory.write(name, "old");
    }
    directory.job("in.png", "out.tif", bands()).run().unwrap();
    assert_eq!(stale.map(|name| directory.path(name).exists()), [false; 4]);
    assert_eq!(directory.bytes("out.prj"), b"old");
}

#[test]
fn raw_output_reads_back_at_its_size() {
    let directory = TestDirectory::new();
    for (width, height) in [(64, 16), (16, 64), (32, 32)] {
        directory.write(
            "in.png",
            encode_png16(&generate_terrain(width, height, 1).u16()),
        );
        directory
            .job("in.png", "new/out.r16", bands())
            .run()
            .unwrap();
        let inspection = Inspect::new([directory.path("new/out.r16")]).run().unwrap();
        assert_eq!((inspection.width, inspection.height), (width, height));
    }
    directory.write("other.json", r#"{"name": "level 1"}"#);
    directory.job("in.png", "other.r16", bands()).run().unwrap();
    assert_eq!(directory.bytes("other.json"), br#"{"name": "level 1"}"#);
    directory.write("in.png", encode_png16(&generate_terrain(64, 16, 1).u16()));
    directory.assert_job_fails(
        &directory.job("in.png", "other.r16", bands()),
        &["other.json"],
    );
}

#[test]
fn input_replaced_between_passes_is_an_error() {
    let directory = TestDirectory::new();
    directory.write("in.r16", encode_raw(64, 64));
    let next = directory.write("next.r16", vec![0; 2 * 64 * 64]);
    let replace = |progress: hypso::Progress| {
        if (progress.stage, progress.done) == (Stage::Write, 0) {
            std::fs::rename(&next, directory.path("in.r16")).unwrap();
        }
        ControlFlow::Continue(())
    };
    assert_error_contains(
        directory
            .job("in.r16", "out.png", bands())
            .run_with(&replace),
        &["in.r16", "changed"],
    );
    assert!(!directory.path("out.png").exists());
}

#[cfg(unix)]
#[test]
fn dangling_symlink_is_written_through() {
    let directory = TestDirectory::new();
    directory.write("in.r16", encode_raw(8, 8));
    std::os::unix::fs::symlink("target.png", directory.path("out.png")).unwrap();
    directory.job("in.r16", "out.png", bands()).run().unwrap();
    assert!(directory.path("out.png").is_symlink());
    assert_eq!(directory.read("target.png").width, 8);
}

#[cfg(target_os = "linux")]
#[test]
fn tile_names_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let directory = TestDirectory::new();
    let names = [b"\xe9.r16", b"\xe8.r16"].map(|name| std::ffi::OsStr::from_bytes(name));
    for name in names {
        std::fs::rename(
            directory.write("tiles/a.r16", encode_raw(8, 8)),
            directory.path("tiles").join(name),
        )
        .unwrap();
    }
    directory.job("tiles", "done", bands()).run().unwrap();
    assert!(
        names
            .iter()
            .all(|name| directory.path("done").join(name).is_file())
    );
}

#[test]
fn raw_options_without_a_raw_input_are_rejected() {
    let directory = TestDirectory::new();
    directory.write("in.png", encode_png16(&generate_terrain(8, 8, 1).u16()));
    let mut job = directory.job("in.png", "out.png", bands());
    job.read.size = "64".parse().ok();
    directory.assert_job_fails(&job, &["--size", "--resize"]);
}
