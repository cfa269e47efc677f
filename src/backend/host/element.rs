//! The dtypes, as a cache line at a time is widened, combined and narrowed.
//!
//! All of it is plain arithmetic on short arrays, which the compiler turns into whatever vector
//! instructions it is allowed. So every processor gives the same results.

use half::bf16;

use crate::workload::float8::Float8;

pub const LINE: usize = 64;
pub type Line = [u8; LINE];

pub trait Element: 'static {
    type Number: Number;
    /// A line's values as they are reduced. The 8-bit and 16-bit floats are rounded once, at the end.
    type Wide: Copy + AsRef<[Self::Number]> + AsMut<[Self::Number]>;

    fn widen(line: Line) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Line;
}

pub trait Number: Copy + PartialOrd {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn over(self, count: usize) -> Self;
}

macro_rules! native {
    ($($type:ty: $plus:path, $times:path;)+) => {$(
        impl Number for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn over(self, count: usize) -> Self {
                self / count as Self
            }
        }

        impl Element for $type {
            type Number = Self;
            type Wide = [Self; LINE / size_of::<Self>()];

            #[inline(always)]
            fn widen(line: Line) -> Self::Wide {
                bytemuck::cast(line)
            }

            #[inline(always)]
            fn narrow(wide: Self::Wide) -> Line {
                bytemuck::cast(wide)
            }
        }
    )+};
}

native! {
    f32: std::ops::Add::add, std::ops::Mul::mul;
    f64: std::ops::Add::add, std::ops::Mul::mul;
    i8: i8::wrapping_add, i8::wrapping_mul;
    u8: u8::wrapping_add, u8::wrapping_mul;
    i32: i32::wrapping_add, i32::wrapping_mul;
    u32: u32::wrapping_add, u32::wrapping_mul;
    i64: i64::wrapping_add, i64::wrapping_mul;
    u64: u64::wrapping_add, u64::wrapping_mul;
}

pub const HALVES: usize = LINE / 2;
const WORDS: usize = LINE / 4;
const UPPER: u32 = 0xffff_0000;

/// Each word holds two, which masks and shifts split without a value changing its lane. `half`
/// branches on NaN, which keeps a loop from being vectorised.
impl Element for bf16 {
    type Number = f32;
    type Wide = [f32; HALVES];

    #[inline(always)]
    fn widen(line: Line) -> Self::Wide {
        let words: [u32; WORDS] = bytemuck::cast(line);
        let mut wide = [0.0; HALVES];
        for (index, word) in words.into_iter().enumerate() {
            wide[index] = f32::from_bits(word << 16);
            wide[WORDS + index] = f32::from_bits(word & UPPER);
        }
        wide
    }

    /// Rounds to nearest, ties to even, after packing, where an instruction does twice as many.
    /// A NaN made from `bf16`s has no low bits, so it survives.
    #[inline(always)]
    fn narrow(wide: Self::Wide) -> Line {
        let (mut kept, mut cut) = ([0u32; WORDS], [0u32; WORDS]);
        for index in 0..WORDS {
            let (low, high) = (wide[index].to_bits(), wide[WORDS + index].to_bits());
            kept[index] = low >> 16 | high & UPPER;
            cut[index] = low & !UPPER | high << 16;
        }
        let [mut kept, cut]: [[u16; HALVES]; 2] = bytemuck::cast([kept, cut]);
        for (kept, cut) in kept.iter_mut().zip(cut) {
            *kept = kept.wrapping_add(u16::from((cut | *kept & 1) > 0x8000));
        }
        bytemuck::cast(kept)
    }
}

impl<const MANTISSA: u32> Element for Float8<MANTISSA> {
    type Number = f32;
    type Wide = [f32; LINE];

    #[inline(always)]
    fn widen(line: Line) -> Self::Wide {
        let mut wide = [0.0; LINE];
        wide.iter_mut().zip(line).for_each(|(value, code)| *value = Self::to_f32(code));
        wide
    }

    #[inline(always)]
    fn narrow(wide: Self::Wide) -> Line {
        let mut line = [0; LINE];
        line.iter_mut().zip(wide).for_each(|(code, value)| *code = Self::from_f32(value));
        line
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::super::float16;
    use super::*;

    /// Every value, alone and in sums that tie, overflow and vanish.
    fn compare_with<T: Element<Wide = [f32; HALVES]>>(
        widen: fn(u16) -> f32,
        round: fn(f32) -> f32,
    ) {
        for line in Vec::from_iter(0..=u16::MAX).chunks(HALVES) {
            let wide = T::widen(bytemuck::cast_slice(line).try_into().unwrap());
            for other in [-0.0, 6e-8, 0.00390625, 1.0, 65504.0, -3.0e38].map(round) {
                let sums: [u16; HALVES] = bytemuck::cast(T::narrow(wide.map(|v| v + other)));
                for (&bits, ours) in line.iter().zip(sums.map(widen)) {
                    let theirs = round(widen(bits) + other);
                    let same = ours.to_bits() == theirs.to_bits();
                    assert!(same || (ours.is_nan() && theirs.is_nan()), "{bits:#x} + {other}");
                }
            }
        }
    }

    #[test]
    fn sums_round_as_half_does() {
        compare_with::<bf16>(|bits| bf16::from_bits(bits).into(), |v| bf16::from_f32(v).into());
        let (widen, round) = (|bits| f16::from_bits(bits).into(), |v| f16::from_f32(v).into());
        compare_with::<float16::Portable>(widen, round);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("f16c") {
            compare_with::<float16::x86::F16c>(widen, round);
        }
    }
}
