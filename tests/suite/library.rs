//! Slices, images, histograms and discrete outcomes.

use hypso::image::{ImageBuffer, Luma};
use hypso::{Error, Histogram, Mapping, Options, Span, Target, Ties, Value};

use crate::common::*;
use crate::encoders::*;
use crate::reference::*;

fn reshape_slice<T: Value + Into<f64>>(values: &[T], options: Options) -> Vec<f64> {
    let mut values = values.to_vec();
    hypso::reshape(&mut values, options).unwrap();
    to_f64(&values)
}

#[test]
fn slices_of_every_type_and_length_match_reference() {
    for side in [30, 800] {
        let map = generate_terrain(side, side, 1);
        assert_stretched(
            &map.values,
            &reshape_slice(&map.values, bands_with_ties_kept()),
            None,
            1e-12,
        );
        assert_stretched(
            &to_f64(&map.f32().values),
            &reshape_slice(&map.f32().values, bands_with_ties_kept()),
            None,
            1e-6,
        );
        assert_stretched(
            &to_f64(&map.u16().values),
            &to_fractions(&reshape_slice(&map.u16().values, bands_with_ties_kept())),
            None,
            ONE_CODE,
        );
        let out: Vec<f64> = reshape_slice(&map.u8().values, bands_with_ties_kept())
            .iter()
            .map(|code| code / 255.0)
            .collect();
        assert_stretched(&to_f64(&map.u8().values), &out, None, 1.001 / 255.0);
        let signed = map.metres().map(|metres| metres as i16).values;
        let out: Vec<f64> = reshape_slice(
            &signed,
            bands_with_ties_kept().range(Span::new(0.0, 1000.0).unwrap()),
        )
        .iter()
        .map(|metres| metres / 1000.0)
        .collect();
        assert_stretched(&to_f64(&signed), &out, None, 1.001e-3);
    }
}

#[test]
fn long_f64_slice_gives_accurate_ranks_and_small_mapping() {
    let map = generate_terrain(700, 700, 1).values;
    let mut ranks = map.clone();
    let mut again = map.clone();
    let mapping = hypso::reshape(&mut ranks, Target::linear()).unwrap();
    assert!(max_difference(&ranks, &mid_ranks(&map)) < 1e-4);
    assert_order_kept(&map, &ranks);
    mapping.apply(&mut again).unwrap();
    assert!(again == ranks);
    assert!(mapping.to_json().len() < 2 * map.len());

    let doubled = [&map[..], &map[..50_000]].concat();
    assert_order_kept(
        &doubled,
        &reshape_slice(&doubled, Options::new(Target::linear()).ties(Ties::Split)),
    );
}

#[test]
fn nodata_is_not_counted_and_error_keeps_values() {
    let mut values = [f64::NAN, 0.2, f64::INFINITY, 0.4, 3.1e38];
    hypso::reshape(&mut values, Target::linear()).unwrap();
    assert_eq!(
        values.map(|value| if value.is_nan() { -1.0 } else { value }),
        [-1.0, 0.25, -1.0, 0.75, -1.0]
    );
    std::assert_matches!(
        hypso::reshape::<f32>(&mut [], Target::linear()),
        Err(Error::NoHeights)
    );
    let mut values = [1.0f32, 20.0];
    assert!(hypso::reshape(&mut values, Target::parse_bands("a=1@50m,b=1").unwrap()).is_err());
    assert_eq!(values, [1.0, 20.0]);
}

#[test]
fn slice_ties_are_split_by_seed() {
    for len in [600, 300_000] {
        let dice = Vec::from_iter((0..len).map(|index| (index % 6) as f32));
        let roll = |seed| reshape_slice(&dice, bands().range(Span::UNIT).seed(seed));
        assert_eq!(
            [count_below(&roll(1), 0.3), count_below(&roll(1), 0.8)],
            [compute_cut(len, 40), compute_cut(len, 90)]
        );
        assert_order_kept(&to_f64(&dice), &roll(1));
        assert!(roll(1) == roll(1) && roll(1) != roll(2));
        assert!(
            count_below(&roll(1)[..len / 2], 0.3).abs_diff(len / 5) < len / 50,
            "the split follows the order of the slice"
        );
    }
}

#[test]
fn image_result_equals_file_result() {
    let directory = TestDirectory::new();
    let map = generate_terrain(300, 260, 2).flooded(0.6).u16();
    directory.write("in.png", encode_png16(&map));
    let mut image = ImageBuffer::<Luma<u16>, _>::from_raw(300, 260, map.values).unwrap();
    hypso::reshape_image(&mut image, bands()).unwrap();
    assert_eq!(
        to_f64(&image.into_raw()),
        directory.reshape("in.png", "out.png", bands()).values
    );
}

#[test]
fn merged_shards_equal_whole_histogram() {
    let map = generate_terrain(200, 200, 3);
    let codes = map.u16().values;
    let metres = map.metres().values;
    let mut histogram = Histogram::of(&codes[..777]);
    histogram
        .merge(
            &serde_json::from_str(&serde_json::to_string(&Histogram::of(&codes[777..])).unwrap())
                .unwrap(),
        )
        .unwrap();
    let mut stepwise = codes.clone();
    Mapping::fit(&histogram, bands())
        .unwrap()
        .apply(&mut stepwise)
        .unwrap();
    assert_eq!(
        to_f64(&stepwise),
        reshape_slice(&codes, bands_with_ties_kept())
    );

    let mut floats = Histogram::of(&metres[..777]);
    floats.merge(&Histogram::of(&metres[777..])).unwrap();
    assert_eq!(
        (&floats, floats.texels()),
        (&Histogram::of(&metres), 40_000)
    );
    let mapping = Mapping::fit(&floats, Options::new(Target::linear()).range(Span::UNIT)).unwrap();
    let mut ranks = metres.clone();
    mapping.apply(&mut ranks).unwrap();
    assert!(max_difference(&to_f64(&ranks), &mid_ranks(&to_f64(&metres))) < 2e-4);
    assert!(
        metres
            .iter()
            .zip(&ranks)
            .all(|(before, after)| mapping.value(*before).unwrap() == *after)
    );
    assert_error_contains(histogram.merge(&floats), &["f32", "u16"]);
}

