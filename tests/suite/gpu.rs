//! Buffers and textures on the caller's device.

use std::sync::OnceLock;

use hypso::wgpu::util::DeviceExt;
use hypso::wgpu::{self, BufferUsages, TextureFormat, TextureUsages};
use hypso::{Fitter, Gpu, GpuMap, Histogram, Mapping, Sample, Size, Target, Texel, Ties};
use hypso::{View, ViewJob, ViewMut};

use crate::common::*;

const PADDING_BYTE: u8 = 0xa5;
const COPY_USAGE: TextureUsages = TextureUsages::COPY_SRC.union(TextureUsages::COPY_DST);

fn open_with_limits(required_limits: wgpu::Limits) -> Gpu {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let required_features = adapter.features() & wgpu::Features::TEXTURE_FORMAT_16BIT_NORM;
    let descriptor = wgpu::DeviceDescriptor {
        required_limits,
        required_features,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpu::new(&device, &queue)
}

/// Devices with wgpu's default limits, and with its lowest and bindings that hold few rows.
fn list_limited_gpus() -> &'static [Gpu] {
    static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();
    GPUS.get_or_init(|| {
        let lowest = wgpu::Limits {
            max_storage_buffer_binding_size: 2 << 20,
            ..wgpu::Limits::downlevel_defaults()
        };
        get_gpu().map_or(Vec::new(), |_| {
            [wgpu::Limits::default(), lowest]
                .map(open_with_limits)
                .into()
        })
    })
}

fn create_buffer(gpu: &Gpu, contents: &[u8]) -> wgpu::Buffer {
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
    gpu.device()
        .create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
}

fn read_buffer(gpu: &Gpu, buffer: &wgpu::Buffer) -> Vec<u8> {
    let (sender, receiver) = std::sync::mpsc::channel();
    wgpu::util::DownloadBuffer::read_buffer(
        gpu.device(),
        gpu.queue(),
        &buffer.slice(..),
        move |bytes| sender.send(bytes.unwrap().to_vec()).unwrap(),
    );
    gpu.device()
        .poll(wgpu::PollType::wait_indefinitely())
        .unwrap();
    receiver.recv().unwrap()
}

fn create_texture(
    gpu: &Gpu,
    size: Size,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::Texture {
    gpu.device().create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d {
            width: size.width() as u32,
            height: size.height() as u32,
            depth_or_array_layers: 1,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    /// The offset and the padding of each row, in texels.
    Buffer(usize, usize),
    Texture,
}

const LAYOUTS: [Layout; 4] = [
    Layout::Buffer(0, 0),
    Layout::Buffer(3, 1),
    Layout::Buffer(321, 64),
    Layout::Texture,
];

/// A map on the device, and a function that asserts its texels and any padding around them.
type MapFixture<'a, T> = (GpuMap, Box<dyn Fn(&[T]) + 'a>);

fn pad_rows<T: Texel>(values: &[T], width: usize, offset: usize, padding: usize) -> Vec<u8> {
    let rows = Vec::from_iter(values.chunks(width).map(bytemuck::cast_slice::<T, u8>));
    let mut bytes = [
        vec![PADDING_BYTE; offset * size_of::<T>()],
        rows.join(&vec![PADDING_BYTE; padding * size_of::<T>()][..]),
    ]
    .concat();
    bytes.resize(bytes.len().next_multiple_of(4), PADDING_BYTE);
    bytes
}

fn create_map<'a, T: Texel>(
    gpu: &'a Gpu,
    values: &[T],
    size: Size,
    layout: Layout,
) -> MapFixture<'a, T> {
    let width = size.width();
    if let Layout::Buffer(offset, padding) = layout {
        let buffer = create_buffer(gpu, &pad_rows(values, width, offset, padding));
        let [offset_bytes, row_pitch] =
            [offset, width + padding].map(|count| (count * size_of::<T>()) as u64);
        let map = GpuMap::from_buffer_layout::<T>(&buffer, size, offset_bytes, row_pitch).unwrap();
        let check = move |expected: &[T]| {
            assert!(
                read_buffer(gpu, &buffer) == pad_rows(expected, width, offset, padding),
                "{size} {layout:?}"
            )
        };
        return (map, Box::new(check));
    }
    let has_unorm = gpu
        .device()
        .features()
        .contains(wgpu::Features::TEXTURE_FORMAT_16BIT_NORM);
    let format = match View::new(values, size).unwrap().sample() {
        Sample::U8 => TextureFormat::R8Unorm,
        Sample::U16 if has_unorm && width > 100 => TextureFormat::R16Unorm,
        Sample::U16 => TextureFormat::R16Uint,
        Sample::I16 => TextureFormat::R16Sint,
        _ => TextureFormat::R32Float,
    };
    let texture = create_texture(gpu, size, format, COPY_USAGE);
    let row_bytes = width * size_of::<T>();
    let describe = |pitch: usize| wgpu::TexelCopyBufferLayout {
        bytes_per_row: Some(pitch as u32),
        ..Default::default()
    };
    gpu.queue().write_texture(
        texture.as_image_copy(),
        bytemuck::cast_slice(values),
        describe(row_bytes),
        texture.size(),
    );
    let map = GpuMap::from_texture(&texture).unwrap();
    let check = move |expected: &[T]| {
        let pitch = row_bytes.next_multiple_of(256);
        let usage = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = gpu.device().create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: (pitch * size.height()) as u64,
            usage,
            mapped_at_creation: false,
        });
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo {
                buffer: &buffer,
                layout: describe(pitch),
            },
            texture.size(),
        );
        gpu.queue().submit([encoder.finish()]);
        let actual = Vec::from_iter(
            read_buffer(gpu, &buffer)
                .chunks(pitch)
                .flat_map(|row| row[..row_bytes].to_vec()),
        );
        assert!(
            actual == bytemuck::cast_slice::<T, u8>(expected),
            "{size} {format:?}"
        );
    };
    (map, Box::new(check))
}

