//! Kernels that reduce and copy, compiled for several vector widths and chosen at run time.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};

use half::bf16;
use multiversion::multiversion;
use multiversion::target::match_target;

use super::element::{Element, LINE, Line, Number};
use super::float16;
use super::stores::Stores;
use crate::model::{Dtype, Redop};
use crate::workload::float8::{E4m3, E5m2};

/// Reduces `bytes` from the sources, or takes them from the only one, and writes the result to every target.
///
/// # Safety
/// All ranges are valid and aligned for the dtype, and nobody else writes them. There is a target,
/// all start at the same place in a cache line, and each is either one of the sources or overlaps
/// none. [`Stores::publish`] follows.
pub type Kernel =
    unsafe fn(sources: &[*const u8], targets: &[*mut u8], bytes: usize, stores: Stores);

/// How far ahead of its stores a kernel asks for their cache lines.
const PREFETCH_BYTES: usize = 1024;

pub const COPY: Kernel = reduce::<i32, Sum, true>;

pub fn reducing(dtype: Dtype, redop: Redop) -> Kernel {
    // Unrolling makes a kernel five times as large, so only the usual ones get it.
    fn of<T: Element, const UNROLLED: bool>(redop: Redop) -> Kernel {
        match redop {
            Redop::Sum => reduce::<T, Sum, UNROLLED>,
            Redop::Min => reduce::<T, Min, UNROLLED>,
            Redop::Max => reduce::<T, Max, UNROLLED>,
            Redop::Prod => reduce::<T, Prod, false>,
            Redop::Avg => reduce::<T, Avg, false>,
        }
    }
    match dtype {
        Dtype::Bf16 => of::<bf16, true>(redop),
        #[cfg(target_arch = "x86_64")]
        Dtype::F16 if is_x86_feature_detected!("f16c") => of::<float16::x86::F16c, true>(redop),
        Dtype::F16 => of::<float16::Portable, true>(redop),
        Dtype::F32 => of::<f32, true>(redop),
        Dtype::F64 => of::<f64, true>(redop),
        Dtype::I8 => of::<i8, true>(redop),
        Dtype::I32 => of::<i32, true>(redop),
        Dtype::U8 => of::<u8, false>(redop),
        Dtype::U32 => of::<u32, false>(redop),
        Dtype::I64 => of::<i64, false>(redop),
        Dtype::U64 => of::<u64, false>(redop),
        Dtype::F8e4m3 => of::<E4m3, false>(redop),
        Dtype::F8e5m2 => of::<E5m2, false>(redop),
    }
}

/// NEON needs no version of its own, as every aarch64 processor has it.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2+f16c"))]
unsafe fn reduce<T: Element, C: Combine, const UNROLLED: bool>(
    sources: &[*const u8],
    targets: &[*mut u8],
    bytes: usize,
    stores: Stores,
) {
    let vector_bytes = match_target! {
        "x86_64+avx512f" => 64,
        "x86_64+avx2" => 32,
        _ => 16,
    };
    let head = (targets[0].addr().wrapping_neg() % LINE).min(bytes);
    let tail = bytes - (bytes - head) % LINE;
    // SAFETY: the three parts tile the caller's ranges, and the middle one is aligned.
    unsafe {
        if UNROLLED {
            // With lists of a known length the addresses stay in registers.
            match (sources, targets) {
                (&[a], &[c]) => lines::<T, C>(&[a], &[c], head..tail, stores, vector_bytes),
                (&[a], &[c, d]) => lines::<T, C>(&[a], &[c, d], head..tail, stores, vector_bytes),
                (&[a, b], &[c]) => lines::<T, C>(&[a, b], &[c], head..tail, stores, vector_bytes),
                (&[a, b], &[c, d]) => {
                    lines::<T, C>(&[a, b], &[c, d], head..tail, stores, vector_bytes)
                }
                _ => lines::<T, C>(sources, targets, head..tail, stores, vector_bytes),
            }
        } else {
            lines::<T, C>(sources, targets, head..tail, stores, vector_bytes);
        }
        for (at, bytes) in [(0, head), (tail, bytes - tail)] {
            if bytes > 0 {
                let result = line::<T, C>(sources, |source| {
                    let mut padded = [0; LINE];
                    ptr::copy_nonoverlapping(source.add(at), padded.as_mut_ptr(), bytes);
                    padded
                });
                for target in targets {
                    ptr::copy_nonoverlapping(result.as_ptr(), target.add(at), bytes);
                }
            }
        }
    }
}

