//! Reshapes a map that lives on your own wgpu device. Only the counts cross the bus.

use hypso::wgpu::{self, util::DeviceExt};
use hypso::{Gpu, Target};

const SIDE: usize = 1025;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // In a game, these and the buffer already exist.
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let waves = |texel: usize| {
        ((texel % SIDE) as f32 / 70.0).sin() * ((texel / SIDE) as f32 / 45.0).cos() * 800.0
    };
    let heights = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: Some("heights"),
        contents: bytemuck::cast_slice(&Vec::from_iter((0..SIDE * SIDE).map(waves))),
        usage: wgpu::BufferUsages::STORAGE,
    });

    // Keep this: it holds the pipelines.
    let gpu = Gpu::new(&device, &queue);
    let mapping = gpu.reshape::<f32>(
        &heights,
        SIDE * SIDE,
        Target::parse_bands("sea=70@0m,land=30")?,
    )?;

    println!(
        "On {}, the old sea level is now at {:.0} m.",
        gpu.adapter().name,
        mapping.value(0f32)?
    );
    Ok(())
}
