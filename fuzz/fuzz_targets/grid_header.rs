//! ESRI and ENVI headers, and Unreal's sidecar.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (header, map) = if bytes.starts_with(b"{") {
        ("map.json", "map.raw")
    } else {
        ("map.hdr", "map.bil")
    };
    hypso_fuzz::write_file(header, bytes);
    hypso_fuzz::inspect_file(map, &[1, 2, 3, 4, 5, 6, 7, 8]);
});
