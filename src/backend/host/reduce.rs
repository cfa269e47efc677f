//! Reduction kernels, compiled for several vector widths and chosen at run time.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::slice;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use multiversion::multiversion;

use super::copy::Stores;
use crate::model::{Dtype, Redop};

/// Elements reduced at a time: few enough to stay in the first-level cache.
const BLOCK: usize = 512;

/// Reduces `bytes` from two or more sources and writes the result to every target.
///
/// # Safety
/// All ranges are valid and aligned for the dtype, and nobody else writes them. A target is
/// either one of the sources or overlaps none. [`Stores::publish`] follows.
pub type Kernel =
    unsafe fn(sources: &[*const u8], targets: &[*mut u8], bytes: usize, stores: Stores);

pub fn kernel(dtype: Dtype, redop: Redop) -> Kernel {
    fn of<T: Element>(redop: Redop) -> Kernel {
        match redop {
            Redop::Sum => reduce::<T, Sum>,
            Redop::Min => reduce::<T, Min>,
            Redop::Max => reduce::<T, Max>,
        }
    }
    match dtype {
        Dtype::Bf16 => of::<bf16>(redop),
        Dtype::F16 => of::<f16>(redop),
        Dtype::F32 => of::<f32>(redop),
        Dtype::F64 => of::<f64>(redop),
        Dtype::I8 => of::<i8>(redop),
        Dtype::I32 => of::<i32>(redop),
    }
}

/// A block that is written before it is read, so clearing it would be wasted.
type Scratch<T> = [MaybeUninit<T>; BLOCK];

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
unsafe fn reduce<T: Element, C: Combine>(
    sources: &[*const u8],
    targets: &[*mut u8],
    bytes: usize,
    stores: Stores,
) {
    let count = bytes / size_of::<T>();
    let mut result: Scratch<T> = [MaybeUninit::uninit(); BLOCK];
    for at in (0..count).step_by(BLOCK) {
        let result = &mut result[..BLOCK.min(count - at)];
        let length = result.len();
        // SAFETY: the block lies within each source, and these slices end before any is written.
        let block = |source: &*const u8| unsafe {
            slice::from_raw_parts(source.cast::<T>().add(at), length)
        };
        T::reduce::<C>(
            block(&sources[0]),
            block(&sources[1]),
            sources[2..].iter().map(block),
            result,
        );
        for target in targets {
            // SAFETY: `T::reduce` filled `result`, and the block lies within the target.
            unsafe {
                stores.copy(
                    result.as_ptr().cast(),
                    target.add(at * size_of::<T>()),
                    size_of_val(result),
                )
            }
        }
    }
}

trait Number: Copy + PartialOrd {
    fn plus(self, other: Self) -> Self;
}

trait Combine {
    fn of<N: Number>(a: N, b: N) -> N;
}

macro_rules! combine {
    ($($name:ident: |$a:ident, $b:ident| $result:expr;)+) => {$(
        struct $name;

        impl Combine for $name {
            #[inline(always)]
            fn of<N: Number>($a: N, $b: N) -> N {
                $result
            }
        }
    )+};
}

combine! {
    Sum: |a, b| a.plus(b);
    Min: |a, b| if b < a { b } else { a };
    Max: |a, b| if b > a { b } else { a };
}

trait Element: Copy + 'static {
    /// What it is reduced in. The 16-bit floats are rounded once, at the end.
    type Wide: Number;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;

    /// Fills `result` from blocks of its length.
    #[inline(always)]
    fn reduce<'a, C: Combine>(
        first: &[Self],
        second: &[Self],
        rest: impl ExactSizeIterator<Item = &'a [Self]>,
        result: &mut [MaybeUninit<Self>],
    ) {
        let pairs = first.iter().zip(second).map(|(a, b)| C::of(a.widen(), b.widen()));
        if rest.len() == 0 {
            fill(result, pairs.map(Self::narrow));
            return;
        }
        let mut totals: Scratch<Self::Wide> = [MaybeUninit::uninit(); BLOCK];
        let totals = fill(&mut totals, pairs);
        for block in rest {
            for (total, value) in totals.iter_mut().zip(block) {
                *total = C::of(*total, value.widen());
            }
        }
        fill(result, totals.iter().map(|&total| Self::narrow(total)));
    }
}

/// Writes `values` to the start of `scratch`, and returns that part.
#[inline(always)]
fn fill<T>(scratch: &mut [MaybeUninit<T>], values: impl Iterator<Item = T>) -> &mut [T] {
    let mut written = 0;
    for (slot, value) in scratch.iter_mut().zip(values) {
        slot.write(value);
        written += 1;
    }
    // SAFETY: exactly these were written.
    unsafe { scratch[..written].assume_init_mut() }
}

macro_rules! native {
    ($($type:ty: $plus:path;)+) => {$(
        impl Number for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
        }

        impl Element for $type {
            type Wide = Self;

            #[inline(always)]
            fn widen(self) -> Self {
                self
            }

            #[inline(always)]
            fn narrow(wide: Self) -> Self {
                wide
            }
        }
    )+};
}

native! {
    f32: std::ops::Add::add;
    f64: std::ops::Add::add;
    i8: i8::wrapping_add;
    i32: i32::wrapping_add;
}

/// Converted by shifts: `half` branches on NaN, which keeps a loop from being vectorised.
impl Element for bf16 {
    type Wide = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    /// Rounds to nearest, ties to even. A NaN made from `bf16`s has no low bits, so it survives.
    #[inline(always)]
    fn narrow(wide: f32) -> Self {
        let bits = wide.to_bits();
        Self::from_bits((bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16)
    }
}

impl Element for f16 {
    type Wide = f32;

    fn widen(self) -> f32 {
        self.to_f32()
    }

    fn narrow(wide: f32) -> Self {
        Self::from_f32(wide)
    }

    /// `half` only uses vector conversions on whole slices.
    #[inline(always)]
    fn reduce<'a, C: Combine>(
        first: &[Self],
        second: &'_ [Self],
        rest: impl ExactSizeIterator<Item = &'a [Self]>,
        result: &mut [MaybeUninit<Self>],
    ) {
        let (mut totals, mut values) = ([0.0; BLOCK], [0.0; BLOCK]);
        let (totals, values) = (&mut totals[..result.len()], &mut values[..result.len()]);
        first.convert_to_f32_slice(totals);
        let mut fold = |block: &[Self]| {
            block.convert_to_f32_slice(values);
            totals
                .iter_mut()
                .zip(&*values)
                .for_each(|(total, &value)| *total = C::of(*total, value));
        };
        fold(second);
        rest.for_each(fold);
        result.write_copy_of_slice(first).convert_from_f32_slice(totals);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bf16_sums_round_as_half_does() {
        for bits in 0..=u16::MAX {
            for other in [0.00390625, 1.0, -3.0e38] {
                let sum = bf16::from_bits(bits).widen() + bf16::from_f32(other).widen();
                let (ours, theirs) = (bf16::narrow(sum), bf16::from_f32(sum));
                assert!(ours == theirs || (ours.is_nan() && theirs.is_nan()), "{sum}");
            }
        }
    }
}
