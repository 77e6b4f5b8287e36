//! The Rust number types of samples, and their conversion to and from keys.

pub(crate) use sealed::{Key, Keyed};

use super::Sample;

/// A number that can be reshaped: `u8`, `u16`, `i16`, `f32` or `f64`.
pub trait Value: bytemuck::Pod + Send + Sync + Keyed {}

/// A number that a [`Histogram`](crate::Histogram) or a GPU can hold: `u8`, `u16`, `i16` or `f32`.
pub trait Texel: Value + Keyed<Key = u32> {}

mod sealed {
    /// An unsigned integer that orders as a value does. Kernels use the narrowest that fits.
    pub trait Key: bytemuck::Pod + Ord + Into<u64> + Send + Sync {
        fn truncate(wide: u64) -> Self;
        fn wrapping_add(self, other: Self) -> Self;
        fn wrapping_sub(self, other: Self) -> Self;
        /// `self × fraction / 2³²`, rounded down.
        fn scale(self, fraction: u32) -> Self;
    }

    pub trait Keyed: Copy {
        const SAMPLE: super::Sample;
        type Key: Key;

        fn to_f64(self) -> f64;
        fn nearest(value: f64) -> Self;
        fn key(self) -> Self::Key;
        fn from_key(key: Self::Key) -> Self;

        #[inline(always)]
        fn wide_key(self) -> u64 {
            self.key().into()
        }

        #[inline(always)]
        fn from_wide_key(key: u64) -> Self {
            Self::from_key(Key::truncate(key))
        }
    }
}

macro_rules! impl_key {
    ($K:ty, $Product:ty) => {
        impl Key for $K {
            #[inline(always)]
            fn truncate(wide: u64) -> Self {
                wide as $K
            }
            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$K>::wrapping_add(self, other)
            }
            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                <$K>::wrapping_sub(self, other)
            }
            #[inline(always)]
            fn scale(self, fraction: u32) -> Self {
                ((<$Product>::from(self) * <$Product>::from(fraction)) >> 32) as $K
            }
        }
    };
}

impl_key!(u32, u64);
impl_key!(u64, u128);

macro_rules! impl_integer {
    ($T:ty, $sample:expr) => {
        impl Value for $T {}
        impl Texel for $T {}
        impl Keyed for $T {
            const SAMPLE: Sample = $sample;
            type Key = u32;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            /// Rounds halves up by truncating the key. `round` is a library call on x86-64.
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                let key = (value - f64::from(<$T>::MIN) + 0.5) as u32;
                Self::from_key(key.min(<$T>::MAX.key()))
            }
            #[inline(always)]
            fn key(self) -> u32 {
                (i32::from(self) - i32::from(<$T>::MIN)) as u32
            }
            #[inline(always)]
            fn from_key(key: u32) -> Self {
                (key as i32 + i32::from(<$T>::MIN)) as $T
            }
        }
    };
}

impl_integer!(u8, Sample::U8);
impl_integer!(u16, Sample::U16);
impl_integer!(i16, Sample::I16);

/// Zero is the middle key and magnitudes count outwards from it, which folds −0 into +0.
macro_rules! impl_float {
    ($T:ty, $K:ty, $sample:expr) => {
        impl Value for $T {}
        impl Keyed for $T {
            const SAMPLE: Sample = $sample;
            type Key = $K;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as $T
            }
            #[inline(always)]
            fn key(self) -> $K {
                const SIGN: $K = 1 << (<$K>::BITS - 1);
                let bits = self.to_bits();
                if bits < SIGN {
                    bits | SIGN
                } else {
                    SIGN - (bits - SIGN)
                }
            }
            #[inline(always)]
            fn from_key(key: $K) -> Self {
                const SIGN: $K = 1 << (<$K>::BITS - 1);
                Self::from_bits(if key >= SIGN {
                    key - SIGN
                } else {
                    SIGN | (SIGN - key)
                })
            }
        }
    };
}

impl_float!(f32, u32, Sample::F32);
impl_float!(f64, u64, Sample::F64);
impl Texel for f32 {}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_keys_order_as_values<T: Value>() {
        let values = [
            f64::NEG_INFINITY,
            -3.5,
            -1e-42,
            0.0,
            1e-42,
            1.0,
            3e38,
            f64::INFINITY,
        ];
        let values = values.map(T::nearest);
        assert!(
            values
                .array_windows()
                .all(|&[lower, higher]| lower.key() < higher.key())
        );
        assert!(
            values
                .iter()
                .all(|value| T::from_key(value.key()).to_f64() == value.to_f64())
        );
        assert!(T::nearest(-0.0).key() == T::nearest(0.0).key());
    }

    #[test]
    fn float_keys_order_as_values_and_fold_negative_zero() {
        assert_keys_order_as_values::<f32>();
        assert_keys_order_as_values::<f64>();
    }

    #[test]
    fn integers_round_and_saturate() {
        assert_eq!(
            [-1e9, -1.5, -0.6, 2.5, 1e30].map(i16::nearest),
            [-32768, -1, -1, 3, 32767]
        );
    }
}
