//! Rounds an output height to a stored type: the one place where that happens.

use std::ops::RangeInclusive;

use super::transfer_function::{
    ClampBounds, ClampRegion, MappedHeight, Threshold, TransferFunction,
};
use crate::error::unfit;
use crate::math::Span;
use crate::sample::{Key, Keyed, SampleEncoding};
use crate::{Result, Sample, Value};

/// GDAL treats a float within a few ULPs of the no-data value as no-data.
const NODATA_MARGIN_ULPS: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Quantizer {
    pub sample: Sample,
    range: Span,
    /// The key that no-data gets, if the output has one.
    pub nodata_key: Option<u64>,
    /// The keys that no height may take.
    reserved_keys: Option<RangeInclusive<u64>>,
    /// The first and last key of [`ClampRegion::None`], of the window, and of each band.
    region_keys: Vec<(u64, u64)>,
}

fn find_reserved_keys(sample: Sample, nodata_key: u64) -> RangeInclusive<u64> {
    if !sample.is_float() {
        nodata_key..=nodata_key
    } else if sample.key_to_value(nodata_key) == 0.0 {
        // Some readers flush subnormal floats to 0.
        let min_normal = f64::from(f32::MIN_POSITIVE);
        sample.nearest_key(-min_normal) + 1..=sample.nearest_key(min_normal) - 1
    } else {
        nodata_key.saturating_sub(NODATA_MARGIN_ULPS)
            ..=nodata_key.saturating_add(NODATA_MARGIN_ULPS)
    }
}

impl Quantizer {
    /// Floats use NaN for no-data unless they have a `nodata_value`.
    pub fn new(
        function: &TransferFunction,
        sample: Sample,
        nodata_value: Option<f64>,
    ) -> Result<Self> {
        let range = function.range;
        let fits_i16 = range.low >= f64::from(i16::MIN) && range.high <= f64::from(i16::MAX);
        if sample == Sample::I16 && (!fits_i16 || range.width() < 2.0) {
            unfit!(
                "i16 stores whole heights from -32768 to 32767, which cannot represent the range \
                 {range}; change `range` or `out_sample`"
            );
        }
        let nodata_value = nodata_value.or(sample.is_float().then_some(f64::NAN));
        let nodata_key = nodata_value.map(|value| sample.nearest_key(value));
        let reserved_keys = nodata_key.map(|key| find_reserved_keys(sample, key));
        let mut quantizer = Self {
            sample,
            range,
            nodata_key,
            reserved_keys,
            region_keys: Vec::new(),
        };

        let bands = (0..function.bands.len()).map(ClampRegion::Band);
        for region in [ClampRegion::None, ClampRegion::Window]
            .into_iter()
            .chain(bands)
        {
            let (first, last) = quantizer.find_keys_inside(function.get_clamp_bounds(region));
            let is_empty = last < first.max(quantizer.nearest_key(range.low).into());
            match region {
                _ if !is_empty => {}
                ClampRegion::Band(band) if !function.needs_values(band) => {}
                ClampRegion::Band(band) => unfit!(
                    "no {sample} value lies inside the band '{}'; widen it or change `out_sample`",
                    function.bands[band].name
                ),
                _ => {
                    unfit!("no {sample} value lies inside `only`; widen it or change `out_sample`")
                }
            }
            let clamp = |key: i128| key.clamp(0, sample.last_key().into()) as u64;
            quantizer
                .region_keys
                .push((clamp(first), clamp(last.max(first))));
        }
        Ok(quantizer)
    }

