//! The two 8-bit floating-point formats of the Open Compute Project.

/// A format with so many bits of mantissa.
pub struct Float8<const MANTISSA: u32>;
/// It has no infinity, and only its last code is NaN.
pub type E4m3 = Float8<3>;
pub type E5m2 = Float8<2>;

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

impl<const MANTISSA: u32> Float8<MANTISSA> {
    /// The low bits of an `f32`'s mantissa, which the format lacks.
    const SHIFT: u32 = 23 - MANTISSA;
    const BIAS: u32 = (1 << (6 - MANTISSA)) - 1;
    /// A factor that moves from the format's exponent bias to that of `f32`.
    const REBIAS: f32 = f32::from_bits((254 - Self::BIAS) << 23);
    pub const LARGEST_CODE: u8 = if MANTISSA == 3 { 0x7e } else { 0x7b };

    /// Infinity reads as NaN, since neither is ever an expected value.
    #[inline(always)]
    pub fn to_f32(code: u8) -> f32 {
        let bits = u32::from(code & SIGN) << 24 | u32::from(code & !SIGN) << Self::SHIFT;
        if code & !SIGN > Self::LARGEST_CODE {
            f32::NAN
        } else {
            f32::from_bits(bits) * Self::REBIAS
        }
    }

    /// Rounds to nearest, ties to even, and saturates as GPUs do.
    #[inline(always)]
    pub fn from_f32(value: f32) -> u8 {
        let bits = (value.abs() / Self::REBIAS).to_bits();
        let rounded =
            (bits + (1 << (Self::SHIFT - 1)) - 1 + (bits >> Self::SHIFT & 1)) >> Self::SHIFT;
        let size = if value.is_nan() { NAN } else { rounded.min(Self::LARGEST_CODE.into()) as u8 };
        (value.to_bits() >> 24) as u8 & SIGN | size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_codes_are_those_of_the_specification() {
        assert_eq!(
            [0x01, 0x08, 0x38, 0xfe].map(E4m3::to_f32),
            [0.001953125, 0.015625, 1.0, -448.0]
        );
        assert_eq!([0x01, 0x3c, 0x7b].map(E5m2::to_f32), [1.0 / 65536.0, 1.0, 57344.0]);
        assert!(E4m3::to_f32(0xff).is_nan() && E5m2::to_f32(0xff).is_nan());
        assert_eq!(
            [17.0, 19.0, 1e9].map(|it| E4m3::to_f32(E4m3::from_f32(it))),
            [16.0, 20.0, 448.0]
        );
        for code in (0..=E5m2::LARGEST_CODE).flat_map(|code| [code, code | SIGN]) {
            assert_eq!(
                [E4m3::from_f32(E4m3::to_f32(code)), E5m2::from_f32(E5m2::to_f32(code))],
                [code; 2]
            );
        }
    }
}
