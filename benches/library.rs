//! The library's calls: `cargo bench`.

use divan::Bencher;
use divan::counter::ItemsCount;
use hypso::{Histogram, Mapping, Method, Options, Target, Value};

fn main() {
    divan::main();
}

const TARGETS: [&str; 11] = [
    "stretch",
    "smooth",
    "rank",
    "linear",
    "quadratic",
    "power:2.5",
    "normal:0.4,0.2",
    "earth",
    "drawn",
    "curve",
    "like",
];

fn create_options(name: &str) -> Options {
    let bands = |method: Method| {
        Target::parse_bands("water=40@0.3,land=50@0.8,snow=10")
            .map(|bands| Options::new(bands).method(method))
    };
    let options = match name {
        "stretch" | "smooth" | "rank" => name.parse().and_then(bands),
        "drawn" => Target::parse_histogram("1,4,0,4,1").map(Options::new),
        "curve" => Target::parse_curve("60:0.2,95:0.7").map(Options::new),
        "like" => Target::like(&Histogram::of(&generate_heights::<u16>(1 << 20))).map(Options::new),
        _ => name.parse().map(Options::new),
    };
    options.expect("the target is valid")
}

trait Height: Value {
    fn from_fraction(fraction: f64) -> Self;
}

impl Height for u16 {
    fn from_fraction(fraction: f64) -> Self {
        (fraction * 65535.0) as u16
    }
}

impl Height for f32 {
    fn from_fraction(fraction: f64) -> Self {
        fraction as f32
    }
}

impl Height for f64 {
    fn from_fraction(fraction: f64) -> Self {
        fraction
    }
}

fn generate_heights<T: Height>(length: usize) -> Vec<T> {
    let waves =
        |x: f64| 0.5 + 0.3 * (x / 997.0).sin() + 0.15 * (x / 131.0).sin() + 0.05 * (x / 7.3).sin();
    (0..length)
        .map(|x| T::from_fraction(waves(x as f64)))
        .collect()
}

/// A histogram in which every 16-bit level occurs.
fn create_full_histogram() -> Histogram {
    Histogram::of(&[generate_heights(1 << 22), Vec::from_iter(0..=u16::MAX)].concat())
}

#[divan::bench(args = TARGETS)]
fn fit_16_bit(bencher: Bencher, target: &str) {
    let histogram = create_full_histogram();
    let options = create_options(target);
    bencher.bench(|| Mapping::fit(&histogram, &options).expect("it fits"));
}

/// A mapping makes its table when it is first applied.
#[divan::bench(args = TARGETS)]
fn fit_16_bit_and_make_the_table(bencher: Bencher, target: &str) {
    let histogram = create_full_histogram();
    let options = create_options(target);
    bencher.bench(|| {
        Mapping::fit(&histogram, &options)
            .and_then(|mapping| mapping.value(0u16))
            .expect("it fits")
    });
}

fn reshape<T: Height>(bencher: Bencher, target: &str, length: usize) {
    let values = generate_heights::<T>(length);
    let options = create_options(target);
    let bencher = bencher
        .counter(ItemsCount::new(length))
        .with_inputs(|| values.clone());
    bencher.bench_local_refs(|values| hypso::reshape(values, &options).expect("it fits"));
}

#[divan::bench(types = [u16, f32, f64], args = TARGETS)]
fn reshape_1000<T: Height>(bencher: Bencher, target: &str) {
    reshape::<T>(bencher, target, 1000);
}

#[divan::bench(
    types = [u16, f32, f64],
    consts = [10_000, 100_000, 1_000_000, 16_000_000],
    args = ["stretch", "linear"],
    sample_count = 5
)]
fn reshape_many<T: Height, const LENGTH: usize>(bencher: Bencher, target: &str) {
    reshape::<T>(bencher, target, LENGTH);
}

#[divan::bench(types = [u16, f32, f64])]
fn apply_to_a_256_square_chunk<T: Height>(bencher: Bencher) {
    let mapping = hypso::reshape(
        &mut generate_heights::<T>(1 << 20),
        create_options("quadratic"),
    )
    .expect("it fits");
    bencher
        .with_inputs(|| generate_heights::<T>(256 * 256))
        .bench_local_refs(|chunk| mapping.apply(chunk).expect("it applies"));
}

#[divan::bench(args = [1000, 1_000_000], sample_count = 10)]
fn tiers(bencher: Bencher, length: usize) {
    let scores = generate_heights::<f32>(length);
    bencher.bench(|| {
        hypso::tiers(&scores, &[60.0, 30.0, 9.0, 1.0], 1).expect("the scores are finite")
    });
}