    /// The first and last key inside `bounds`. They are signed, since the interval may be empty.
    fn find_keys_inside(&self, bounds: ClampBounds) -> (i128, i128) {
        let (first, last) = self.sample.height_keys();
        let mut first = i128::from(first);
        let mut last = i128::from(last);
        if let Some(Threshold { fraction, height }) = bounds.greater_than {
            let successor = Threshold {
                fraction: fraction.next_up(),
                height: height.next_up(),
            };
            first = first.max(self.first_key_from(successor).into());
        }
        if let Some(threshold) = bounds.at_least {
            first = first.max(self.first_key_from(threshold).into());
        }
        if let Some(threshold) = bounds.less_than {
            last = i128::from(self.first_key_from(threshold)) - 1;
        }
        if let Some(reserved) = &self.reserved_keys {
            let reserved = i128::from(*reserved.start())..=i128::from(*reserved.end());
            if reserved.contains(&first) {
                first = reserved.end() + 1;
            }
            if reserved.contains(&last) {
                last = reserved.start() - 1;
            }
        }
        (first, last)
    }

    /// The first key that is not below `threshold`.
    pub fn first_key_from(&self, threshold: Threshold) -> u64 {
        let encoding = SampleEncoding::new(self.sample);
        let is_unsigned = encoding.largest_code.is_some();
        encoding.first_key_from(if is_unsigned {
            threshold.fraction
        } else {
            threshold.height
        })
    }

    /// A stored key as a fraction of the range.
    pub fn key_to_fraction(&self, key: u64) -> f64 {
        let value = self.sample.key_to_value(key);
        match self.sample.largest_code() {
            Some(largest) => value / largest,
            None => self.range.normalize(value),
        }
    }

    /// `height` on the scale of the keys: fractional for integers, and the nearest key for floats.
    #[inline]
    pub fn height_to_position(&self, height: f64) -> f64 {
        match self.sample {
            Sample::U8 => self.range.normalize(height) * f64::from(u8::MAX),
            Sample::U16 => self.range.normalize(height) * f64::from(u16::MAX),
            Sample::I16 => height - f64::from(i16::MIN),
            Sample::F32 | Sample::F64 => self.sample.nearest_key(height) as f64,
        }
    }

    #[inline(always)]
    fn nearest_key(&self, height: f64) -> u64 {
        match self.sample {
            Sample::F32 => (height as f32).wide_key(),
            Sample::F64 => height.key(),
            _ => ((self.height_to_position(height) + 0.5) as u32).into(),
        }
    }

    #[inline(always)]
    pub fn quantize(&self, mapped: MappedHeight) -> u64 {
        let (first, last) = self.region_keys[match mapped.region {
            ClampRegion::None => 0,
            ClampRegion::Window => 1,
            ClampRegion::Band(band) => 2 + band,
        }];
        self.create_nodata_guard()(self.nearest_key(mapped.height).max(first).min(last))
    }

    #[inline(always)]
    pub fn quantize_to<T: Value>(&self, mapped: MappedHeight) -> T {
        T::from_wide_key(self.quantize(mapped))
    }

    /// A function that moves a reserved key to the next one that is not.
    #[inline(always)]
    pub fn create_nodata_guard<K: Key>(&self) -> impl Fn(K) -> K + Copy + use<K> {
        let (first, count) = match &self.reserved_keys {
            Some(keys) => (*keys.start(), keys.end() - keys.start() + 1),
            None => (0, 0),
        };
        let first = K::truncate(first);
        let count = K::truncate(count);
        move |key: K| {
            if key.wrapping_sub(first) < count {
                first.wrapping_add(count)
            } else {
                key
            }
        }
    }

    /// Among outputs with equal regions, positions are linear in height and skip no reserved key.
    pub fn find_linear_region(&self, mapped: MappedHeight) -> (u32, bool) {
        let position = self.height_to_position(mapped.height);
        let region = if self.sample == Sample::F32 {
            position as u32 >> (f32::MANTISSA_DIGITS - 1)
        } else {
            u32::from(position >= 0.0) + u32::from(position > self.sample.last_key() as f64)
        };
        let reserved = self.reserved_keys.as_ref();
        (
            region,
            reserved.is_some_and(|keys| self.quantize(mapped) > *keys.end()),
        )
    }
}
