//! Converts a cache line of `f16` at a time. The conversions of `half` cost a call for each slice, which is many times the
//! work of one line.

#![allow(unsafe_code)]

use super::element::{Element, HALVES, Line};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0x7c00;
/// From the exponent bias of `f16` to that of `f32`.
const REBIAS: u32 = (127 - 15) << 23;
/// The last bit of this number equals the smallest `f16`, so adding it rounds a subnormal one
/// and leaves its bits at the bottom.
const SUBNORMAL_FLOOR: f32 = 0.5;

/// By arithmetic without branches.
pub struct Portable;

impl Element for Portable {
    type Number = f32;
    type Wide = [f32; HALVES];

    #[inline(always)]
    fn widen(line: Line) -> Self::Wide {
        let mut wide = [0.0; HALVES];
        for (value, bits) in wide.iter_mut().zip(bytemuck::cast::<_, [u16; HALVES]>(line)) {
            let (sign, size) = (u32::from(bits) << 16 & SIGN, u32::from(bits) & 0x7fff);
            let subnormal = f32::from_bits(SUBNORMAL_FLOOR.to_bits() | size) - SUBNORMAL_FLOOR;
            let normal = (size << 13) + if size < INFINITY { REBIAS } else { 2 * REBIAS };
            *value = f32::from_bits(sign | if size < 0x400 { subnormal.to_bits() } else { normal });
        }
        wide
    }

    #[inline(always)]
    fn narrow(wide: Self::Wide) -> Line {
        let mut halves = [0u16; HALVES];
        for (half, value) in halves.iter_mut().zip(wide) {
            let bits = value.abs().to_bits();
            let subnormal = (value.abs() + SUBNORMAL_FLOOR).to_bits();
            let rounded = bits.wrapping_sub(REBIAS).wrapping_add(0xfff + (bits >> 13 & 1)) >> 13;
            let finite = if bits < REBIAS + (1 << 23) { subnormal } else { rounded.min(INFINITY) };
            let size = if value.is_nan() { INFINITY | 0x200 } else { finite };
            *half = ((value.to_bits() & SIGN) >> 16 | size) as u16;
        }
        bytemuck::cast(halves)
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::{
        __m128i, __m256, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph,
    };

    use super::{Element, HALVES, Line};

    /// Only for a processor that has F16C.
    pub struct F16c;

    impl Element for F16c {
        type Number = f32;
        type Wide = [f32; HALVES];

        #[inline(always)]
        fn widen(line: Line) -> Self::Wide {
            let [a, b, c, d]: [__m128i; 4] = bytemuck::cast(line);
            // SAFETY: this type is chosen only where the processor has the instruction.
            bytemuck::cast(unsafe {
                [_mm256_cvtph_ps(a), _mm256_cvtph_ps(b), _mm256_cvtph_ps(c), _mm256_cvtph_ps(d)]
            })
        }

        #[inline(always)]
        fn narrow(wide: Self::Wide) -> Line {
            let mut parts: [__m128i; 4] = bytemuck::Zeroable::zeroed();
            for (part, eight) in parts.iter_mut().zip(bytemuck::cast::<_, [__m256; 4]>(wide)) {
                // SAFETY: as above.
                *part = unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(eight) };
            }
            bytemuck::cast(parts)
        }
    }
}
