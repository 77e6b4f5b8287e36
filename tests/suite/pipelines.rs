//! Recipes, side outputs, and hypso as a build step.

use crate::cli::HYPSO;
use crate::common::*;
use crate::encoders::*;

#[test]
fn recipe_equals_flags_and_flags_override_it() {
    let directory = TestDirectory::with_map();
    directory.write("assets/drawn.csv", "1\n4\n1\n");
    directory.write("assets/world.toml", "\u{feff}input = '../in.png'\r\noutput = 'out.png'\nhistogram = 'drawn.csv'\nrange = [-500, 3000]\nStrength = 0.5\nin_place = false\n");
    for (extra, flags) in [
        ("", "--histogram 1,4,1 --strength 0.5"),
        ("--strength 1 --bands a=1@0m,b=1", "--bands a=1@0m,b=1"),
    ] {
        directory.run_cli(&format!("reshape --recipe assets/world.toml {extra}"));
        directory.run_cli(&format!(
            "reshape in.png -o flags.png --range -500:3000 {flags}"
        ));
        assert!(directory.bytes("assets/out.png") == directory.bytes("flags.png"));
    }
}

#[test]
fn invalid_recipe_names_its_key() {
    let directory = TestDirectory::with_map();
    for (entry, fragments) in [
        ("bnads = 'a=1'", ["bnads", "'bands'"]),
        ("ties = 'maybe'", ["ties", "maybe"]),
        ("dry-run = 'yes'", ["dry-run", "true or false"]),
        ("bands = a=1", ["line 3", "bands"]),
    ] {
        directory.write(
            "r.toml",
            format!("input = 'in.png'\noutput = 'out.png'\n{entry}\n"),
        );
        directory.assert_cli_fails(
            "reshape --recipe r.toml",
            2,
            &[&["r.toml"], &fragments[..]].concat(),
        );
    }
}

#[test]
fn band_masks_cover_each_band_and_exclude_nodata() {
    let directory = TestDirectory::new();
    let mut map = generate_terrain(300, 400, 1).f32();
    map.values[..700].fill(f32::NAN);
    directory.write("in.npy", encode_npy(&map));
    directory.run_cli("reshape in.npy -o out.png --bands BANDS --band-masks masks");
    for (name, heights) in [("water", 1e-9..0.3), ("land", 0.3..0.8), ("snow", 0.8..2.0)] {
        assert!(
            directory.read(&format!("masks/{name}.png"))
                == directory
                    .read("out.png")
                    .map(|code| if heights.contains(&(code / 65535.0)) {
                        255.0
                    } else {
                        0.0
                    }),
            "{name}"
        );
    }
    directory.assert_cli_fails(
        "reshape in.npy -o o.png --target linear --band-masks more",
        2,
        &["--band-masks"],
    );
}

#[test]
fn each_tile_has_its_own_band_masks() {
    let directory = TestDirectory::new();
    for name in ["t.0.png", "t.1.png"] {
        directory.write(
            &format!("tiles/{name}"),
            encode_png16(&generate_terrain(20, 10, 1).u16()),
        );
    }
    directory.run_cli("reshape tiles -o done --bands BANDS --band-masks masks");
    assert_eq!(
        directory
            .read("masks/snow/t.1.png")
            .values
            .iter()
            .sum::<f64>(),
        20.0 * 255.0
    );
}

#[test]
fn dry_run_writes_only_the_preview() {
    let directory = TestDirectory::with_map();
    let dry = directory.run_json(
        "reshape in.png -o new/ --bands BANDS --dry-run --preview look.png --band-masks masks --save-mapping m.json",
    );
    assert_eq!(
        Vec::from_iter(directory.snapshot().into_iter().map(|(path, _)| path)),
        [directory.path("in.png"), directory.path("look.png")]
    );
    assert_eq!(
        dry["bands"],
        directory.run_json("reshape in.png -o out.png --bands BANDS")["bands"]
    );
}

