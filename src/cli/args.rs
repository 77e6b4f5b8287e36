//! Command-line arguments.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use hypso::{
    Backend, ByteCount, Channel, Compression, Crop, Encoding, Endian, Engine, FillNoData, Format,
    Method, NoData, Sample, Size, Spikes, Ties, TypedSpan, Weights, Window, Wrap,
};

const ABOUT: &str = "\
Gives a heightmap the distribution you ask for, exactly.

Examples:
  hypso generate -o noise.png --size 4097 --seed 7
  hypso reshape noise.png -o world.png --bands water=40@0.3,land=50@0.8,snow=10
  hypso inspect world.png";

const RESHAPE_ABOUT: &str = "\
Give a map, or a set of tiles, a distribution

Examples:
  hypso reshape noise.png -o world.png --bands water=40@0.3,land=50@0.8,snow=10
  hypso reshape noise.png --target earth --dry-run --preview look.png
  hypso reshape coast.tif -o lowland.tif --target power:3 --only 0m:
  hypso reshape dem.tif -o level.png --bands water=30@0.2,land=70 --engine unreal
  hypso reshape tiles/ -o done/ --like alps.tif --memory 4G
  hypso reshape --recipe world.toml

A height is a fraction of the range (0.3) or, with m, a value in it (120m).";

#[derive(Parser)]
#[command(name = "hypso", version, about = ABOUT, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Give a map, or a set of tiles, a distribution
    #[command(before_help = RESHAPE_ABOUT, help_template = "{before-help}{usage-heading} {usage}\n\n{all-args}")]
    Reshape(Box<ReshapeArgs>),
    /// Convert, crop, fill or resize a map, and keep its heights
    Convert(Box<ConvertArgs>),
    /// Reshape a map live, in the browser
    #[cfg(feature = "editor")]
    Edit(Box<EditArgs>),
    /// Show what a map holds
    Inspect(InspectArgs),
    /// Generate 16-bit noise terrain
    Generate(GenerateArgs),
    /// Time the GPU against the CPU, stage by stage
    Bench(BenchArgs),
    /// List the GPUs found, and the one that auto would take
    Devices(DisplayArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ReshapeArgs {
    /// A map, or the tiles of one as files or a directory
    #[arg(value_name = "IN")]
    pub input: Vec<PathBuf>,
    /// The output: .png, .tif, .exr, .npy, .r16, .r32 or .raw; a directory for tiles
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Take input, output and any long flag from a TOML file; flags override it
    #[arg(long, value_name = "FILE.toml")]
    pub recipe: Option<PathBuf>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub fit: FitArgs,
    #[command(flatten)]
    pub terrain: TerrainArgs,
    #[command(flatten)]
    pub reading: InputArgs,
    #[command(flatten)]
    pub writing: OutputArgs,
    #[command(flatten)]
    pub fit_outputs: FitOutputArgs,
    #[command(flatten)]
    pub execution: ExecutionArgs,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[cfg(feature = "editor")]
#[derive(Args)]
#[command(
    after_help = "The flags of reshape are the starting state. Without IN it is generated terrain."
)]
pub struct EditArgs {
    /// Only print the URL, and start no browser
    #[arg(long)]
    pub no_open: bool,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    #[command(flatten)]
    pub state: ReshapeArgs,
}

