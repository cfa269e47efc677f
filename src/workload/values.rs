//! The numbers that ranks contribute, and what they reduce to.
//!
//! Every partial result is exact in the dtype, so the order in which a library reduces does not
//! matter. At each index only a few ranks decide the result, and those rotate through all ranks,
//! so a dropped rank shows.

use half::{bf16, f16};

use super::float8::{E4m3, E5m2};
use crate::model::{Collective, Dtype, Redop};

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Signed,
    Unsigned,
    /// With the largest n for which 1/n is a normal number, up to the limit on ranks.
    Float(u32),
}

/// The dtype's class, and a bound up to which it holds every whole number.
fn properties(dtype: Dtype) -> (Class, u64) {
    match dtype {
        Dtype::I8 | Dtype::I32 | Dtype::I64 => (Class::Signed, 127),
        // Moved up by 128, the largest value must stay below the poison, 255.
        Dtype::U8 | Dtype::U32 | Dtype::U64 => (Class::Unsigned, 126),
        Dtype::Bf16 | Dtype::F32 | Dtype::F64 => (Class::Float(u32::MAX), 127),
        Dtype::F16 => (Class::Float(1 << 14), 127),
        Dtype::F8e4m3 => (Class::Float(1 << 6), 16),
        Dtype::F8e5m2 => (Class::Float(1 << 14), 8),
    }
}

impl Collective {
    /// Why no inputs give this collective an exact result.
    pub fn why_unverifiable(&self) -> Option<String> {
        let most = match properties(self.dtype) {
            (Class::Float(most), _) => most,
            (_, exact) if self.dtype.bytes() == 1 => exact as u32 / 2,
            _ => u32::MAX,
        };
        (self.redop == Some(Redop::Avg) && self.ranks > most)
            .then(|| format!("an average of more than {most} ranks is not exact in {}", self.dtype))
    }
}

/// A value of an op that only moves data. In an 8-bit float it is any positive finite number.
pub fn moved(dtype: Dtype, index: u64) -> f64 {
    match dtype {
        Dtype::F8e4m3 | Dtype::F8e5m2 => {
            decode(dtype, &[1 + pick(index, 0, E5m2::LARGEST_CODE.into()) as u8])
        }
        _ => 1.0 + pick(index, 0, 127),
    }
}

/// The values of a reduction.
pub struct Reduction {
    redop: Redop,
    ranks: u64,
    class: Class,
    exact: u64,
    bytes: u64,
}

impl Reduction {
    pub fn new(collective: &Collective, redop: Redop) -> Self {
        let ((class, exact), ranks) = (properties(collective.dtype), collective.ranks.into());
        Self { redop, ranks, class, exact, bytes: collective.dtype.bytes() }
    }

    /// How many ranks decide the result at one index, if there are that many.
    fn deciders(&self) -> u64 {
        match self.redop {
            Redop::Sum => (self.exact / 2).min(16),
            Redop::Min | Redop::Max => 1,
            Redop::Prod => 3,
            Redop::Avg => 2,
        }
    }

    pub fn contribution(&self, rank: u64, index: u64) -> f64 {
        let &Self { redop, ranks, class, exact, .. } = self;
        let decides = (rank + ranks - index * self.deciders() % ranks) % ranks < self.deciders();
        let half = exact.div_ceil(2);
        // Unsigned values differ in their top bit, so a library that compares them as signed shows.
        let ordered = |value: f64| match class {
            Class::Unsigned => (128.0 + value) * (1u64 << (8 * self.bytes - 8)) as f64,
            _ => value,
        };
        let extreme = || half as f64 + pick(index, rank, exact + 1 - half);
        match (redop, decides) {
            (Redop::Sum | Redop::Avg, false) => 0.0,
            (Redop::Prod, false) => 1.0,
            (Redop::Min | Redop::Max, false) => {
                ordered(pick(index, rank, 2 * half - 1) - (half - 1) as f64)
            }
            (Redop::Sum, true) => 1.0 + pick(index, rank, exact / self.deciders()),
            (Redop::Prod, true) => 2.0 + 2.0 * pick(index, rank, 2),
            (Redop::Max, true) => ordered(extreme()),
            (Redop::Min, true) => ordered(-extreme()),
            // Both deciders give the same power of two. Then it does not matter whether a library
            // divides the sum or, as NCCL does, first multiplies each input by 1/n.
            (Redop::Avg, true) if matches!(class, Class::Float(_)) => pick(index, 0, 5).exp2(),
            (Redop::Avg, true) => {
                let most = if self.bytes == 1 { (exact / 2 / ranks).clamp(1, 7) } else { 7 };
                ranks as f64 * (1.0 + pick(index, rank, most))
            }
        }
    }

    pub fn result(&self, index: u64) -> f64 {
        let first = index * self.deciders();
        let deciders =
            (first..first + self.deciders().min(self.ranks)).map(|turn| turn % self.ranks);
        let values = deciders.map(|rank| self.contribution(rank, index));
        match self.redop {
            Redop::Sum | Redop::Min | Redop::Max => values.sum(),
            Redop::Prod => values.product(),
            Redop::Avg => values.sum::<f64>() / self.ranks as f64,
        }
    }
}