#[test]
fn counts_are_64_bit_and_validated_on_deserialization() {
    let parse = |bins: &str| {
        serde_json::from_str::<Histogram>(&format!("{{\"sample\":\"u8\",\"bins\":{bins}}}"))
    };
    let huge = parse("[[1,1,4000000000000],[2,2,5000000000000],[3,3,1000000000000]]").unwrap();
    let mapping = Mapping::fit(&huge, bands().ties(Ties::Keep)).unwrap();
    assert_eq!(
        [1u8, 2, 3].map(|code| mapping.value(code).unwrap()),
        [0, 77, 255]
    );
    assert!(
        ["[[2,2,1],[1,1,1]]", "[[300,300,1]]", "[[1,2,1]]"]
            .iter()
            .all(|bins| parse(bins).is_err())
    );
}

#[test]
fn tiers_and_rolls_have_exact_counts_and_keep_order() {
    let scores = Vec::from_iter((0..1000).map(|index| (hash_to_unit(index, 1) * 7.0).floor()));
    let tiers = hypso::tiers(&scores, &[60.0, 0.0, 39.0, 1.0], 5).unwrap();
    assert_eq!(
        [0, 1, 2, 3].map(|tier| tiers.iter().filter(|other| **other == tier).count()),
        [600, 0, 390, 10]
    );
    assert_order_kept(
        &scores,
        &Vec::from_iter(tiers.iter().map(|tier| *tier as f64)),
    );
    let rolls = hypso::rolls(&scores, -1..=2, &Target::quadratic(), 5).unwrap();
    assert_eq!(
        [-1, 0, 1, 2].map(|roll| rolls.iter().filter(|other| **other == roll).count()),
        [438, 312, 188, 62]
    );
    assert_error_contains(hypso::tiers(&[1.0, f32::NAN], &[1.0], 0), &["scores[1]"]);
}

fn create_flat_floats() -> Vec<f32> {
    let create_value = |index: usize| {
        if index % 100 < 74 {
            0.0
        } else {
            0.01 + hash_to_unit(index, 1) as f32 / 2.0
        }
    };
    (0..100_000).map(create_value).collect()
}

#[test]
fn float_histogram_gives_a_flat_its_mid_rank() {
    let mapping = Mapping::fit(&Histogram::of(&create_flat_floats()), Target::linear()).unwrap();
    assert_eq!(mapping.value(0f32).unwrap(), 0.37);
}

#[test]
fn unversioned_histogram_deserializes() {
    let histogram = Histogram::of(&create_flat_floats());
    let mut json = serde_json::to_value(&histogram).unwrap();
    json.as_object_mut()
        .unwrap()
        .retain(|key, _| key == "sample" || key == "bins");
    let migrated: Histogram = serde_json::from_value(json.clone()).unwrap();
    assert_eq!(migrated.texels(), 100_000);
    let mapping = Mapping::fit(&migrated, Target::linear()).unwrap();
    assert_eq!(mapping.value(0f32).unwrap(), 0.37);

    json["version"] = 99.into();
    assert!(
        serde_json::from_value::<Histogram>(json)
            .unwrap_err()
            .to_string()
            .contains("99")
    );
}

#[test]
fn fitter_over_serialized_shards_equals_reshape() {
    fn round_trip<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
    }
    let mut metres = generate_terrain(500, 400, 5).flooded(0.3).metres().values;
    let mut fitter = hypso::Fitter::new(hypso::Sample::F32, bands());
    while let Some(request) = fitter.next_request().map(round_trip) {
        let mut counts = request.count::<f32>(&[]).unwrap();
        for shard in metres.chunks(70_001) {
            counts
                .merge(&round_trip(&request.count(shard).unwrap()))
                .unwrap();
        }
        fitter.update(counts).unwrap();
    }
    let expected = hypso::reshape(&mut metres, bands_with_ties_kept()).unwrap();
    assert_eq!(fitter.finish().unwrap(), expected);
}

#[test]
fn mapping_exposes_knots_cuts_and_lookup_table() {
    let codes = generate_terrain(100, 100, 6).u16().values;
    let mapping = Mapping::fit(&Histogram::of(&codes), bands()).unwrap();
    let knots = mapping.knots();
    assert_eq!(
        Vec::from_iter(knots.iter().map(|knot| knot[1])),
        [0.0, 0.3, 0.8, 1.0]
    );
    assert_eq!(
        mapping.cuts(),
        [
            ("water", Some(knots[1][0])),
            ("land", Some(knots[2][0])),
            ("snow", None)
        ]
    );
    let mut expected = Vec::from_iter(0..=u16::MAX);
    mapping.apply(&mut expected).unwrap();
    assert!(mapping.lookup_table::<u16>(65_536).unwrap() == expected);
}

#[test]
fn file_error_keeps_its_source() {
    let error = hypso::reshape_file("absent.png", "out.png", bands()).unwrap_err();
    let causes = std::iter::successors(Some::<&dyn std::error::Error>(&error), |cause| {
        cause.source()
    });
    let io_error = causes
        .last()
        .unwrap()
        .downcast_ref::<std::io::Error>()
        .unwrap();
    assert_eq!(io_error.kind(), std::io::ErrorKind::NotFound);
}
