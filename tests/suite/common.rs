//! Test maps, temporary directories, and readers that share no code with hypso's.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hypso::{Backend, Gpu, Job, Options, Plan, ReadOptions, Report, Target, Ties};
use proptest::prelude::ProptestConfig;

pub const BANDS: &str = "water=40@0.3,land=50@0.8,snow=10";

pub fn bands() -> Options {
    Options::new(Target::parse_bands(BANDS).unwrap())
}

pub fn bands_with_ties_kept() -> Options {
    bands().ties(Ties::Keep)
}

pub fn seeded_config(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(
        std::env::var("HYPSO_SEED").map_or(1, |seed| seed.parse().unwrap()),
    );
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 64,
        ..ProptestConfig::default()
    }
}

/// `None` where there is no adapter, unless `HYPSO_REQUIRE_GPU` is set.
pub fn get_gpu() -> Option<&'static Gpu> {
    static GPU: OnceLock<Option<Gpu>> = OnceLock::new();
    let open = || {
        Gpu::open(None)
            .inspect_err(|error| {
                assert!(std::env::var_os("HYPSO_REQUIRE_GPU").is_none(), "{error}")
            })
            .ok()
    };
    GPU.get_or_init(open).as_ref()
}

pub fn list_backends() -> Vec<Backend> {
    [Backend::Cpu]
        .into_iter()
        .chain(get_gpu().map(|_| Backend::Gpu))
        .collect()
}

/// A number from 0 to 1 that depends only on `index` and `seed`.
pub fn hash_to_unit(index: usize, seed: u64) -> f64 {
    let mixed = (index as u64 ^ seed << 40)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 11) as f64 / (1u64 << 53) as f64
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grid<T> {
    pub width: usize,
    pub values: Vec<T>,
}

/// Summed waves with `noise_amplitude` of noise, from 0 to 1.
pub fn generate_waves(width: usize, height: usize, seed: u64, noise_amplitude: f64) -> Grid<f64> {
    let side = width.max(height) as f64;
    let waves: Vec<[f64; 4]> = (0..7)
        .map(|i| {
            [
                hash_to_unit(i, seed) * 6.3,
                hash_to_unit(i + 9, seed) * 6.3,
                5.0 * 1.5f64.powi(i as i32) / side,
                0.6f64.powi(i as i32),
            ]
        })
        .map(|[turn, phase, pitch, size]| [pitch * turn.cos(), pitch * turn.sin(), phase, size])
        .collect();
    let at = |index: usize| {
        waves
            .iter()
            .map(|[dx, dy, phase, size]| {
                size * ((index % width) as f64 * dx + (index / width) as f64 * dy + phase).sin()
            })
            .sum::<f64>()
            + noise_amplitude * hash_to_unit(index, seed)
    };
    let values: Vec<f64> = (0..width * height).map(at).collect();
    let (low, high) = values
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), value| {
            (low.min(*value), high.max(*value))
        });
    Grid {
        width,
        values: values
            .iter()
            .map(|value| (value - low) / (high - low).max(1e-9))
            .collect(),
    }
}

pub fn generate_terrain(width: usize, height: usize, seed: u64) -> Grid<f64> {
    generate_waves(width, height, seed, 0.05)
}

impl<T: Copy> Grid<T> {
    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn map<U>(&self, change: impl Fn(T) -> U) -> Grid<U> {
        Grid {
            width: self.width,
            values: self.values.iter().copied().map(change).collect(),
        }
    }

    pub fn crop(&self, x: usize, y: usize, width: usize, height: usize) -> Self {
        Self {
            width,
            values: self
                .values
                .chunks(self.width)
                .skip(y)
                .take(height)
                .flat_map(|row| row[x..x + width].to_vec())
                .collect(),
        }
    }
}

impl Grid<f64> {
    pub fn u16(&self) -> Grid<u16> {
        self.map(|height| (height * 65535.0).round() as u16)
    }

    pub fn u8(&self) -> Grid<u8> {
        self.map(|height| (height * 255.0).round() as u8)
    }

    pub fn f32(&self) -> Grid<f32> {
        self.map(|height| height as f32)
    }

    pub fn metres(&self) -> Grid<f32> {
        self.map(|height| (height * 3400.0 - 420.0) as f32)
    }

    /// With its lowest `share` made one flat sea at 0.
    pub fn flooded(&self, share: f64) -> Self {
        let shore =
            crate::reference::sorted(&self.values)[(share * self.values.len() as f64) as usize];
        self.map(|height| (height - shore).max(0.0) / (1.0 - shore))
    }
}

