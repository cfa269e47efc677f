//! The families of Ascend chips, and what Huawei's documents say that HCCL lacks on each.

use crate::model::{BenchMode, Dtype, Gap, Op, Submit, Word};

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

    /// Whether HCCL takes collectives in a group, if its release has groups at all.
    pub fn groups_collectives(self) -> bool {
        matches!(self, Self::A2 | Self::A3)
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
        gaps.push(Gap {
            op: Some(Op::Projection),
            dtype: Some(Dtype::F32),
            reason: format!("{soc_name} would round f32 matrices to f16"),
            ..Gap::default()
        });
    }
    if !chip.groups_collectives() {
        gaps.push(Gap { submit: Some(Submit::Grouped), ..lacks("grouped collectives".into()) });
    }
    if chip == Chip::A3 && std::env::var("HCCL_OP_EXPANSION_MODE").is_ok_and(|mode| mode == "AIV") {
        let lack = lacks("broadcast in a graph in AIV mode".into());
        gaps.push(Gap { op: Some(Op::Broadcast), submit: Some(Submit::Graph), ..lack });
    }
    if chip == Chip::First910 {
        gaps.push(Gap { submit: Some(Submit::Graph), ..lacks("graphs".into()) });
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
    let unfused = [Submit::Grouped, Submit::Graph].map(|submit| Gap {
        submit: Some(submit),
        bench_mode: Some(BenchMode::Kernel),
        reason: "HCCL makes no single kernel of a group or a graph; use event or batch mode".into(),
        ..Gap::default()
    });
    let ring = Gap {
        op: Some(Op::SendRecv),
        submit: Some(Submit::Grouped),
        reason: "HCCL does not take HcclBatchSendRecv in a group".into(),
        ..Gap::default()
    };
    let calls = in_place.into_iter().chain(one_rank).chain(unfused).chain([ring]);
    calls.chain(Gap::special_buffers("hccl")).collect()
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
