// Looks every key up in a table. The CPU twin is src/backend/cpu/remap.rs.
//
// A workgroup covers a tile, whose keys are close, so that their table entries stay in the cache.

override OUTPUT: u32;
// Whether texels are copied as they are.
override IS_COPY: bool;

// As in src/mapping/segments.rs. `intercept` and `slope` are 64-bit, low word first.
struct Segment {
    first: u32,
    last: u32,
    intercept: vec2<u32>,
    slope: vec2<u32>,
}

const CELL_SHIFT = 5u;

// For integers, the output texel of each key; for floats, the index of `segments`.
@group(0) @binding(3) var<storage, read> table: array<u32>;
@group(0) @binding(4) var<storage, read> segments: array<Segment>;

// The high word of a 64-bit product.
fn multiply_high(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let crossed = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (crossed >> 16u);
}

fn evaluate_segments(key: u32) -> u32 {
    let root = table[key >> 16u];
    let cell = (root >> CELL_SHIFT) + ((key & 0xffffu) >> (root % (1u << CELL_SHIFT)));
    var low = table[cell];
    var high = table[cell + 1u];
    while low < high {
        let middle = (low + high) / 2u;
        if key <= segments[middle].last {
            high = middle;
        } else {
            low = middle + 1u;
        }
    }
    let intercept = segments[low].intercept;
    let slope = segments[low].slope;
    let carry = u32(key * slope.x > ~intercept.x);
    return intercept.y + key * slope.y + multiply_high(key, slope.x) + carry;
}

fn remap_texel(texel: u32) -> u32 {
    if IS_COPY {
        return texel;
    }
    let key = convert_to_key(INPUT, texel);
    if INPUT == F32 {
        return convert_to_texel(OUTPUT, evaluate_segments(key));
    }
    let lane_count = get_lanes_per_word(OUTPUT);
    let bit_count = get_bit_count(OUTPUT);
    return extractBits(table[key / lane_count], key % lane_count * bit_count, bit_count);
}

// For an input and an output of one size. It is unrolled by hand, as in count.wgsl.
fn remap_word(word: u32) -> u32 {
    if INPUT == F32 {
        return remap_texel(word);
    }
    if INPUT == U8 {
        let low = remap_texel(word & 0xffu) | (remap_texel((word >> 8u) & 0xffu) << 8u);
        let high = remap_texel((word >> 16u) & 0xffu) | (remap_texel(word >> 24u) << 8u);
        return low | (high << 16u);
    }
    return remap_texel(word & 0xffffu) | (remap_texel(word >> 16u) << 16u);
}

fn remap_quad(quad: vec4<u32>) -> vec4<u32> {
    return vec4(remap_word(quad.x), remap_word(quad.y), remap_word(quad.z), remap_word(quad.w));
}

fn insert_texel(quad: vec4<u32>, lane: u32, texel: u32) -> vec4<u32> {
    let bit_count = get_bit_count(OUTPUT);
    let lane_count = get_lanes_per_word(OUTPUT);
    let inserted = insertBits(quad, vec4(texel), lane % lane_count * bit_count, bit_count);
    return select(quad, inserted, vec4(0u, 1u, 2u, 3u) == vec4(lane / lane_count));
}

fn locate_output_texel(quad_index: u32, lane: u32) -> vec2<u32> {
    let index = quad_index * get_lanes_per_quad(OUTPUT) + lane;
    return locate_texel(params.output_offset, params.output_pitch, index);
}

// One output quad from an input of any type and alignment.
fn gather_quad(index: u32) -> vec4<u32> {
    let input_lane_count = get_lanes_per_quad(INPUT);
    var quad = load_output(index);
    for (var lane = 0u; lane < get_lanes_per_quad(OUTPUT); lane++) {
        let position = locate_output_texel(index, lane);
        if is_inside(position) {
            let source = params.input_offset + position.y * params.input_pitch + position.x;
            let source_quad = load_input(source / input_lane_count);
            let texel = extract_texel(INPUT, source_quad, source % input_lane_count);
            quad = insert_texel(quad, lane, remap_texel(texel));
        }
    }
    return quad;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn remap(@builtin(workgroup_id) tile: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let origin = locate_thread(tile, thread);
    let lane_count = get_lanes_per_quad(OUTPUT);
    for (var y = origin.y; y < origin.z; y += get_row_step()) {
        let location = locate_quad(OUTPUT, params.output_offset, params.output_pitch, origin.x, y);
        let x = location.index * lane_count - (params.output_offset + y * params.output_pitch);
        let source = params.input_offset + y * params.input_pitch + x;
        let is_aligned = lane_count == get_lanes_per_quad(INPUT) && source % lane_count == 0u;
        if location.is_whole && is_aligned {
            store_output(location.index, remap_quad(load_input(source / lane_count)));
        } else if location.exists {
            store_output(location.index, gather_quad(location.index));
        }
    }
}

fn remap_partial_quad(index: u32) -> vec4<u32> {
    var quad = load_output(index);
    for (var lane = 0u; lane < get_lanes_per_quad(OUTPUT); lane++) {
        if is_inside(locate_output_texel(index, lane)) {
            quad = insert_texel(quad, lane, remap_texel(extract_texel(OUTPUT, quad, lane)));
        }
    }
    return quad;
}

// A buffer cannot be bound both for reading and for writing, so this reads `output`.
@compute @workgroup_size(WORKGROUP_SIZE)
fn remap_in_place(
    @builtin(workgroup_id) tile: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let origin = locate_thread(tile, thread);
    for (var y = origin.y; y < origin.z; y += get_row_step()) {
        let location = locate_quad(OUTPUT, params.output_offset, params.output_pitch, origin.x, y);
        if location.is_whole {
            store_output(location.index, remap_quad(load_output(location.index)));
        } else if location.exists {
            store_output(location.index, remap_partial_quad(location.index));
        }
    }
}
