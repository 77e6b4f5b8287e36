//! Tile sets, the memory budget and cancelling.

use std::ops::ControlFlow;

use hypso::{Error, Format, Inspect, Options, Stage, Target, Ties};

use crate::common::*;
use crate::encoders::*;

/// Cuts a map into 3 by 2 tiles of 64 texels and `overlap` more, and returns their names and
/// corners.
fn write_tiles(
    directory: &TestDirectory,
    map: &Grid<u16>,
    overlap: usize,
) -> Vec<(String, usize, usize)> {
    let tiles = Vec::from_iter((0..6).map(|index| {
        (
            format!("t_x{}_y{}.png", index % 3, index / 3),
            index % 3 * 64,
            index / 3 * 64,
        )
    }));
    for (name, x, y) in &tiles {
        directory.write(
            &format!("tiles/{name}"),
            encode_png16(&map.crop(*x, *y, 64 + overlap, 64 + overlap)),
        );
    }
    tiles
}

#[test]
fn tile_output_equals_whole_map_output() {
    for (overlap, options) in [
        (0, bands_with_ties_kept()),
        (1, bands_with_ties_kept()),
        (0, bands()),
        (1, Options::new(Target::linear()).ties(Ties::Split)),
    ] {
        let directory = TestDirectory::new();
        let map = generate_terrain(192 + overlap, 128 + overlap, 1)
            .flooded(0.55)
            .u16();
        directory.write("whole.png", encode_png16(&map));
        let tiles = write_tiles(&directory, &map, overlap);
        let mask = directory.write(
            "mask.png",
            encode_png8(&generate_terrain(map.width, map.height(), 2).u8()),
        );
        let masks = [None, Some(mask)];
        let cases = list_backends()
            .into_iter()
            .flat_map(|backend| masks.clone().map(|mask| (backend, mask)));
        for (backend, mask) in cases {
            let [mut whole, mut tiled] = [("whole.png", "out.png"), ("tiles", "done")]
                .map(|(input, output)| directory.job(input, output, options.clone()));
            (whole.mask, tiled.mask, tiled.resources.backend) = (mask.clone(), mask, backend);
            let expected = whole.run().unwrap();
            let report = tiled.run().unwrap();
            assert_eq!(
                (report.width, report.texels, report.counted_texels),
                (expected.width, expected.texels, expected.counted_texels)
            );
            for (name, x, y) in &tiles {
                assert_eq!(
                    directory.read(&format!("done/{name}")),
                    directory
                        .read("out.png")
                        .crop(*x, *y, 64 + overlap, 64 + overlap),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn missing_tile_is_nodata() {
    let directory = TestDirectory::new();
    let map = generate_terrain(193, 129, 3).u16();
    write_tiles(&directory, &map, 1);
    std::fs::remove_file(directory.path("tiles/t_x1_y0.png")).unwrap();
    let inspection = Inspect::new([directory.path("tiles")]).run().unwrap();
    assert_eq!(
        (
            inspection.width,
            inspection.height,
            inspection.nodata_texels,
            inspection.texels
        ),
        (193, 129, 63 * 64, 193 * 129 - 63 * 64)
    );
    assert!(
        directory
            .job("tiles", "done", bands().ties(Ties::Split))
            .run()
            .unwrap()
            .codes
            .is_some_and(|codes| !codes.zero_is_nodata)
    );
}

#[test]
fn georeferenced_tiles_are_placed_regardless_of_name() {
    let directory = TestDirectory::new();
    let map = generate_terrain(100, 60, 4).flooded(0.6).metres();
    directory.write(
        "whole.tif",
        encode_geotiff(&map, Some([500.0, 900.0]), None),
    );
    for (name, x, width) in [("east", 44, 56), ("west", 0, 50)] {
        directory.write(
            &format!("tiles/{name}.tif"),
            encode_geotiff(
                &map.crop(x, 0, width, 60),
                Some([500.0 + 30.0 * x as f64, 900.0]),
                None,
            ),
        );
    }
    assert_eq!(
        directory
            .job("tiles", "done", bands())
            .run()
            .unwrap()
            .texels,
        6000
    );
    assert_eq!(
        directory.read("done/east.tif"),
        directory
            .reshape("whole.tif", "out.tif", bands())
            .crop(44, 0, 56, 60)
    );

    // Two surveys of the same ground are not tiles, so every texel of each counts.
    directory.write(
        "tiles/east.tif",
        encode_geotiff(&map, Some([500.0, 900.0]), None),
    );
    let report = directory.job("tiles", "done", bands()).run().unwrap();
    assert_eq!(
        (report.placed, report.texels, report.nodata_texels),
        (false, 9000, 0)
    );
}

#[test]
fn tiles_keep_writable_format() {
    let directory = TestDirectory::new();
    let grid = "ncols 2\nnrows 1\n";
    directory.write("tiles/a.asc", format!("{grid}1 20"));
    directory.write("tiles/b.asc", format!("{grid}30 40"));
    directory.write("tiles/notes.txt", "not a map");
    let mut job = directory.job("tiles", "done", Target::linear());
    job.run().unwrap();
    assert_eq!(directory.read("done/b.tif").values, [25.375, 35.125]);
    job.write.format = Some(Format::Png);
    job.run().unwrap();
    assert_eq!(directory.read("done/a.png").values, [8192.0, 24576.0]);
}

#[test]
fn failed_tile_job_replaces_nothing() {
    let directory = TestDirectory::new();
    let map = generate_terrain(192, 128, 5);
    write_tiles(&directory, &map.u16(), 0);
    directory
        .job("tiles", "done", Target::linear())
        .run()
        .unwrap();
    let job = directory.job("tiles", "done", bands());
    let last = directory.bytes("tiles/t_x2_y1.png");
    directory.write("tiles/t_x2_y1.png", &last[..last.len() - 40]);
    directory.assert_job_fails(&job, &["t_x2_y1.png", "truncated"]);
    directory.assert_job_fails(
        &directory.job("tiles", "new/deep", bands()),
        &["t_x2_y1.png"],
    );
    directory.write(
        "tiles/t_x2_y1.png",
        encode_png8(&map.u8().crop(0, 0, 64, 64)),
    );
    directory.assert_job_fails(&job, &["t_x2_y1.png", "u8", "u16"]);

    directory.write("tiles/t_x2_y1.png", &last);
    let mut duplicates = job.clone();
    duplicates
        .inputs
        .push(directory.write("other/t_x0_y0.png", &last));
    directory.assert_job_fails(&duplicates, &["t_x0_y0.png", "both"]);
    directory.assert_job_fails(&directory.job("tiles", "tiles", bands()), &["--in-place"]);
    directory.assert_job_fails(&directory.job("tiles", "out.png", bands()), &["directory"]);
}

#[test]
fn ambiguous_overlap_names_tile_overlap() {
    let directory = TestDirectory::new();
    let mut map = generate_terrain(193, 129, 6).u16();
    for (_, code) in map
        .values
        .iter_mut()
        .enumerate()
        .filter(|(index, _)| index % 193 % 64 == 0 || index / 193 % 64 == 0)
    {
        *code = 0;
    }
    write_tiles(&directory, &map, 1);
    let mut job = directory.job("tiles", "done", bands());
    directory.assert_job_fails(&job, &["--tile-overlap"]);
    for (overlap, width) in [(true, 193), (false, 195)] {
        job.read.tiles_overlap = Some(overlap);
        assert_eq!(job.run().unwrap().width, width);
    }
}

#[test]
fn spilling_keeps_output_and_small_budget_names_required_size() {
    let directory = TestDirectory::new();
    directory.write(
        "in.png",
        encode_png16(&generate_terrain(1900, 1500, 7).u16()),
    );
    let mut job = directory.job("in.png", "out.png", bands());
    job.run().unwrap();
    let expected_bytes = directory.bytes("out.png");
    job.resources.memory = 14 << 20;
    job.run().unwrap();
    assert!(directory.bytes("out.png") == expected_bytes);
    job.resources.temp_dir = Some(directory.path("absent"));
    directory.assert_job_fails(&job, &["absent", "spill"]);
    job.resources.memory = 1 << 20;
    directory.assert_job_fails(&job, &["in.png", "--memory 11M"]);
}

#[test]
fn cancellation_at_any_stage_keeps_files() {
    let directory = TestDirectory::new();
    directory.write(
        "in.npy",
        encode_npy(&generate_terrain(600, 500, 8).flooded(0.6).f32()),
    );
    directory.write("out.png", "yesterday's work");
    let job = directory.job("in.npy", "out.png", bands());
    let before = directory.snapshot();
    for stage in [Stage::Read, Stage::Count, Stage::Ties, Stage::Write] {
        let stop = |progress: hypso::Progress| {
            if progress.stage == stage && progress.done == 2 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        std::assert_matches!(job.run_with(&stop), Err(Error::Cancelled), "{stage}");
        assert!(directory.snapshot() == before);
    }
}

#[test]
fn numbering_is_found_from_the_edges() {
    let name_functions: [fn(usize, usize) -> String; 5] = [
        |x, y| format!("t_x{x}_y{}.png", 1 - y),
        |x, y| format!("t_{y}_{x}.png"),
        |x, y| format!("0{}-0{x}.png", 1 - y),
        |x, y| format!("{}/{}.png", 99 + x, 180 + y),
        |x, y| format!("9/{x}/{y}.png"),
    ];
    for (get_name, overlap) in name_functions.into_iter().zip([1, 0, 1, 0, 1]) {
        let directory = TestDirectory::new();
        let map = generate_terrain(192 + overlap, 128 + overlap, 1)
            .flooded(0.55)
            .u16();
        directory.write("whole.png", encode_png16(&map));
        let expected = directory.reshape("whole.png", "out.png", bands());
        let side = 64 + overlap;
        let tiles = Vec::from_iter((0..6).map(|index| {
            (
                get_name(index % 3, index / 3),
                index % 3 * 64,
                index / 3 * 64,
            )
        }));
        for (name, x, y) in &tiles {
            directory.write(
                &format!("tiles/{name}"),
                encode_png16(&map.crop(*x, *y, side, side)),
            );
        }
        directory.job("tiles", "done", bands()).run().unwrap();
        for (name, x, y) in &tiles {
            assert!(
                directory.read(&format!("done/{name}")) == expected.crop(*x, *y, side, side),
                "{name}"
            );
        }
    }
}
