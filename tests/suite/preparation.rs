//! Cropping, filling, resizing, engines, batches and conversion.

use crate::common::*;
use crate::encoders::*;
use crate::reference::sorted;

fn write_tiles(directory: &TestDirectory, map: &Grid<f32>) {
    for (column, row) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
        let [width, height] = [map.width / 2, map.height() / 2];
        let tile = map.crop(column * width, row * height, width, height);
        directory.write(&format!("tiles/t_x{column}_y{row}.npy"), encode_npy(&tile));
    }
}

#[test]
fn conversion_and_crop_keep_every_height() {
    let map = generate_terrain(120, 90, 1).metres();
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&map));
    write_tiles(&directory, &map);
    for input in ["in.npy", "tiles"] {
        directory.run_cli(&format!("convert {input} -o out.exr"));
        assert!(directory.read("out.exr").f32() == map);
        directory.run_cli(&format!("convert {input} -o out.tif --crop 50,7,30,80"));
        assert!(directory.read("out.tif").f32() == map.crop(50, 7, 30, 80));
    }
}

#[test]
fn missing_tile_of_a_merged_picture_is_nodata() {
    let directory = TestDirectory::new();
    let map = generate_terrain(40, 40, 1).u16();
    for (x, y) in [(0, 0), (1, 0), (0, 1)] {
        directory.write(
            &format!("tiles/t_x{x}_y{y}.png"),
            encode_png16(&map.crop(20 * x, 20 * y, 20, 20)),
        );
    }
    assert_eq!(
        directory.run_json("convert tiles -o out.npy")["nodata_texels"],
        400
    );
    let codes = directory.read("out.npy").crop(0, 0, 40, 20).u16();
    assert!(codes == map.crop(0, 0, 40, 20));
}

#[test]
fn resized_ramp_is_the_same_ramp() {
    let ramp = Grid {
        width: 100,
        values: Vec::from_iter((0..6000).map(|at| (at % 100 + 3 * (at / 100)) as f32)),
    };
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&ramp));
    for (width, height) in [(400, 240), (25, 20), (133, 17)] {
        directory.run_cli(&format!(
            "convert in.npy -o out.npy --resize {width}x{height}"
        ));
        let output = directory.read("out.npy");
        assert_eq!((output.width, output.height()), (width, height));
        for (x, y) in [
            (width / 3, height / 2),
            (width / 2, height / 4),
            (4 * width / 5, 2 * height / 3),
        ] {
            let to_input =
                |at: usize, from: usize, to: f64| (at as f64 + 0.5) * to / from as f64 - 0.5;
            let expected = to_input(x, width, 100.0) + 3.0 * to_input(y, height, 60.0);
            assert!(
                (output.values[y * width + x] - expected).abs() < 0.05,
                "{width}x{height}"
            );
        }
    }
}

#[test]
fn resizing_filters_keeps_bounds_and_skips_nodata() {
    // A checkerboard on the left, a flat on the right, and a void in the flat.
    let create_height = |at: usize| match (at % 96, at / 96) {
        (x @ ..48, y) => 100.0 + 800.0 * ((x + y) % 2) as f32,
        (64..80, 32..64) => f32::NAN,
        _ => 100.0,
    };
    let directory = TestDirectory::new();
    directory.write(
        "in.npy",
        encode_npy(&Grid {
            width: 96,
            values: (0..96 * 96).map(create_height).collect(),
        }),
    );
    for (side, void_count) in [(24, 4 * 8), (384, 64 * 128)] {
        let report = directory.run_json(&format!(
            "convert in.npy -o out.npy --resize {side} --wrap none"
        ));
        assert_eq!(report["nodata_texels"], void_count);
        let output = directory.read("out.npy");
        assert!(
            output
                .values
                .iter()
                .all(|height| height.is_nan() || (100.0..=900.0).contains(height))
        );
        let flat = output.crop(side * 5 / 8, 0, side * 3 / 8, side);
        assert!(
            flat.values
                .iter()
                .all(|height| height.is_nan() || *height == 100.0)
        );
        assert!(
            side > 96 || (output.values[5 * side + 5] - 500.0).abs() < 1.0,
            "shrinking aliases"
        );
    }
}

