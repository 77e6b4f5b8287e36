//! OpenEXR windows, channels and blocks.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hypso_fuzz::inspect_file("map.exr", bytes);
});
