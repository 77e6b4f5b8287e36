//! From a file's pixels, of any number type and channels, to one sample for each texel.

use super::read::reserve_bytes;
use super::{Channel, Encoding, Endian, ReadOptions};
use crate::Problem;
use crate::exec::vectorized;
use crate::raster::{NoData, RasterInfo, Size, WIDENED_U8_NODATA};
use crate::sample::{Keyed, Sample, with_value};

/// Channels that agree within this fraction of full scale are grey.
const GREY_TOLERANCE: f64 = 0.01;
/// Pixels that are converted together, so that their numbers stay in the cache.
const BATCH_PIXELS: usize = 512;

/// How one channel of a pixel is stored, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ChannelType {
    Unsigned(usize),
    Signed(usize),
    Float(usize),
}

impl From<Sample> for ChannelType {
    fn from(sample: Sample) -> Self {
        match sample {
            Sample::U8 | Sample::U16 => Self::Unsigned(sample.bytes()),
            Sample::I16 => Self::Signed(2),
            Sample::F32 | Sample::F64 => Self::Float(sample.bytes()),
        }
    }
}

/// Appends the native-endian numbers in some bytes.
type NumberReader = fn(&[u8], &mut Vec<f64>);

impl ChannelType {
    pub fn bytes(self) -> usize {
        let (Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes)) = self;
        bytes
    }

    fn find_reader(self) -> Option<NumberReader> {
        macro_rules! reader {
            ($T:ty, $convert:expr) => {
                |bytes, out| {
                    let numbers = bytes.as_chunks().0.iter();
                    out.extend(numbers.map(|number| $convert(<$T>::from_ne_bytes(*number))));
                }
            };
        }
        Some(match self {
            Self::Unsigned(1) => reader!(u8, f64::from),
            Self::Unsigned(2) => reader!(u16, f64::from),
            Self::Unsigned(4) => reader!(u32, f64::from),
            Self::Unsigned(8) => reader!(u64, |number| number as f64),
            Self::Signed(1) => reader!(i8, f64::from),
            Self::Signed(2) => reader!(i16, f64::from),
            Self::Signed(4) => reader!(i32, f64::from),
            Self::Signed(8) => reader!(i64, |number| number as f64),
            Self::Float(2) => reader!(half::f16, f64::from),
            Self::Float(4) => reader!(f32, f64::from),
            Self::Float(8) => reader!(f64, f64::from),
            _ => return None,
        })
    }

    /// The narrowest sample type that holds its values.
    fn to_sample(self) -> Sample {
        match self {
            Self::Unsigned(1) => Sample::U8,
            Self::Unsigned(2) => Sample::U16,
            Self::Signed(1 | 2) => Sample::I16,
            Self::Float(2 | 4) => Sample::F32,
            _ => Sample::F64,
        }
    }

    /// The native-endian bytes of `value`.
    pub fn encode(self, value: f64) -> Vec<u8> {
        let mut bytes = match self {
            Self::Float(2) => half::f16::from_f64(value).to_le_bytes().to_vec(),
            Self::Float(4) => (value as f32).to_le_bytes().to_vec(),
            Self::Float(_) => value.to_le_bytes().to_vec(),
            _ => (value as i128).to_le_bytes()[..self.bytes()].to_vec(),
        };
        swap_unless_native(Endian::Little, self.bytes(), &mut bytes);
        bytes
    }
}

/// Reverses the bytes of each number, unless `endian` is this machine's.
pub(super) fn swap_unless_native(endian: Endian, number_bytes: usize, bytes: &mut [u8]) {
    macro_rules! swap {
        ($T:ty) => {
            vectorized!(for number in bytes.as_chunks_mut().0 {
                *number = <$T>::from_ne_bytes(*number).swap_bytes().to_ne_bytes();
            })
        };
    }
    match number_bytes {
        _ if endian == Endian::NATIVE => {}
        2 => swap!(u16),
        4 => swap!(u32),
        8 => swap!(u64),
        _ => {}
    }
}