fn reshape_on_cpu<I: Texel, O: Texel>(
    values: &[I],
    size: Size,
    options: &hypso::Options,
) -> Vec<O> {
    let mut output = vec![O::zeroed(); values.len()];
    let job = ViewJob::new(options.clone()).nodata(hypso::NoData::None);
    job.run_into(
        View::new(values, size).unwrap(),
        ViewMut::new(&mut output, size).unwrap(),
    )
    .unwrap();
    output
}

fn assert_layouts_match_cpu<I: Texel, O: Texel>(gpu: &Gpu, map: &Grid<I>, options: hypso::Options) {
    let size = Size::new(map.width, map.height()).unwrap();
    let (converted, in_place) = (
        reshape_on_cpu::<I, O>(&map.values, size, &options),
        reshape_on_cpu::<I, I>(&map.values, size, &options),
    );
    for (index, layout) in LAYOUTS.into_iter().enumerate() {
        let (source, check_source) = create_map(gpu, &map.values, size, layout);
        let other_layout = LAYOUTS[(index + map.width) % LAYOUTS.len()];
        let (destination, check_destination) =
            create_map(gpu, &vec![O::zeroed(); converted.len()], size, other_layout);
        gpu.reshape_map(&source, &destination, &options).unwrap();
        check_destination(&converted);
        check_source(&map.values);
        gpu.reshape_map(&source, &source, &options).unwrap();
        check_source(&in_place);
    }
}

#[test]
fn every_layout_and_type_matches_cpu_under_any_limits() {
    for gpu in list_limited_gpus() {
        for (width, height) in [(1, 1), (3, 50), (258, 3), (512, 40), (701, 803)] {
            let map = generate_waves(width, height, 1, 0.3);
            let mut metres = map.metres();
            for value in metres.values.iter_mut().skip(3).step_by(17) {
                *value = f32::NAN;
            }
            assert_layouts_match_cpu::<f32, u16>(gpu, &metres, bands_with_ties_kept());
            assert_layouts_match_cpu::<u16, u16>(gpu, &map.u16(), bands_with_ties_kept());
            if height < 100 {
                let ranked = hypso::Options::new(Target::quadratic()).ties(Ties::Keep);
                assert_layouts_match_cpu::<f32, f32>(gpu, &metres, ranked.clone());
                assert_layouts_match_cpu::<u8, f32>(gpu, &map.u8(), ranked.clone());
                assert_layouts_match_cpu::<i16, u8>(
                    gpu,
                    &map.metres().map(|metres| metres as i16),
                    ranked.range(hypso::Span::new(0.0, 900.0).unwrap()),
                );
            }
        }
    }
}

