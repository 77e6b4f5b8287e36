//! ESRI ASCII grids and PGM.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hypso_fuzz::inspect_file(
        if bytes.starts_with(b"P") {
            "map.pgm"
        } else {
            "map.asc"
        },
        bytes,
    );
});