#[derive(Args)]
pub struct ConvertArgs {
    /// A map, or the tiles of one as files or a directory
    #[arg(value_name = "IN", required = true)]
    pub input: Vec<PathBuf>,
    /// The output: .png, .tif, .exr, .npy, .r16, .r32 or .raw; a directory keeps tiles apart
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// split turns terraces into slopes; auto (the default) does so only to resize; keep never
    #[arg(long)]
    pub ties: Option<Ties>,
    /// The span that output heights are laid over, such as -500:3000
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    pub range: Option<TypedSpan>,
    #[command(flatten)]
    pub terrain: TerrainArgs,
    #[command(flatten)]
    pub reading: InputArgs,
    #[command(flatten)]
    pub writing: OutputArgs,
    #[command(flatten)]
    pub execution: ExecutionArgs,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Terrain (applied before counting)")]
pub struct TerrainArgs {
    /// Keep this rectangle, in texels from the top left corner
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pub crop: Option<Crop>,
    /// auto (for an engine or unsigned raw output), interpolate or none
    #[arg(long, value_name = "MODE")]
    pub fill_nodata: Option<FillNoData>,
    /// Resample to this size; one number gives a square
    #[arg(long, value_name = "W[xH]")]
    pub resize: Option<Size>,
    /// Take a size and print the import settings for unreal, unity or godot
    #[arg(long)]
    pub engine: Option<Engine>,
    /// The axes whose opposite edges are neighbours: auto (the default), none, x, y or xy
    #[arg(long, value_name = "AXES")]
    pub wrap: Option<Wrap>,
}

#[derive(Args)]
#[group(id = "targets", multiple = false)]
#[command(next_help_heading = "Target (give one)")]
pub struct TargetArgs {
    /// Shares of named bands, such as water=40@0.3,land=50@0.8,snow=10
    #[arg(long, value_name = "NAME=SHARE@TOP,...")]
    pub bands: Option<String>,
    /// linear, quadratic, power:K, normal:MEAN,SD, earth, moon or mars
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// Weights of equal height steps, or a CSV file of them
    #[arg(long, value_name = "W,W,...|FILE", allow_hyphen_values = true)]
    pub histogram: Option<String>,
    /// Handles of a smooth curve, or a CSV file of them
    #[arg(
        long,
        value_name = "PERCENT:HEIGHT,...|FILE",
        allow_hyphen_values = true
    )]
    pub curve: Option<String>,
    /// Another map's distribution
    #[arg(long, value_name = "FILE")]
    pub like: Option<PathBuf>,
    /// A mapping saved with --save-mapping; nothing is fitted again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "range", "source_range", "only"])]
    pub mapping: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Fitting")]