#[test]
fn enlarged_terraces_become_slopes_unless_ties_are_kept() {
    let smooth = generate_waves(100, 100, 1, 0.0).map(|height| height / 16.0);
    let directory = TestDirectory::new();
    directory.write("in.png", encode_png8(&smooth.u8()));
    let count_flat_texels = |flags: &str| {
        directory.run_cli(&format!("convert in.png -o out.png --resize 400 {flags}"));
        directory
            .read("out.png")
            .values
            .array_windows()
            .filter(|[left, right]| left == right)
            .count()
    };
    assert!(count_flat_texels("") * 4 < count_flat_texels("--ties keep"));
}

#[test]
fn prepared_output_has_exact_shares_and_the_same_bytes_however_it_is_run() {
    let mut map = generate_terrain(600, 500, 2).flooded(0.5).metres();
    for row in map.values.chunks_mut(600).skip(230).take(40) {
        row[280..330].fill(f32::NAN);
    }
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&map));
    write_tiles(&directory, &map);
    let job =
        "-o out.png --bands BANDS --crop 20,30,560,440 --fill-nodata interpolate --resize 701x533";
    let report = directory.run_json(&format!("reshape in.npy {job} --threads 1"));
    assert_eq!(
        [&report["filled_texels"], &report["nodata_texels"]],
        [2000, 0]
    );
    let expected = directory.bytes("out.png");
    let water_count = directory
        .read("out.png")
        .values
        .iter()
        .filter(|code| **code / 65535.0 < 0.3)
        .count();
    assert_eq!(water_count, (701.0 * 533.0 * 0.4f64).round() as usize);
    for backend in list_backends() {
        for input in ["in.npy --memory 24M", "tiles --threads 3"] {
            directory.run_cli(&format!("reshape {input} {job} --backend {backend}"));
            assert!(directory.bytes("out.png") == expected, "{input}, {backend}");
        }
    }
}

#[test]
fn void_in_a_plane_is_filled_with_the_plane_and_only_where_needed() {
    let plane = Grid {
        width: 128,
        values: Vec::from_iter((0..128 * 128).map(|at| (2 * (at % 128) + at / 128) as f32)),
    };
    let mut map = plane.clone();
    for row in map.values.chunks_mut(128).skip(41).take(37) {
        row[53..84].fill(f32::NAN);
    }
    let directory = TestDirectory::new();
    directory.write("in.npy", encode_npy(&map));
    directory.run_cli("convert in.npy -o out.npy --fill-nodata interpolate");
    for ((actual, expected), input) in directory
        .read("out.npy")
        .f32()
        .values
        .iter()
        .zip(&plane.values)
        .zip(&map.values)
    {
        assert!(
            (actual - expected).abs() <= if input.is_nan() { 4.0 } else { 0.0 },
            "{actual}, {expected}"
        );
    }
    for (arguments, filled_count) in [
        ("out.r16", 37 * 31),
        ("out.r16 --fill-nodata none", 0),
        ("out.png", 0),
        ("out.r32", 0),
    ] {
        assert_eq!(
            directory.run_json(&format!("convert in.npy -o {arguments}"))["filled_texels"],
            filled_count
        );
    }
}

