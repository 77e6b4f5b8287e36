// As wide_access.wgsl, for the last rows of a buffer that ends inside a quad.

@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;

fn load_input(index: u32) -> vec4<u32> {
    let words = min(4u * index + vec4(0u, 1u, 2u, 3u), vec4(arrayLength(&input) - 1u));
    return vec4(input[words.x], input[words.y], input[words.z], input[words.w]);
}

fn load_output(index: u32) -> vec4<u32> {
    let words = min(4u * index + vec4(0u, 1u, 2u, 3u), vec4(arrayLength(&output) - 1u));
    return vec4(output[words.x], output[words.y], output[words.z], output[words.w]);
}

fn store_output(index: u32, quad: vec4<u32>) {
    for (var word = 0u; word < min(4u, arrayLength(&output) - 4u * index); word++) {
        output[4u * index + word] = quad[word];
    }
}
