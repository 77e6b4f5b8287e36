// Keys and tile traversal, which both kernels share. Everything is integer: WGSL may fuse, reorder
// or flush floats, so float code could not match the CPU's bytes.

// Sample types, numbered as `Sample` is.
const U8 = 0u;
const I16 = 2u;
const F32 = 3u;
const SIGN_BIT = 0x80000000u;

override INPUT: u32;
override WORKGROUP_SIZE: u32;
// A workgroup covers a tile of this many quads (16-byte loads) by this many rows.
override TILE_QUADS: u32;
override TILE_ROWS: u32;

// Offsets and pitches are in texels, from the start of a binding.
struct Params {
    width: u32,
    height: u32,
    input_offset: u32,
    input_pitch: u32,
    output_offset: u32,
    output_pitch: u32,
    // The index of the first row's weight.
    first_row: u32,
    // Bins before this one were counted in an earlier pass.
    first_uncounted_bin: u32,
    bin_count: u32,
}

@group(0) @binding(0) var<uniform> params: Params;

fn get_bit_count(sample: u32) -> u32 {
    return select(select(16u, 8u, sample == U8), 32u, sample == F32);
}

fn get_lanes_per_word(sample: u32) -> u32 {
    return 32u / get_bit_count(sample);
}

fn get_lanes_per_quad(sample: u32) -> u32 {
    return 128u / get_bit_count(sample);
}

fn extract_texel(sample: u32, quad: vec4<u32>, lane: u32) -> u32 {
    let bit_count = get_bit_count(sample);
    let word = quad[lane / get_lanes_per_word(sample)];
    return extractBits(word, lane % get_lanes_per_word(sample) * bit_count, bit_count);
}

// As `Keyed::key` in src/sample/value.rs.
fn convert_to_key(sample: u32, texel: u32) -> u32 {
    if sample == F32 {
        return select(SIGN_BIT - (texel - SIGN_BIT), texel | SIGN_BIT, texel < SIGN_BIT);
    }
    return texel ^ select(0u, 0x8000u, sample == I16);
}

fn convert_to_texel(sample: u32, key: u32) -> u32 {
    if sample == F32 {
        return select(SIGN_BIT | (SIGN_BIT - key), key - SIGN_BIT, key >= SIGN_BIT);
    }
    return key ^ select(0u, 0x8000u, sample == I16);
}

struct QuadLocation {
    index: u32,
    exists: bool,
    // Whether all of its lanes are texels of the row.
    is_whole: bool,
}

// Rows need not be aligned. A quad belongs to the first row that has a texel in it, so that
// exactly one thread loads and stores it.
fn locate_quad(sample: u32, offset: u32, pitch: u32, column: u32, y: u32) -> QuadLocation {
    let lane_count = get_lanes_per_quad(sample);
    let start = offset + y * pitch;
    let end = start + params.width;
    let previous_end = select(end - pitch + lane_count - 1u, 0u, y == 0u);
    let index = max(start, previous_end) / lane_count + column;
    let first = index * lane_count;
    let is_whole = start <= first && first + lane_count <= end;
    return QuadLocation(index, first < end, is_whole);
}

// The column and row of the texel at `index`, which `is_inside` tests.
fn locate_texel(offset: u32, pitch: u32, index: u32) -> vec2<u32> {
    return vec2((index - offset) % pitch, (index - offset) / pitch);
}

fn is_inside(position: vec2<u32>) -> bool {
    return position.x < params.width && position.y < params.height;
}

// A thread's column in quads, its first row, and the end of its rows.
fn locate_thread(tile: vec3<u32>, thread: u32) -> vec3<u32> {
    let top = tile.y * TILE_ROWS;
    let column = tile.x * TILE_QUADS + thread % TILE_QUADS;
    return vec3(column, top + thread / TILE_QUADS, min(top + TILE_ROWS, params.height));
}

fn get_row_step() -> u32 {
    return WORKGROUP_SIZE / TILE_QUADS;
}