pub struct FitArgs {
    /// How bands are met: stretch (the default), smooth or rank
    #[arg(long)]
    pub method: Option<Method>,
    /// Equal heights: auto (the default), keep or split
    #[arg(long)]
    pub ties: Option<Ties>,
    /// The span that output heights are laid over, such as -500:3000
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    pub range: Option<TypedSpan>,
    /// The input heights that stretch and smooth take as lowest and highest
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    pub source_range: Option<TypedSpan>,
    /// Blend from the unchanged map (0) to the reshaped one (1, the default)
    #[arg(long, value_name = "0..1", allow_negative_numbers = true)]
    pub strength: Option<f64>,
    /// Reshape only the heights between these; either may be blank, as in 0m:
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    pub only: Option<Window>,
    /// What shares are of: auto (the default), texel, or area on a globe
    #[arg(long)]
    pub weights: Option<Weights>,
    /// Seeds the ground that a split flat becomes [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Blend by another map's weights; white is reshaped and black is kept
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
    /// As --nodata, for the map of --mask
    #[arg(long, value_name = "VALUE|none", allow_hyphen_values = true)]
    pub mask_nodata: Option<NoData>,
    /// As --nodata, for the map of --like
    #[arg(long, value_name = "VALUE|none", allow_hyphen_values = true)]
    pub like_nodata: Option<NoData>,
    /// Fail, writing nothing, if a share misses by more than this many points
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    pub tolerance: Option<f64>,
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// The no-data value, or none
    #[arg(long, value_name = "VALUE|none", allow_hyphen_values = true)]
    pub nodata: Option<NoData>,
    /// Heights far from all others: clamp, nodata or keep
    #[arg(long, value_name = "POLICY")]
    pub spikes: Option<Spikes>,
    /// The channel that holds the heights: r, g, b or a
    #[arg(long)]
    pub channel: Option<Channel>,
    /// Metres packed into colours: terrain-rgb or terrarium
    #[arg(long, conflicts_with = "channel")]
    pub encoding: Option<Encoding>,
    /// The size of a raw file
    #[arg(long, value_name = "WxH")]
    pub size: Option<Size>,
    /// The samples of a raw file: u8, u16, i16, f32 or f64
    #[arg(long)]
    pub sample: Option<Sample>,
    /// The byte order of a raw file: little or big
    #[arg(long)]
    pub endian: Option<Endian>,
    /// Whether neighbouring tiles repeat an edge row
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u8).range(0..=1))]
    pub tile_overlap: Option<u8>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// The output's samples, where its format has them: u8, u16, i16, f32 or f64
    #[arg(long, value_name = "SAMPLE")]
    pub out_sample: Option<Sample>,
    /// The byte order of raw output: little (the default) or big
    #[arg(long, value_name = "ENDIAN")]
    pub out_endian: Option<Endian>,
    /// The format of outputs in a directory: png, tif, exr, npy, r16, r32 or raw
    #[arg(long, value_name = "FORMAT")]
    pub out_format: Option<Format>,
    /// TIFF compression: none (the default), deflate, lzw or zstd
    #[arg(long, value_name = "METHOD")]
    pub compress: Option<Compression>,
    /// Treat every input as a map of its own; OUT is then a directory
    #[arg(long)]
    pub each: bool,
    /// Allow the output to replace the input
    #[arg(long)]
    pub in_place: bool,
    /// Report, and draw the preview, but write nothing else
    #[arg(long)]
    pub dry_run: bool,
    /// Draw the map and its distribution before and after
    #[arg(long, value_name = "FILE.png")]
    pub preview: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct FitOutputArgs {
    /// Write NAME.png for each band, or a planet's sea and land: 255 inside it, 0 outside
    #[arg(long, value_name = "DIR")]
    pub band_masks: Option<PathBuf>,
    /// Save the fitted mapping, for --mapping
    #[arg(long, value_name = "FILE.json")]
    pub save_mapping: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Execution (never changes the output)")]
pub struct ExecutionArgs {
    /// auto, gpu or cpu [default: auto, or gpu with --adapter]
    #[arg(long)]
    pub backend: Option<Backend>,
    #[command(flatten)]
    pub device: DeviceArgs,
    /// The most memory for buffers, such as 128M or 4G; the remainder spills to disk [default: 1G]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteCount>,
    /// Where to spill, in place of the output's directory
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct DeviceArgs {
    /// Words from the name and API of the GPU to use, such as "4090 dx12"; see `hypso devices`
    #[arg(long, value_name = "NAME")]
    pub adapter: Option<String>,
    #[command(flatten)]
    pub threads: ThreadArgs,
}

#[derive(Args)]
pub struct ThreadArgs {
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl ThreadArgs {
    pub fn get_limit(&self) -> Option<usize> {
        self.threads.map(usize::from)
    }
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Display")]
pub struct DisplayArgs {
    /// Print one JSON object and nothing else
    #[arg(long)]
    pub json: bool,
    /// Print nothing but errors
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A map, or the tiles of one as files or a directory
    #[arg(value_name = "IN", required = true)]
    pub input: Vec<PathBuf>,
    /// Draw the map and its distribution
    #[arg(long, value_name = "FILE.png")]
    pub preview: Option<PathBuf>,
    #[command(flatten)]
    pub reading: InputArgs,
    #[command(flatten)]
    pub execution: ExecutionArgs,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[derive(Args)]
pub struct GenerateArgs {
    /// The output: .png, .tif, .npy, .r16 or .raw
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// In texels
    #[arg(long, value_name = "W[xH]", default_value = "1025")]
    pub size: Size,
    /// The same seed and size give the same terrain
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    #[command(flatten)]
    pub threads: ThreadArgs,
    #[command(flatten)]
    pub display: DisplayArgs,
}

#[derive(Args)]
pub struct BenchArgs {
    /// The sizes to time, such as 4096,16384 [default: three that suit the adapter]
    #[arg(long, value_name = "W[xH],...", value_delimiter = ',')]
    pub size: Vec<Size>,
    /// Plot each back end's time against the size
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,
    /// Time the shaders with other workgroup, window and tile sizes instead
    #[arg(long, conflicts_with_all = ["plot", "threads"])]
    pub sweep: bool,
    #[command(flatten)]
    pub device: DeviceArgs,
    #[command(flatten)]
    pub display: DisplayArgs,
}
