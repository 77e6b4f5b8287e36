// Counts keys into bins. The CPU twin is src/backend/cpu/count.rs.
//
// Adjacent texels of terrain are equal or nearly so, which is the worst case for global atomics.
// Each thread therefore merges runs and adds them to workgroup memory, which is flushed once.

// The words of workgroup memory.
override SLOT_COUNT: u32;
// Whether this is a later pass over floats.
override IS_REFINEMENT: bool;
override HAS_WEIGHTS: bool;
// Whether a count may pass 32 bits.
override HAS_CARRY: bool;
// Whether to count global atomics and loads, for benchmarks.
override IS_INSTRUMENTED: bool;

const ROOT_COUNT = 0x10000u;
const ROOT_MASK = 0xffffu;
const GOLDEN_RATIO = 0x9e3779b1u;
// As in src/histogram/bin_tree.rs.
const CHILD_SHIFT = 5u;

struct Counters {
    global_atomic_count: atomic<u32>,
    load_count: atomic<u32>,
    // Each bin's low word, and then each bin's high word.
    @align(256) words: array<atomic<u32>>,
}

@group(0) @binding(3) var<storage, read_write> counters: Counters;
@group(0) @binding(4) var<storage, read> nodes: array<u32>;
@group(0) @binding(5) var<storage, read> row_weights: array<u32>;

var<workgroup> slots: array<atomic<u32>, SLOT_COUNT>;

// The root bin of slot 0, in the first pass.
var<private> window_start: u32;
// A bit for each window in which this thread found a texel that missed the current one.
var<private> missed_windows: u32;
// In the first pass a root bin, and in a refinement a key.
var<private> run_value: u32;
var<private> run_weight: u32;

fn add_global(bin: u32, count: u32) {
    if HAS_CARRY {
        if atomicAdd(&counters.words[bin], count) > ~count {
            atomicAdd(&counters.words[params.bin_count + bin], 1u);
        }
    } else {
        atomicAdd(&counters.words[bin], count);
    }
    if IS_INSTRUMENTED {
        atomicAdd(&counters.global_atomic_count, 1u);
    }
}

// A refinement can have a million bins, so slots are a cache of pairs: a bin plus one, and its
// count. Flats stay in it, and what misses is too scattered to contend.
fn add_to_leaf(key: u32, count: u32) {
    var index = key >> 16u;
    var remaining_bits = key << 16u;
    for (var node = nodes[index]; node != 0u; node = nodes[index]) {
        let bit_count = node % (1u << CHILD_SHIFT);
        index = (node >> CHILD_SHIFT) + (remaining_bits >> (32u - bit_count));
        remaining_bits <<= bit_count;
    }
    if index < params.first_uncounted_bin || count == 0u {
        return;
    }
    let bin = index - params.first_uncounted_bin;
    let slot = 2u * (((bin * GOLDEN_RATIO) >> 16u) % (SLOT_COUNT / 2u));
    let claim = atomicCompareExchangeWeak(&slots[slot], 0u, bin + 1u);
    if claim.exchanged || claim.old_value == bin + 1u {
        atomicAdd(&slots[slot + 1u], count);
    } else {
        add_global(bin, count);
    }
}

fn end_run() {
    let slot = (run_value - window_start) & ROOT_MASK;
    if IS_REFINEMENT {
        add_to_leaf(run_value, run_weight);
    } else if slot < SLOT_COUNT {
        atomicAdd(&slots[slot], run_weight);
    } else {
        missed_windows |= 1u << (slot / SLOT_COUNT);
    }
    run_weight = 0u;
}

fn convert_to_run_value(texel: u32) -> u32 {
    return convert_to_key(INPUT, texel) >> select(0u, 16u, INPUT == F32 && !IS_REFINEMENT);
}

fn add_texel(texel: u32, weight: u32) {
    let value = convert_to_run_value(texel);
    if value != run_value {
        end_run();
        run_value = value;
    }
    run_weight += weight;
}

// This is unrolled by hand, since wgpu's bound on each loop can stop a driver from doing so.
fn add_word(word: u32, weight: u32) {
    if INPUT == F32 {
        add_texel(word, weight);
    } else if INPUT == U8 {
        add_texel(word & 0xffu, weight);
        add_texel((word >> 8u) & 0xffu, weight);
        add_texel((word >> 16u) & 0xffu, weight);
        add_texel(word >> 24u, weight);
    } else {
        add_texel(word & 0xffffu, weight);
        add_texel(word >> 16u, weight);
    }
}

