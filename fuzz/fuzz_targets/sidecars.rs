//! An .aux.xml, a world file and a .prj, separated by zero bytes.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.split(|byte| *byte == 0);
    for name in ["map.pgm.aux.xml", "map.wld", "map.prj"] {
        hypso_fuzz::write_file(name, parts.next().unwrap_or_default());
    }
    hypso_fuzz::inspect_file("map.pgm", b"P2 2 1 255 7 9");
});