impl Encoding {
    /// The metres of a colour.
    pub(super) fn decode(self, [red, green, blue]: [f64; 3]) -> f64 {
        let packed = red * 65536.0 + green * 256.0 + blue;
        match self {
            Self::TerrainRgb => packed / 10.0 - 10000.0,
            Self::Terrarium => packed / 256.0 - 32768.0,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ChannelSelection {
    Channel(usize),
    /// The first of this many channels, which must agree.
    Grey(usize),
    Packed(Encoding),
}

/// The layout of a file's pixels.
#[derive(Clone, Copy)]
pub(super) struct PixelLayout {
    pub channel_type: ChannelType,
    /// Including the alpha channel, which is the last.
    pub channel_count: usize,
    pub has_alpha: bool,
    pub endian: Endian,
}

impl PixelLayout {
    pub fn single_channel(channel_type: impl Into<ChannelType>, endian: Endian) -> Self {
        Self {
            channel_type: channel_type.into(),
            channel_count: 1,
            has_alpha: false,
            endian,
        }
    }

    fn select_channel(self, options: &ReadOptions) -> Result<ChannelSelection, Problem> {
        let color_count = self.channel_count - usize::from(self.has_alpha);
        match (options.encoding, options.channel) {
            (Some(encoding), _)
                if color_count >= 3 && self.channel_type == ChannelType::Unsigned(1) =>
            {
                Ok(ChannelSelection::Packed(encoding))
            }
            (Some(encoding), _) => Err(Problem::unsuited(format!(
                "`encoding={encoding}` needs 8-bit red, green and blue channels"
            ))),
            (None, Some(Channel::Alpha)) if self.has_alpha || self.channel_count == 4 => {
                Ok(ChannelSelection::Channel(self.channel_count - 1))
            }
            (None, Some(channel)) if (channel as usize) < color_count => {
                Ok(ChannelSelection::Channel(channel as usize))
            }
            (None, Some(channel)) if color_count > 1 || channel == Channel::Alpha => Err(
                Problem::unsuited(format!("the file has no channel '{channel}'")),
            ),
            _ if color_count == 1 => Ok(ChannelSelection::Channel(0)),
            _ => Ok(ChannelSelection::Grey(color_count)),
        }
    }

    pub fn resolve(self, options: &ReadOptions) -> Result<PixelFormat, Problem> {
        let Some(read_numbers) = self.channel_type.find_reader() else {
            let bit_count = 8 * self.channel_type.bytes();
            return Err(Problem::unsupported(format!(
                "{bit_count}-bit samples of this kind are not supported"
            )));
        };
        let selection = self.select_channel(options)?;
        let is_alpha_nodata = self.has_alpha
            && selection != ChannelSelection::Channel(self.channel_count - 1)
            && options.nodata != NoData::None;
        let stored_sample = match selection {
            ChannelSelection::Packed(_) => Sample::F32,
            _ => self.channel_type.to_sample(),
        };
        let sample = match stored_sample {
            Sample::U8 if is_alpha_nodata => Sample::U16,
            Sample::U16 | Sample::I16 if is_alpha_nodata => Sample::F32,
            _ => stored_sample,
        };
        Ok(PixelFormat {
            layout: self,
            read_numbers,
            selection,
            is_alpha_nodata,
            stored_sample,
            sample,
        })
    }
}

/// A layout, and what to take from each pixel.
#[derive(Clone, Copy)]
pub(super) struct PixelFormat {
    pub layout: PixelLayout,
    read_numbers: NumberReader,
    selection: ChannelSelection,
    is_alpha_nodata: bool,
    stored_sample: Sample,
    /// The type in strips, which has a value for transparent texels.
    sample: Sample,
}

impl PixelFormat {
    pub fn create_info(&self, size: Size) -> RasterInfo {
        RasterInfo {
            sample: self.sample,
            strip_nodata: (self.is_alpha_nodata && self.sample == Sample::U16)
                .then_some(WIDENED_U8_NODATA),
            ..RasterInfo::new(size, self.stored_sample)
        }
    }

    pub fn pixel_bytes(&self) -> usize {
        self.layout.channel_count * self.layout.channel_type.bytes()
    }

    fn needs_conversion(&self) -> bool {
        self.layout.channel_count > 1 || self.layout.channel_type != self.sample.into()
    }

    /// The bytes that [`PixelFormat::read`] needs for each texel besides its output.
    pub fn scratch_bytes(&self) -> usize {
        if self.needs_conversion() {
            self.pixel_bytes()
        } else {
            0
        }
    }

    /// Fills `out` from the pixels that `fetch` supplies, without a copy if they need no
    /// conversion.
    pub fn read(
        &self,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
        fetch: impl FnOnce(&mut [u8]) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let PixelLayout {
            endian,
            channel_type,
            ..
        } = self.layout;
        if !self.needs_conversion() {
            fetch(out)?;
            swap_unless_native(endian, channel_type.bytes(), out);
            return Ok(());
        }
        let pixels = reserve_bytes(
            scratch,
            out.len() / self.sample.bytes() * self.pixel_bytes(),
        );
        fetch(pixels)?;
        swap_unless_native(endian, channel_type.bytes(), pixels);
        let mut numbers = Vec::new();
        let batches = pixels.chunks(BATCH_PIXELS * self.pixel_bytes());
        for (pixels, out) in batches.zip(out.chunks_mut(BATCH_PIXELS * self.sample.bytes())) {
            numbers.clear();
            (self.read_numbers)(pixels, &mut numbers);
            with_value!(self.sample, T => {
                self.convert::<T>(&numbers, bytemuck::cast_slice_mut(out))
            })?;
        }
        Ok(())
    }

    fn convert<T: Keyed>(&self, numbers: &[f64], out: &mut [T]) -> Result<(), Problem> {
        let channel_count = self.layout.channel_count;
        let nodata = if self.sample.is_float() {
            f64::NAN
        } else {
            WIDENED_U8_NODATA
        };
        let full_scale = self.stored_sample.largest_code().unwrap_or(1.0);
        for (pixel, texel) in numbers.chunks_exact(channel_count).zip(out) {
            *texel = T::nearest(match self.selection {
                _ if self.is_alpha_nodata && pixel[channel_count - 1] == 0.0 => nodata,
                ChannelSelection::Channel(channel) => pixel[channel],
                ChannelSelection::Grey(color_count) => {
                    take_grey(&pixel[..color_count], full_scale)?
                }
                ChannelSelection::Packed(encoding) => {
                    encoding.decode([pixel[0], pixel[1], pixel[2]])
                }
            });
        }
        Ok(())
    }
}

#[inline(always)]
fn take_grey(colors: &[f64], full_scale: f64) -> Result<f64, Problem> {
    let mut low = colors[0];
    let mut high = colors[0];
    for value in &colors[1..] {
        low = if *value < low { *value } else { low };
        high = if *value > high { *value } else { high };
    }
    if high - low > GREY_TOLERANCE * full_scale.max(colors[0].abs()) {
        return Err(Problem::ambiguous(
            "the channels differ, so the file is not grey; select one with `channel=r|g|b|a`, \
             or set `encoding=terrain-rgb|terrarium`",
        ));
    }
    Ok(colors[0])
}
