//! PNG chunks, inflation and unfiltering.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hypso_fuzz::inspect_file("map.png", bytes);
});
