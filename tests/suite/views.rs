//! 2-D maps in memory, which must equal their files.

use std::ops::ControlFlow;

use hypso::{Error, ReadOptions, Sample, Size, Stage, Value, View, ViewJob, ViewMut, WriteOptions};

use crate::common::*;
use crate::reference::*;

const WIDTH: usize = 310;
const HEIGHT: usize = 270;

fn get_size() -> Size {
    Size::new(WIDTH, HEIGHT).unwrap()
}

fn generate_islands() -> Grid<f64> {
    generate_terrain(WIDTH, HEIGHT, 3).flooded(0.6)
}

fn assert_view_equals_file<T: Value + PartialEq>(values: &[T], padding: T) {
    let directory = TestDirectory::new();
    let view = View::new(values, get_size()).unwrap();
    let mut job = directory.job("in.npy", "out.npy", bands());
    job.write.sample = Some(view.sample());
    hypso::write(&job.inputs[0], view, &WriteOptions::default()).unwrap();
    job.run().unwrap();
    let expected = hypso::read(directory.path("out.npy"), &ReadOptions::default()).unwrap();

    let pad = |values: &[T]| -> Vec<T> {
        values
            .chunks(WIDTH)
            .flat_map(|row| [row, &[padding; 7]].concat())
            .collect()
    };
    for backend in list_backends() {
        let mut padded = pad(values);
        let map = ViewMut::with_stride(&mut padded, get_size(), WIDTH + 7).unwrap();
        let report = ViewJob::new(bands()).backend(backend).run(map).unwrap();
        assert!((report.bands[0].achieved - 0.4).abs() < 1e-4);
        assert!(padded == pad(expected.values().unwrap()), "{backend}");
    }
}

#[test]
fn strided_view_of_every_type_equals_its_file() {
    let map = generate_islands();
    assert_view_equals_file(&map.u8().values, 9);
    assert_view_equals_file(&map.u16().values, 9);
    assert_view_equals_file(&map.metres().map(|metres| metres as i16).values, 9);
    assert_view_equals_file(&map.metres().values, 9.0);
}

#[test]
fn view_into_another_type_with_mask_and_nodata_equals_its_file() {
    let directory = TestDirectory::new();
    let mut metres = generate_islands()
        .metres()
        .map(|metres| metres as i16)
        .values;
    metres[1000..3000].fill(-9999);
    let weights = generate_terrain(WIDTH, HEIGHT, 4).u8().values;
    let input = View::new(&metres, get_size()).unwrap().nodata(-9999.0);
    let mask = View::new(&weights, get_size()).unwrap();
    let mut codes = vec![1u16; metres.len()];
    let output = ViewMut::new(&mut codes, get_size()).unwrap();
    let report = ViewJob::new(bands())
        .mask(mask.clone())
        .run_into(input.clone(), output)
        .unwrap();
    assert_eq!((report.nodata_texels, report.sample), (2000, Sample::U16));

    let mut job = directory.job("in.tif", "out.png", bands());
    job.mask = Some(directory.path("mask.png"));
    hypso::write(directory.path("in.tif"), input, &WriteOptions::default()).unwrap();
    hypso::write(directory.path("mask.png"), mask, &WriteOptions::default()).unwrap();
    job.run().unwrap();
    assert!(directory.read("out.png").values == to_f64(&codes));
}

#[test]
fn cancelled_view_job_keeps_the_values() {
    let expected = generate_islands().f32().values;
    for stage in [Stage::Read, Stage::Count, Stage::Ties, Stage::Write] {
        let mut values = expected.clone();
        let cancel = |progress: hypso::Progress| {
            if progress.stage == stage {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let map = ViewMut::new(&mut values, get_size()).unwrap();
        let result = ViewJob::new(bands()).on_progress(&cancel).run(map);
        std::assert_matches!(result, Err(Error::Cancelled));
        assert!(values == expected, "{stage}");
    }
}

#[test]
fn invalid_layout_names_the_parameter() {
    let size = Size::new(3, 2).unwrap();
    assert_error_contains(View::new(&[0u8; 7], size).map(drop), &["6 values", "7"]);
    assert_error_contains(
        View::with_stride(&[0u8; 7], size, 2).map(drop),
        &["row_stride is 2"],
    );
    assert_error_contains(
        View::with_stride(&[0u8; 7], size, 5).map(drop),
        &["8 values"],
    );
}

#[test]
fn column_major_view_equals_row_major() {
    let rows = generate_islands().u16().values;
    let columns: Vec<u16> = (0..rows.len())
        .map(|index| rows[index % HEIGHT * WIDTH + index / HEIGHT])
        .collect();
    let mut actual = vec![0u16; rows.len()];
    let input = View::column_major(&columns, get_size()).unwrap();
    let output = ViewMut::new(&mut actual, get_size()).unwrap();
    ViewJob::new(bands()).run_into(input, output).unwrap();

    let mut expected = rows;
    hypso::reshape_view(ViewMut::new(&mut expected, get_size()).unwrap(), bands()).unwrap();
    assert!(actual == expected);
}

fn reshape_in_chunks(heights: &[f32], row_count: usize) -> hypso::Result<Vec<f32>> {
    let get_chunk_size = |chunk: &[f32]| Size::new(WIDTH, chunk.len() / WIDTH);
    let map = hypso::ChunkedMap::new(get_size(), Sample::F32);
    let mut fitter = map.create_fitter(bands())?;
    while let Some(request) = fitter.next_request() {
        let mut counts = request.count::<f32>(&[])?;
        for (index, chunk) in heights.chunks(row_count * WIDTH).enumerate() {
            let view = View::new(chunk, get_chunk_size(chunk)?)?;
            counts.merge(&map.count(request, view, index * row_count)?)?;
        }
        fitter.update(counts)?;
    }
    let fit = map.finish(fitter)?;

    let mut result = Vec::new();
    for chunk in heights.chunks(row_count * WIDTH) {
        let size = get_chunk_size(chunk)?;
        let mut output = vec![0f32; chunk.len()];
        map.remap(
            &fit,
            View::new(chunk, size)?,
            ViewMut::new(&mut output, size)?,
        )?;
        result.extend(output);
    }
    Ok(result)
}

#[test]
fn chunked_map_equals_whole_map_for_any_chunking() {
    let heights = generate_terrain(WIDTH, HEIGHT, 5)
        .map(|height| height as f32)
        .values;
    let mut expected = heights.clone();
    hypso::reshape_view(ViewMut::new(&mut expected, get_size()).unwrap(), bands()).unwrap();
    for row_count in [7, 100, HEIGHT] {
        assert!(
            reshape_in_chunks(&heights, row_count).unwrap() == expected,
            "{row_count}"
        );
    }
}

#[test]
fn chunked_map_refuses_to_split_a_level() {
    let heights = generate_islands().map(|height| height as f32).values;
    let error = reshape_in_chunks(&heights, 100).unwrap_err();
    assert!(error.to_string().contains("ties=keep"), "{error}");
}
