//! Targets, recipes, saved mappings and serialised histograms.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let targets = [
        text.parse(),
        hypso::Target::parse_bands(&text),
        hypso::Target::parse_curve(&text),
        hypso::Target::parse_histogram(&text),
    ];
    for target in targets.into_iter().flatten() {
        drop(hypso::reshape(&mut [3.0, -7.5, 3.0, 900.0], target));
    }
    if let Ok(mapping) = hypso::Mapping::from_json(&text) {
        drop(mapping.apply(&mut [0.5f32, 900.0]));
    }
    if let Ok(histogram) = serde_json::from_str(&text) {
        drop(hypso::Mapping::fit(&histogram, hypso::Target::linear()));
    }
    drop(serde_json::from_str::<hypso::Recipe>(&text));
});
