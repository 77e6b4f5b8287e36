// Loads and stores of 16 bytes.

@group(0) @binding(1) var<storage, read> input: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4<u32>>;

fn load_input(index: u32) -> vec4<u32> {
    return input[index];
}

fn load_output(index: u32) -> vec4<u32> {
    return output[index];
}

fn store_output(index: u32, quad: vec4<u32>) {
    output[index] = quad;
}