#[test]
fn mask_and_georeferencing_follow_the_crop_and_the_size() {
    let map = generate_terrain(100, 80, 1).metres();
    let mask = Grid {
        width: 100,
        values: Vec::from_iter((0..8000).map(|at| if at % 100 < 50 { 0u8 } else { 255 })),
    };
    let directory = TestDirectory::new();
    directory.write("in.tif", encode_geotiff(&map, Some([1000.0, 9000.0]), None));
    directory.write("mask.png", encode_png8(&mask));
    let geometry = "--crop 30,10,60,40 --resize 120x160";
    directory.run_cli(&format!("convert in.tif -o same.tif {geometry}"));
    let report = directory.run_json(&format!(
        "reshape in.tif -o out.tif --target linear --mask mask.png {geometry}"
    ));
    assert_eq!(report["counted_texels"], 80 * 160);
    assert!(
        directory.read("out.tif").crop(0, 0, 36, 160)
            == directory.read("same.tif").crop(0, 0, 36, 160)
    );

    let read_tag = |name: &str, tag: u16| {
        let mut decoder =
            tiff::decoder::Decoder::new(std::fs::File::open(directory.path(name)).unwrap())
                .unwrap();
        decoder
            .get_tag_f64_vec(tiff::tags::Tag::from_u16_exhaustive(tag))
            .unwrap()
    };
    let step = read_tag("in.tif", 33550)[0];
    assert_eq!(read_tag("out.tif", 33550)[..2], [step / 2.0, step / 4.0]);
    assert_eq!(
        read_tag("out.tif", 33922)[3..5],
        [1000.0 + 30.0 * step, 9000.0 - 10.0 * step]
    );
}

#[test]
fn engine_gets_an_importable_size_and_its_settings() {
    let directory = TestDirectory::with_map();
    let job = "reshape in.png --bands BANDS --range -100:924";
    let engine = &directory.run_json(&format!("{job} -o out.png --engine unreal"))["engine"];
    assert_eq!(
        (
            directory.read("out.png").width,
            directory.read("out.png").height()
        ),
        (190, 127)
    );
    assert_eq!(
        [&engine["z_scale"], &engine["z_location"]],
        [200.0, 41200.0]
    );
    assert!((engine["sea_level"].as_f64().unwrap() - 207.2).abs() < 1e-9);
    assert!(
        directory
            .run_cli(&format!("{job} -o out.raw --engine unity"))
            .contains("Resolution 129")
    );
    assert_eq!(directory.bytes("out.raw").len(), 2 * 129 * 129);
}

#[test]
fn bad_geometry_and_formats_are_named() {
    let directory = TestDirectory::with_map();
    for (arguments, code, fragment) in [
        (
            "out.png --crop 150,0,51,10",
            1,
            "--crop 150,0,51,10 reaches outside the map, which is 200x150",
        ),
        ("out.png --crop 0,0,10", 2, "'0,0,10' is not a crop"),
        ("out.png --resize 0", 2, "0x0"),
        ("out.png --resize 1048577x2", 2, "1048577x2"),
        (
            "out.png --engine godot",
            2,
            "--engine godot cannot import a .png heightmap; write .exr",
        ),
        (
            "out.png --engine unreal --out-sample u8",
            2,
            "--out-sample u8",
        ),
    ] {
        directory.assert_command_fails(
            &mut directory.command(&format!("convert in.png -o {arguments}")),
            code,
            &[fragment],
        );
    }
}

#[test]
fn batch_reshapes_each_map_alone_or_names_every_bad_one() {
    let directory = TestDirectory::new();
    for index in 0..3 {
        let map = generate_terrain(60, 50, index).map(|height| height.powi(1 + index as i32));
        directory.write(&format!("maps/m_{index}_0.png"), encode_png16(&map.u16()));
    }
    let job = "reshape maps -o done --each --bands BANDS";
    let reports = directory.run_json(job);
    for index in 0..3 {
        let output = directory.read(reports[index]["output"].as_str().unwrap());
        assert_eq!(
            sorted(&output.values).partition_point(|code| code / 65535.0 < 0.3),
            1200
        );
    }
    directory.write("maps/a.png", "not a PNG");
    directory.write(
        "maps/z.npy",
        encode_npy(&Grid {
            width: 2,
            values: vec![f32::NAN; 4],
        }),
    );
    let mut command = directory.command(&format!("{job} --method rank"));
    directory.assert_command_fails(&mut command, 1, &["2 of the maps", "a.png", "z.npy"]);
}