/// The stored values of a PNG, TIFF, OpenEXR or float NumPy file.
pub fn read(path: &Path) -> Grid<f64> {
    let file = || BufReader::new(File::open(path).unwrap());
    match path.extension().unwrap().to_str().unwrap() {
        "png" => {
            let mut decoder = png::Decoder::new(file());
            decoder.ignore_checksums(false);
            let mut reader = decoder.read_info().unwrap();
            let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
            let frame = reader.next_frame(&mut bytes).unwrap();
            reader.finish().unwrap();
            let code = |bytes: &[u8]| {
                bytes
                    .iter()
                    .fold(0.0, |code, byte| 256.0 * code + f64::from(*byte))
            };
            Grid {
                width: frame.width as usize,
                values: bytes
                    .chunks(frame.bit_depth as usize / 8)
                    .map(code)
                    .collect(),
            }
        }
        "tif" => {
            use tiff::decoder::DecodingResult::{F32, I16, U8, U16};
            let mut tiff = tiff::decoder::Decoder::new(file()).unwrap();
            let values = match tiff.read_image().unwrap() {
                U8(values) => values.into_iter().map(f64::from).collect(),
                U16(values) => values.into_iter().map(f64::from).collect(),
                I16(values) => values.into_iter().map(f64::from).collect(),
                F32(values) => values.into_iter().map(f64::from).collect(),
                _ => panic!("hypso writes no other type"),
            };
            Grid {
                width: tiff.dimensions().unwrap().0 as usize,
                values,
            }
        }
        "exr" => {
            let layer = exr::prelude::read_first_flat_layer_from_file(path)
                .unwrap()
                .layer_data;
            Grid {
                width: layer.size.0,
                values: layer.channel_data.list[0]
                    .sample_data
                    .values_as_f32()
                    .map(f64::from)
                    .collect(),
            }
        }
        _ => {
            let array = npyz::NpyFile::new(file()).unwrap();
            Grid {
                width: array.shape()[1] as usize,
                values: array
                    .into_vec::<f32>()
                    .unwrap()
                    .into_iter()
                    .map(f64::from)
                    .collect(),
            }
        }
    }
}

/// A temporary directory.
pub struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> Grid<f64> {
        read(&self.path(name))
    }

    pub fn job(&self, input: &str, output: &str, plan: impl Into<Plan>) -> Job {
        Job::new([self.path(input)], self.path(output), plan)
    }

    pub fn reshape(&self, input: &str, output: &str, plan: impl Into<Plan>) -> Grid<f64> {
        self.job(input, output, plan).run().unwrap();
        self.read(output)
    }

    /// Runs a job on one thread, on three and on the GPU, which must all write the same bytes.
    pub fn run_on_all_backends(
        &self,
        input: &str,
        output: &str,
        plan: impl Into<Plan>,
    ) -> (Grid<f64>, Report) {
        let mut job = self.job(input, output, plan);
        job.resources.threads = 1;
        let report = job.run().unwrap();
        let first = self.bytes(output);
        for backend in list_backends() {
            (job.resources.backend, job.resources.threads) = (backend, 3);
            assert_eq!(job.run().unwrap().backend, backend.to_string());
            assert!(self.bytes(output) == first, "{backend} wrote other bytes");
        }
        (self.read(output), report)
    }

    /// Every file and directory inside, with its contents.
    pub fn snapshot(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut directories = vec![self.path("")];
        let mut found = Vec::new();
        while let Some(directory) = directories.pop() {
            for path in directory
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                directories.extend(path.is_dir().then(|| path.clone()));
                found.push((path.clone(), fs::read(path).unwrap_or_default()));
            }
        }
        found.sort();
        found
    }

    /// Asserts the heights of a file, with NaN for no-data. They are `expected` over `largest`.
    #[track_caller]
    pub fn assert_reads(
        &self,
        name: &str,
        configure: impl FnOnce(&mut ReadOptions),
        expected: &Grid<f64>,
        largest: f64,
    ) {
        let mut job = identity_job(self, name);
        configure(&mut job.read);
        job.read.spikes = Some(hypso::Spikes::Keep);
        job.run().unwrap();
        let to_comparable = |height: f64| (!height.is_nan()).then_some(height as f32);
        let actual = self.read("copy.npy").map(to_comparable);
        assert!(
            actual == expected.map(|value| to_comparable(value / largest)),
            "{name} was read as {:?}",
            &actual.values[..actual.values.len().min(8)]
        );
    }

    /// Asserts that a job fails with all of `fragments` in its message, and changes nothing.
    #[track_caller]
    pub fn assert_job_fails(&self, job: &Job, fragments: &[&str]) {
        let before = self.snapshot();
        assert_error_contains(job.run(), fragments);
        assert!(
            self.snapshot() == before,
            "a failed job changed or left files"
        );
    }
}

#[track_caller]
pub fn assert_reads(
    name: &str,
    bytes: &[u8],
    configure: impl FnOnce(&mut ReadOptions),
    expected: &Grid<f64>,
    largest: f64,
) {
    let directory = TestDirectory::new();
    directory.write(name, bytes);
    directory.assert_reads(name, configure, expected, largest);
}

#[track_caller]
pub fn assert_file_is_rejected(name: &str, bytes: &[u8], fragments: &[&str]) {
    let directory = TestDirectory::new();
    directory.write(name, bytes);
    directory.assert_job_fails(
        &identity_job(&directory, name),
        &[&[name], fragments].concat(),
    );
}

pub fn create_row(values: &[f64]) -> Grid<f64> {
    Grid {
        width: values.len(),
        values: values.to_vec(),
    }
}

/// A job whose output is its input's heights, as floats.
pub fn identity_job(directory: &TestDirectory, name: &str) -> Job {
    directory.job(
        name,
        "copy.npy",
        Options::new(Target::linear())
            .strength(0.0)
            .ties(Ties::Keep),
    )
}

/// Parameters in `fragments` are spelled as the command line's flags.
#[track_caller]
pub fn assert_error_contains<T: std::fmt::Debug>(result: hypso::Result<T>, fragments: &[&str]) {
    let message = result.unwrap_err().render(|name, value| {
        let flag = format!("--{}", name.replace('_', "-"));
        value.map_or(flag.clone(), |value| format!("{flag} {value}"))
    });
    assert!(
        fragments.iter().all(|fragment| message.contains(fragment)),
        "{fragments:?} are not all in: {message}"
    );
}