/// # Safety
/// As for a [`Kernel`], with a `range` that is whole cache lines of the targets, on a processor
/// that has vectors of that size.
#[inline(always)]
unsafe fn lines<T: Element, C: Combine>(
    sources: &[*const u8],
    targets: &[*mut u8],
    range: Range<usize>,
    stores: Stores,
    vector_bytes: usize,
) {
    // One loop for each kind of store, so that neither has to ask which it is.
    macro_rules! each_line {
        ($stores:expr) => {{
            // Never beyond the range, where the lines are another rank's to write.
            let prefetch = |at: usize| {
                if at < range.end {
                    targets.iter().for_each(|target| $stores.prefetch(target.wrapping_add(at)));
                }
            };
            range.clone().step_by(LINE).take(PREFETCH_BYTES / LINE).for_each(prefetch);
            for at in (0..range.len() / LINE).map(|index| range.start + index * LINE) {
                // Keeps the compiler from vectorising across lines, which it does with gathers.
                compiler_fence(Ordering::SeqCst);
                prefetch(at + PREFETCH_BYTES);
                // SAFETY: the line lies within each range, and is read before it is written.
                unsafe {
                    let result = line::<T, C>(sources, |from| from.add(at).cast::<Line>().read());
                    for target in targets {
                        $stores.put(result, target.add(at), vector_bytes);
                    }
                }
            }
        }};
    }
    match stores {
        Stores::Cached => each_line!(Stores::Cached),
        Stores::Streaming => each_line!(Stores::Streaming),
    }
}

#[inline(always)]
fn line<T: Element, C: Combine>(sources: &[*const u8], read: impl Fn(*const u8) -> Line) -> Line {
    let mut totals = T::widen(read(sources[0]));
    for &source in &sources[1..] {
        let values = T::widen(read(source));
        for (total, &value) in totals.as_mut().iter_mut().zip(values.as_ref()) {
            *total = C::of(*total, value);
        }
    }
    if C::DIVIDES {
        totals.as_mut().iter_mut().for_each(|total| *total = total.over(sources.len()));
    }
    T::narrow(totals)
}

trait Combine {
    /// Whether the total is divided by the number of sources.
    const DIVIDES: bool = false;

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
    Prod: |a, b| a.times(b);
}

struct Avg;

impl Combine for Avg {
    const DIVIDES: bool = true;

    #[inline(always)]
    fn of<N: Number>(a: N, b: N) -> N {
        a.plus(b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares this processor's kernel with a loop over single elements.
    #[test]
    fn any_range_is_the_same_through_either_kind_of_store() {
        let mut random = fastrand::Rng::with_seed(1);
        let inputs = [(); 3].map(|()| [(); 300].map(|()| bf16::from_f32(random.f32() - 0.5)));
        for (stores, count) in
            [Stores::Cached, Stores::Streaming].map(|s| [(s, 2), (s, 3)]).concat()
        {
            for (first, length) in (0..33).flat_map(|first| [0, 1, 32, 201].map(|n| (first, n))) {
                let mut output = [bf16::ZERO; 300];
                let sources = inputs.each_ref().map(|input| input[first..].as_ptr().cast());
                let (kernel, target) =
                    (reducing(Dtype::Bf16, Redop::Sum), output[first..].as_mut_ptr());
                // SAFETY: each range lies within its own array.
                unsafe { kernel(&sources[..count], &[target.cast()], 2 * length, stores) };
                stores.publish();
                let expected = std::array::from_fn(|index| {
                    let sum = inputs[..count].iter().map(|input| input[index].to_f32()).sum();
                    bf16::from_f32(if (first..first + length).contains(&index) { sum } else { 0.0 })
                });
                assert_eq!(output, expected, "{stores:?}, {length} from {first}");
            }
        }
    }
}