#[test]
fn flat_sea_is_split_as_on_the_cpu() {
    let Some(gpu) = get_gpu() else { return };
    let map = generate_terrain(131, 90, 2).flooded(0.74).u16();
    assert_layouts_match_cpu::<u16, f32>(gpu, &map, bands());

    // This buffer cannot be copied to, and its last value is not part of the run.
    let mut expected = map.values.clone();
    let buffer = create_buffer(gpu, bytemuck::cast_slice(&expected));
    let texel_count = expected.len() - 1;
    gpu.reshape::<u16>(&buffer, texel_count, bands()).unwrap();
    hypso::reshape(&mut expected[..texel_count], bands()).unwrap();
    assert!(read_buffer(gpu, &buffer) == bytemuck::cast_slice::<u16, u8>(&expected));
}

fn assert_run_matches_cpu<T: Texel>(gpu: &Gpu, values: &[T]) {
    let texel_count = values.len() - 1;
    let buffer = create_buffer(gpu, bytemuck::cast_slice(values));
    let histogram = gpu.count::<T>(&buffer, texel_count).unwrap();
    assert!(histogram == Histogram::of(&values[..texel_count]));
    let mapping = Mapping::fit(&histogram, Target::quadratic()).unwrap();
    let mut expected = values.to_vec();
    mapping.apply(&mut expected[..texel_count]).unwrap();
    gpu.remap::<T>(&buffer, texel_count, &mapping).unwrap();
    assert!(
        read_buffer(gpu, &buffer)[..size_of_val(values)]
            == *bytemuck::cast_slice::<T, u8>(&expected)
    );
}

#[test]
fn run_of_any_length_matches_cpu() {
    let Some(gpu) = list_limited_gpus().first() else {
        return;
    };
    for (width, height) in [(2, 1), (19, 2), (300, 200)] {
        let map = generate_terrain(width, height, 1);
        assert_run_matches_cpu(gpu, &map.metres().values);
        assert_run_matches_cpu(gpu, &map.u8().values);
        assert_run_matches_cpu(gpu, &map.flooded(0.4).u16().values);
    }
}

#[test]
fn recorded_count_arrives_later_and_reports_the_achieved_shares() {
    let Some(gpu) = get_gpu() else { return };
    let map = generate_terrain(200, 100, 3).flooded(0.74).f32();
    let size = Size::new(200, 100).unwrap();
    let (source, check) = create_map(gpu, &map.values, size, Layout::Texture);
    let mut fitter = Fitter::new(Sample::F32, bands());
    while let Some(request) = fitter.next_request() {
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        let mut pending = gpu.record_count(&mut encoder, &source, request).unwrap();
        assert!(pending.try_take().unwrap().is_none());
        gpu.queue().submit([encoder.finish()]);
        gpu.device()
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
        fitter.update(pollster::block_on(pending).unwrap()).unwrap();
    }
    assert_eq!(fitter.achieved_shares(), [0.74005, 0.15995, 0.1]);
    assert_eq!(fitter.largest_tie_share(), Some(0.74005));

    let mut uploaded = gpu
        .upload_mapping(
            &Mapping::fit(&Histogram::of(&[0f32, 1.0]), bands()).unwrap(),
            Sample::F32,
            Sample::F32,
        )
        .unwrap();
    gpu.update_mapping(&mut uploaded, &fitter.finish().unwrap())
        .unwrap();
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    gpu.record_remap(&mut encoder, &source, &source, &uploaded)
        .unwrap();
    drop(uploaded);
    gpu.queue().submit([encoder.finish()]);
    check(&reshape_on_cpu::<f32, f32>(
        &map.values,
        size,
        &bands_with_ties_kept(),
    ));
}

#[test]
fn repeated_reshape_creates_nothing_and_takes_one_round_trip() {
    let Some(shared) = get_gpu() else { return };
    for layout in [Layout::Buffer(0, 0), Layout::Texture] {
        let gpu = Gpu::new(shared.device(), shared.queue());
        let codes = generate_terrain(256, 256, 4).u16().values;
        let (map, _) = create_map(&gpu, &codes, Size::new(256, 256).unwrap(), layout);
        let [_, before, after] = [(); 3].map(|()| {
            gpu.reshape_map(&map, &map, bands()).unwrap();
            gpu.statistics()
        });
        assert_eq!(
            (after.buffer_count, after.pipeline_count),
            (before.buffer_count, 2)
        );
        assert_eq!(
            (
                after.readback_count - before.readback_count,
                after.submission_count - before.submission_count
            ),
            (1, 2)
        );
        assert_eq!(
            (
                after.uploaded_bytes - before.uploaded_bytes,
                after.downloaded_bytes - before.downloaded_bytes
            ),
            (2 << 16, (4 << 16) + 256)
        );
    }
}

