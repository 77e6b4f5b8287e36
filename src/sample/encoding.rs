//! The conversion between keys and heights.

use super::Sample;

/// `value × scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scaling {
    pub scale: f64,
    pub offset: f64,
}

impl Scaling {
    pub const IDENTITY: Self = Self {
        scale: 1.0,
        offset: 0.0,
    };

    /// `None` if it would change nothing.
    pub fn from_parts(scale: Option<f64>, offset: Option<f64>) -> Option<Self> {
        let scaling = Self {
            scale: scale.unwrap_or(1.0),
            offset: offset.unwrap_or(0.0),
        };
        (scaling != Self::IDENTITY).then_some(scaling)
    }

    #[inline(always)]
    pub fn apply(self, value: f64) -> f64 {
        value * self.scale + self.offset
    }

    #[inline(always)]
    pub fn invert(self, height: f64) -> f64 {
        (height - self.offset) / self.scale
    }
}

/// How a map's stored values turn into heights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SampleEncoding {
    pub sample: Sample,
    /// The divisor of a picture's codes.
    pub largest_code: Option<f64>,
    /// For measured integers only. Its scale is positive, so that keys order as heights do.
    pub scaling: Option<Scaling>,
    /// The key of no-data among integers. Floats use NaN.
    pub nodata_key: Option<u64>,
}

impl SampleEncoding {
    /// The encoding of values in memory, where unsigned values are a picture's codes.
    #[inline]
    pub fn new(sample: Sample) -> Self {
        Self {
            sample,
            largest_code: sample.largest_code(),
            scaling: None,
            nodata_key: None,
        }
    }

    #[inline]
    pub fn is_nodata(&self, key: u64) -> bool {
        let (first, last) = self.sample.height_keys();
        self.nodata_key == Some(key) || !(first..=last).contains(&key)
    }

    #[inline]
    pub fn value_to_height(&self, value: f64) -> f64 {
        match (self.largest_code, self.scaling) {
            (Some(largest), _) => value / largest,
            (None, Some(scaling)) => scaling.apply(value),
            (None, None) => value,
        }
    }

    #[inline]
    pub fn key_to_height(&self, key: u64) -> f64 {
        self.value_to_height(self.sample.key_to_value(key))
    }

    #[inline]
    pub fn nearest_key(&self, height: f64) -> u64 {
        self.sample.nearest_key(match self.scaling {
            Some(scaling) => scaling.invert(height),
            None => height * self.largest_code.unwrap_or(1.0),
        })
    }

    /// The stored value that is nearest to `height`.
    pub fn height_to_value(&self, height: f64) -> f64 {
        self.sample.key_to_value(self.nearest_key(height))
    }

    /// The first key whose height is `height` or more; one past the last key if there is none.
    pub fn first_key_from(&self, height: f64) -> u64 {
        let (first, last) = self.sample.height_keys();
        let key = self.nearest_key(height).clamp(first, last);
        key + u64::from(self.key_to_height(key) < height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodata_starts_at_3e38() {
        for sample in [Sample::F32, Sample::F64] {
            let is_nodata = |value: f32| {
                SampleEncoding::new(sample).is_nodata(sample.nearest_key(value.into()))
            };
            for value in [f32::NAN, -f32::NAN, f32::INFINITY, f32::MIN, 3e38, -3e38] {
                assert!(is_nodata(value), "{value}");
            }
            assert!(!is_nodata(3e38f32.next_down()));
        }
    }
}