fn get_weight(y: u32) -> u32 {
    if HAS_WEIGHTS {
        return row_weights[params.first_row + y];
    }
    return 1u;
}

fn add_partial_quad(index: u32, quad: vec4<u32>) {
    let lane_count = get_lanes_per_quad(INPUT);
    for (var lane = 0u; lane < lane_count; lane++) {
        let texel_index = index * lane_count + lane;
        let position = locate_texel(params.input_offset, params.input_pitch, texel_index);
        if is_inside(position) {
            add_texel(extract_texel(INPUT, quad, lane), get_weight(position.y));
        }
    }
}

fn count_tile(tile: vec3<u32>, thread: u32) {
    let origin = locate_thread(tile, thread);
    run_value = window_start;
    for (var y = origin.y; y < origin.z; y += get_row_step()) {
        let location = locate_quad(INPUT, params.input_offset, params.input_pitch, origin.x, y);
        if location.is_whole {
            let quad = load_input(location.index);
            let weight = get_weight(y);
            add_word(quad.x, weight);
            add_word(quad.y, weight);
            add_word(quad.z, weight);
            add_word(quad.w, weight);
        } else if location.exists {
            add_partial_quad(location.index, load_input(location.index));
        }
        if IS_INSTRUMENTED && location.exists {
            atomicAdd(&counters.load_count, 1u);
        }
    }
    end_run();
    workgroupBarrier();
}

// The start of the window that is centred on the tile's middle texel.
fn choose_first_window(tile: vec3<u32>) -> u32 {
    let lane_count = get_lanes_per_quad(INPUT);
    let middle = (2u * tile.xy + 1u) * vec2(TILE_QUADS * lane_count, TILE_ROWS) / 2u;
    let position = min(middle, vec2(params.width, params.height) - 1u);
    let index = params.input_offset + position.y * params.input_pitch + position.x;
    let texel = extract_texel(INPUT, load_input(index / lane_count), index % lane_count);
    let half = SLOT_COUNT / 2u;
    return clamp(convert_to_run_value(texel), half, ROOT_COUNT - half) - half;
}

// 65,536 bins do not fit workgroup memory. A tile of terrain has few, so it is counted in a window
// around its own heights, and read again only for each other window that it has texels in.
fn count_roots(tile: vec3<u32>, thread: u32) {
    let first_start = select(choose_first_window(tile), 0u, INPUT == U8);
    var pending_windows = 1u;
    while pending_windows != 0u {
        let window = firstTrailingBit(pending_windows);
        pending_windows &= pending_windows - 1u;
        window_start = (first_start + window * SLOT_COUNT) & ROOT_MASK;
        count_tile(tile, thread);
        for (var slot = thread; slot < SLOT_COUNT; slot += WORKGROUP_SIZE) {
            let count = atomicLoad(&slots[slot]);
            if count != 0u {
                atomicStore(&slots[slot], 0u);
                // The last window may wrap around into the first.
                if window * SLOT_COUNT + slot < ROOT_COUNT {
                    add_global((window_start + slot) & ROOT_MASK, count);
                }
            }
        }
        workgroupBarrier();
        if window == 0u {
            // The slots are empty here, so one can combine the threads' misses.
            if missed_windows != 0u {
                atomicOr(&slots[0], missed_windows);
            }
            pending_windows = workgroupUniformLoad(&slots[0]);
            atomicStore(&slots[0], 0u);
            workgroupBarrier();
        }
    }
}

fn count_leaves(tile: vec3<u32>, thread: u32) {
    count_tile(tile, thread);
    for (var slot = 2u * thread; slot < SLOT_COUNT; slot += 2u * WORKGROUP_SIZE) {
        let count = atomicLoad(&slots[slot + 1u]);
        if count != 0u {
            add_global(atomicLoad(&slots[slot]) - 1u, count);
        }
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn count(@builtin(workgroup_id) tile: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    for (var slot = thread; slot < SLOT_COUNT; slot += WORKGROUP_SIZE) {
        atomicStore(&slots[slot], 0u);
    }
    workgroupBarrier();
    if IS_REFINEMENT {
        count_leaves(tile, thread);
    } else {
        count_roots(tile, thread);
    }
}