#[test]
fn preview_shows_band_shares_for_any_aspect_ratio() {
    let directory = TestDirectory::new();
    for (width, height) in [(1, 1), (1, 333), (3000, 2), (700, 700)] {
        directory.write(
            "in.png",
            encode_png16(&generate_terrain(width, height, 2).u16()),
        );
        directory.run_cli("inspect in.png --preview plain.png");
        directory.run_cli("reshape in.png --dry-run --bands BANDS --preview look.png");
        assert_eq!(directory.read("plain.png").width, 1200);
    }
    let preview = image::open(directory.path("look.png")).unwrap().into_rgb8();
    let after = Vec::from_iter(
        preview
            .enumerate_pixels()
            .filter(|(x, y, _)| (612..1072).contains(x) && (104..564).contains(y))
            .map(|(.., pixel)| pixel.0),
    );
    let blue = after
        .iter()
        .filter(|[red, _, blue]| f64::from(*blue) > 1.5 * f64::from(*red))
        .count() as f64
        / after.len() as f64;
    assert!((blue - 0.4).abs() < 0.01, "{blue} of the picture is water");
}

#[test]
fn slopes_are_reported_by_band() {
    let directory = TestDirectory::new();
    directory.write(
        "ramp.png",
        encode_png16(&Grid {
            width: 1000,
            values: (0..1000).map(|step| step * 65).collect(),
        }),
    );
    let report = directory.run_json("reshape ramp.png --dry-run --bands low=1@0.25,high=1");
    let slope = |band: usize| report["bands"][band]["slope"].as_f64().unwrap();
    assert!(
        (slope(0) - 0.5).abs() < 0.02 && (slope(1) - 1.5).abs() < 0.02,
        "{report}"
    );
}

#[test]
fn missed_tolerance_or_path_conflict_replaces_nothing() {
    let directory = TestDirectory::with_map();
    directory.write(
        "sea.png",
        encode_png16(&generate_terrain(200, 150, 3).flooded(0.6).u16()),
    );
    directory.write("drawn.csv", "1\n2\n");
    directory.write("look.png", "yesterday's preview");
    let job = "reshape sea.png -o out.png --bands BANDS";
    directory.assert_cli_fails(
        &format!("{job} --ties keep --tolerance 1 --preview look.png --band-masks masks"),
        1,
        &["water", "--tolerance", "--ties split"],
    );
    directory.assert_cli_fails(
        "reshape sea.png -o out.png --target linear --ties keep --tolerance 1",
        1,
        &["distribution"],
    );
    directory.assert_cli_fails(
        &format!("{job} --preview sea.png --in-place"),
        2,
        &["sea.png", "also an input"],
    );
    directory.assert_cli_fails(
        &format!("{job} --preview out.png"),
        2,
        &["out.png", "two outputs"],
    );
    directory.assert_cli_fails(
        "reshape sea.png -o water.png --bands BANDS --band-masks .",
        2,
        &["water.png", "two outputs"],
    );
    directory.assert_cli_fails(
        "reshape sea.png -o in.png --bands BANDS --mask in.png --in-place",
        2,
        &["in.png", "also an input"],
    );
    directory.assert_cli_fails(
        "reshape sea.png -o out.png --histogram drawn.csv --save-mapping drawn.csv",
        2,
        &["drawn.csv"],
    );
    directory.assert_cli_fails("inspect sea.png --preview sea.png", 2, &["also an input"]);
    directory.run_cli(&format!("{job} --tolerance 0.1"));
}

/// The first fenced block of a language in docs/pipelines.md.
fn read_documented_block(language: &str) -> &'static str {
    let after = include_str!("../../docs/pipelines.md")
        .split_once(&format!("```{language}\n"))
        .unwrap()
        .1;
    after.split_once("```").unwrap().0
}

#[cfg(unix)]
#[test]
fn documented_makefile_is_up_to_date_after_build() {
    let directory = TestDirectory::new();
    directory.write("Makefile", read_documented_block("make"));
    directory.write("world.toml", read_documented_block("toml"));
    directory.run_cli("generate -o noise.png --size 257");
    let make = |flags: &[&str]| {
        std::process::Command::new("make")
            .arg(format!("HYPSO={HYPSO}"))
            .args(flags)
            .current_dir(directory.path(""))
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(!make(&["-q"]) && make(&[]) && make(&["-q"]));
    assert!(
        directory.read("build/world.png").width == 257
            && directory.path("build/layers/snow.png").exists()
    );
}