/// A hashed whole number below `bound`.
fn pick(index: u64, rank: u64, bound: u64) -> f64 {
    (((mix(index, rank) >> 32) * bound) >> 32) as f64
}

pub fn mix(a: u64, b: u64) -> u64 {
    let round = |x: u64| (x ^ (x >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = round(round(round(a.wrapping_add(1)) ^ b));
    mixed ^ (mixed >> 32)
}

/// The narrow floats are rounded through `f32`, as libraries do.
pub fn encode(dtype: Dtype, value: f64, bytes: &mut Vec<u8>) {
    let single = value as f32;
    match dtype {
        Dtype::Bf16 => bytes.extend(bf16::from_f32(single).to_ne_bytes()),
        Dtype::F16 => bytes.extend(f16::from_f32(single).to_ne_bytes()),
        Dtype::F32 => bytes.extend(single.to_ne_bytes()),
        Dtype::F64 => bytes.extend(value.to_ne_bytes()),
        Dtype::F8e4m3 => bytes.push(E4m3::from_f32(single)),
        Dtype::F8e5m2 => bytes.push(E5m2::from_f32(single)),
        Dtype::I8 | Dtype::U8 => bytes.push(value as i64 as u8),
        Dtype::I32 | Dtype::U32 => bytes.extend((value as i64 as u32).to_ne_bytes()),
        Dtype::I64 | Dtype::U64 => bytes.extend((value as i128 as u64).to_ne_bytes()),
    }
}

pub fn decode(dtype: Dtype, bytes: &[u8]) -> f64 {
    fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
        std::array::from_fn(|index| bytes[index])
    }
    match dtype {
        Dtype::Bf16 => bf16::from_ne_bytes(array(bytes)).into(),
        Dtype::F16 => f16::from_ne_bytes(array(bytes)).into(),
        Dtype::F32 => f32::from_ne_bytes(array(bytes)).into(),
        Dtype::F64 => f64::from_ne_bytes(array(bytes)),
        Dtype::F8e4m3 => E4m3::to_f32(bytes[0]).into(),
        Dtype::F8e5m2 => E5m2::to_f32(bytes[0]).into(),
        Dtype::I8 => i8::from_ne_bytes(array(bytes)).into(),
        Dtype::U8 => bytes[0].into(),
        Dtype::I32 => i32::from_ne_bytes(array(bytes)).into(),
        Dtype::U32 => u32::from_ne_bytes(array(bytes)).into(),
        Dtype::I64 => i64::from_ne_bytes(array(bytes)) as f64,
        Dtype::U64 => u64::from_ne_bytes(array(bytes)) as f64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Op, Word};

    /// Reduces as a library may: in any order, rounding to the dtype at every step.
    fn reduced(collective: &Collective, inputs: &[f64], scales_first: bool) -> f64 {
        let round = |value| {
            let mut bytes = Vec::new();
            encode(collective.dtype, value, &mut bytes);
            decode(collective.dtype, &bytes)
        };
        let (redop, ranks) = (collective.redop.unwrap(), f64::from(collective.ranks));
        let is_float = matches!(properties(collective.dtype).0, Class::Float(_));
        let (scale, divisor) = match redop {
            Redop::Avg if scales_first && is_float => (round(1.0 / ranks), 1.0),
            Redop::Avg => (1.0, ranks),
            _ => (1.0, 1.0),
        };
        let values = inputs.iter().map(|&input| round(round(input) * scale));
        round(
            values.reduce(|a, b| round(crate::workload::reference::combine(redop, a, b))).unwrap()
                / divisor,
        )
    }

    #[test]
    fn every_reduction_is_exact_in_any_order_and_shows_any_dropped_rank() {
        let all =
            Dtype::ALL.iter().flat_map(|&dtype| Redop::ALL.iter().map(move |&it| (dtype, it)));
        for ((dtype, redop), ranks) in all.flat_map(|it| [1, 2, 3, 7, 24, 49, 63].map(|n| (it, n)))
        {
            let collective =
                Collective { redop: Some(redop), ..Collective::new(Op::AllReduce, dtype, ranks) };
            assert_eq!(collective.why_unverifiable(), None);
            let (values, ranks) = (Reduction::new(&collective, redop), u64::from(ranks));
            for index in 1000..1000 + ranks {
                let mut inputs =
                    Vec::from_iter((0..ranks).map(|rank| values.contribution(rank, index)));
                let one = Collective { redop: Some(Redop::Sum), ..collective };
                let expected = reduced(&one, &[values.result(index)], false);
                assert_eq!(reduced(&collective, &inputs, false), expected, "{collective:?}");
                let decider =
                    (index * values.deciders() + index % values.deciders().min(ranks)) % ranks;
                let dropped = inputs.remove(decider as usize);
                assert!(
                    ranks == 1 || reduced(&collective, &inputs, false) != expected,
                    "{collective:?}"
                );
                inputs.push(dropped);
                inputs.reverse();
                assert_eq!(reduced(&collective, &inputs, true), expected, "{collective:?}");
            }
        }
    }
}