#[test]
fn invalid_map_is_an_error() {
    let Some(gpu) = get_gpu() else { return };
    let size = Size::new(4, 8).unwrap();
    let buffer = create_buffer(gpu, &[0; 64]);
    assert_error_contains(gpu.count::<u16>(&buffer, 33), &["64 bytes"]);
    assert_error_contains(
        gpu.reshape::<u16>(&buffer, 0, Target::linear()),
        &["no heights"],
    );
    assert_error_contains(
        GpuMap::from_buffer_layout::<u16>(&buffer, size, 0, 6),
        &["row_pitch is 6"],
    );
    assert_error_contains(
        GpuMap::from_buffer_layout::<u16>(&buffer, size, 1, 8),
        &["offset is 1"],
    );
    assert_error_contains(
        GpuMap::from_buffer_layout::<u16>(&buffer, size, 0, u64::MAX - 1),
        &["64 bytes"],
    );
    assert_error_contains(
        GpuMap::from_texture(&create_texture(
            gpu,
            size,
            TextureFormat::Rgba8Unorm,
            COPY_USAGE,
        )),
        &["Rgba8Unorm"],
    );

    let map = GpuMap::from_buffer::<u16>(&buffer, size).unwrap();
    let reshape_into = |destination: GpuMap| gpu.reshape_map(&map, &destination, bands());
    let from_texture = |size, usage| {
        GpuMap::from_texture(&create_texture(gpu, size, TextureFormat::R16Uint, usage)).unwrap()
    };
    assert_error_contains(
        reshape_into(from_texture(size, TextureUsages::TEXTURE_BINDING)),
        &["COPY_DST"],
    );
    assert_error_contains(
        reshape_into(from_texture(Size::new(8, 4).unwrap(), COPY_USAGE)),
        &["8x4", "4x8"],
    );
    assert_error_contains(
        reshape_into(GpuMap::from_buffer::<u8>(&buffer, size).unwrap()),
        &["one buffer"],
    );

    let fitter = Fitter::new(Sample::U16, bands());
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    let mut pending = gpu
        .record_count(&mut encoder, &map, fitter.next_request().unwrap())
        .unwrap();
    drop(encoder);
    assert_error_contains(pending.try_take(), &["GPU"]);
    buffer.destroy();
    assert_error_contains(gpu.count::<u16>(&buffer, 32), &["GPU"]);
    assert_error_contains(
        Gpu::open(Some("no such card")),
        &["no such card", "--adapter"],
    );
}

#[test]
fn adapter_is_matched_by_name_and_api() {
    let Some(adapter) = get_gpu().map(Gpu::adapter) else {
        return;
    };
    let pattern = format!("{} {}", adapter.api.to_uppercase(), &adapter.name[..4]);
    assert_eq!(
        Gpu::open(Some(&pattern)).unwrap().adapter().label(),
        adapter.label()
    );
    assert!(Gpu::open(Some(&format!("{} noapi", adapter.name))).is_err());
}

#[test]
fn bench_matches_cpu_and_bounds_reads_and_atomics() {
    let Some(_) = get_gpu() else { return };
    let bench = hypso::bench::run(&["512".parse().unwrap()], None, 0, &|_| {
        std::ops::ControlFlow::Continue(())
    })
    .unwrap();
    for case in &bench.cases {
        let gpu = case.gpu.unwrap();
        let (max_reads, max_atomics) = match case.kind {
            "flat" => (1.0, 0.001),
            "terraced" => (8.0, 0.01),
            _ => (8.0, 0.7),
        };
        assert!(
            gpu.same_as_cpu
                && (1.0..=max_reads).contains(&gpu.reads_per_texel)
                && gpu.atomics_per_texel < max_atomics,
            "{case:?}"
        );
    }
    let directory = TestDirectory::new();
    bench.write_plot(directory.path("plot.png")).unwrap();
    assert!(directory.read("plot.png").width > 1000);
}
