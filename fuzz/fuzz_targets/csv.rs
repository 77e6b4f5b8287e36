//! CSV histograms and curves.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = hypso_fuzz::write_file("target.csv", bytes);
    drop(hypso::Target::histogram_csv(&path));
    drop(hypso::Target::curve_csv(&path));
});
