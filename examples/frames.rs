//! Reshapes a texture in every frame as its share of water changes, without waiting for the device.
//! The last frame is saved as `frame.png`.

use hypso::wgpu::{self, TextureUsages, util::DeviceExt};
use hypso::{Band, Fitter, Gpu, GpuMap, Sample, Size, Target, View, WriteOptions};
use noise::{Fbm, NoiseFn, Perlin};

const SIDE: u32 = 512;
const FRAME_COUNT: u32 = 60;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn create_texture(gpu: &Gpu, codes: &[u16]) -> wgpu::Texture {
    let descriptor = wgpu::TextureDescriptor {
        label: Some("heights"),
        size: wgpu::Extent3d {
            width: SIDE,
            height: SIDE,
            depth_or_array_layers: 1,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::R16Uint,
        usage: TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
        view_formats: &[],
        texture_binding_view_dimension: None,
    };
    gpu.device().create_texture_with_data(
        gpu.queue(),
        &descriptor,
        Default::default(),
        bytemuck::cast_slice(codes),
    )
}

fn create_target(frame: u32) -> hypso::Result<Target> {
    let water = f64::from(10 + frame);
    Target::bands([
        Band::new("water", water, 0.3),
        Band::last("land", 100.0 - water),
    ])
}

fn save_texture(gpu: &Gpu, texture: &wgpu::Texture, path: &str) -> Result<()> {
    let buffer = gpu.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(2 * SIDE * SIDE),
        usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let layout = wgpu::TexelCopyBufferLayout {
        bytes_per_row: Some(2 * SIDE),
        ..Default::default()
    };
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(
        texture.as_image_copy(),
        wgpu::TexelCopyBufferInfo {
            buffer: &buffer,
            layout,
        },
        texture.size(),
    );
    encoder.map_buffer_on_submit(&buffer, wgpu::MapMode::Read, .., drop);
    gpu.queue().submit([encoder.finish()]);
    gpu.device().poll(wgpu::PollType::wait_indefinitely())?;
    let bytes = buffer.get_mapped_range(..)?;
    let view = View::new::<u16>(
        bytemuck::cast_slice(&bytes),
        Size::new(SIDE as usize, SIDE as usize)?,
    )?;
    Ok(hypso::write(path, view, &WriteOptions::default())?)
}

fn main() -> Result<()> {
    // In a game, use `Gpu::new` with the renderer's device, and its own textures.
    let gpu = Gpu::open(None)?;
    let noise = Fbm::<Perlin>::new(7);
    let to_code = |index: u32| {
        (32768.0
            + 20000.0
                * noise
                    .get([index % SIDE, index / SIDE].map(|position| f64::from(position) / 150.0)))
            as u16
    };
    let codes = Vec::from_iter((0..SIDE * SIDE).map(to_code));
    let displayed = create_texture(&gpu, &codes);
    let source = GpuMap::from_texture(&create_texture(&gpu, &codes))?;
    let destination = GpuMap::from_texture(&displayed)?;

    let mut fitter = Fitter::new(Sample::U16, create_target(0)?);
    let mut pending_counts = None;
    let mut uploaded = None;
    let mut frame = 0;
    while frame < FRAME_COUNT {
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        // The source is counted once. Its counts arrive in some later frame.
        if let Some(request) = fitter.next_request() {
            match &mut pending_counts {
                None => pending_counts = Some(gpu.record_count(&mut encoder, &source, request)?),
                Some(pending) => {
                    if let Some(counts) = pending.try_take()? {
                        fitter.update(counts)?;
                    }
                }
            }
        }
        fitter.refit(create_target(frame)?);
        if let Some(mapping) = fitter.mapping() {
            match &mut uploaded {
                None => uploaded = Some(gpu.upload_mapping(&mapping, Sample::U16, Sample::U16)?),
                Some(uploaded) => gpu.update_mapping(uploaded, &mapping)?,
            }
            frame += 1;
        }
        if let Some(uploaded) = &uploaded {
            gpu.record_remap(&mut encoder, &source, &destination, uploaded)?;
        }
        // The frame's render passes, which sample `displayed`, go here.
        gpu.queue().submit([encoder.finish()]);
    }

    save_texture(&gpu, &displayed, "frame.png")?;
    println!(
        "frame.png is {:.1}% water.",
        100.0 * fitter.achieved_shares()[0]
    );
    Ok(())
}
