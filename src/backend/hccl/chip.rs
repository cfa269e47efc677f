//! The families of Ascend chips, and what Huawei's documents say that HCCL lacks on each.

use crate::model::{BenchMode, Dtype, Gap, Op, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    A3,
    A2,
    /// The first Atlas training series.
    First910,
    /// Atlas 300I Duo.
    Duo,
    /// Ascend 950, or a chip that collplan does not know. HCCL's own errors say what it lacks.
    Other,
}

impl Chip {
    pub fn of(soc_name: &str) -> Self {
        match soc_name.strip_prefix("Ascend").unwrap_or_default().as_bytes() {
            [b'9', b'1', b'0', b'_', b'9', b'3', ..] => Self::A3,
            [b'9', b'1', b'0', b'B', b'1'..=b'9', ..] => Self::A2,
            b"910" | b"910A" | b"910B" | b"910ProA" | b"910ProB" | b"910PremiumA" => Self::First910,
            [b'3', b'1', b'0', b'P', ..] => Self::Duo,
            _ => Self::Other,
        }
    }
}

pub fn gaps(soc_name: &str) -> Vec<Gap> {
    let chip = Chip::of(soc_name);
    let lacks = |what: String| Gap {
        reason: format!("HCCL has no {what} on {soc_name}"),
        ..Gap::default()
    };
    let mut gaps = gaps_of_every_chip();
    if chip != Chip::Other {
        gaps.extend(Op::ALL.iter().filter(|op| op.reduces()).map(|&op| Gap {
            op: Some(op),
            dtype: Some(Dtype::F64),
            ..lacks(format!("f64 {op}"))
        }));
    }
    if matches!(chip, Chip::First910 | Chip::Duo) {
        gaps.push(Gap { dtype: Some(Dtype::Bf16), ..lacks("bf16".into()) });
    }
    if chip == Chip::First910 {
        gaps.extend(
            [3, 5, 6, 7].map(|ranks| Gap {
                num_devices: Some(ranks),
                ..lacks(format!("groups of {ranks}"))
            }),
        );
    }
    if chip == Chip::Duo {
        let ops = [Op::Broadcast, Op::Reduce, Op::SendRecv];
        gaps.extend(ops.map(|op| Gap { op: Some(op), ..lacks(op.to_string()) }));
    }
    gaps
}

fn gaps_of_every_chip() -> Vec<Gap> {
    let in_place = [Op::AllGather, Op::ReduceScatter].map(|op| Gap {
        op: Some(op),
        in_place: Some(true),
        reason: format!("HCCL does not document {op} in place"),
        ..Gap::default()
    });
    let alone =
        |reason: &str| Gap { num_devices: Some(1), reason: reason.into(), ..Gap::default() };
    let one_rank = [
        Gap { op: Some(Op::SendRecv), ..alone("HCCL does not document a send to oneself") },
        Gap {
            bench_mode: Some(BenchMode::Kernel),
            ..alone("one HCCL rank only copies, which need not leave a record in the profile")
        },
    ];
    in_place.into_iter().chain(one_rank).chain(Gap::beyond_plain_calls("hccl")).collect()
}

#[test]
fn soc_names_are_told_apart() {
    for (name, chip) in [
        ("Ascend910_9391", Chip::A3),
        ("Ascend910B2C", Chip::A2),
        ("Ascend910B4-1", Chip::A2),
        ("Ascend910B", Chip::First910),
        ("Ascend310P3", Chip::Duo),
        ("Ascend910_9599", Chip::Other),
        ("Ascend950", Chip::Other),
    ] {
        assert_eq!(Chip::of(name), chip, "{name}");
    }
}
