//! The families of Ascend chips, and what Huawei's documents say that HCCL lacks on each.

use crate::model::{BenchMode, Dtype, Op, Redop, Submit, Unsupported, Word};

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

pub fn unsupported(soc_name: &str, expansion_mode: &str) -> Vec<Unsupported> {
    let chip = Chip::of(soc_name);
    let lacks = |what: String| Unsupported {
        reason: format!("HCCL has no {what} on {soc_name}"),
        ..Unsupported::default()
    };
    let mut unsupported = unsupported_on_every_chip();
    if chip != Chip::Other {
        for dtype in [Dtype::F64, Dtype::U8, Dtype::U32, Dtype::U64] {
            unsupported.extend(Op::ALL.iter().filter(|op| op.reduces()).map(|&op| Unsupported {
                op: Some(op),
                dtype: Some(dtype),
                ..lacks(format!("{dtype} {op}"))
            }));
        }
        let of_dtype = |dtype: Dtype, what| Unsupported { dtype: Some(dtype), ..lacks(what) };
        unsupported.extend([Dtype::F8e4m3, Dtype::F8e5m2].map(|it| of_dtype(it, it.to_string())));
        let product = of_dtype(Dtype::Bf16, "prod of bf16".into());
        unsupported.push(Unsupported { redop: Some(Redop::Prod), ..product });
    }
    if matches!(chip, Chip::First910 | Chip::Duo) {
        unsupported.push(Unsupported { dtype: Some(Dtype::Bf16), ..lacks("bf16".into()) });
        unsupported.push(Unsupported {
            products: true,
            dtype: Some(Dtype::F32),
            reason: format!("{soc_name} would round f32 matrices to f16"),
            ..Unsupported::default()
        });
    }
    if !chip.groups_collectives() {
        unsupported.push(Unsupported {
            submit: Some(Submit::Grouped),
            ..lacks("grouped collectives".into())
        });
    }
    if chip == Chip::A3 && expansion_mode == "AIV" {
        let unavailable = lacks("broadcast in a graph in AIV mode".into());
        unsupported.push(Unsupported {
            op: Some(Op::Broadcast),
            submit: Some(Submit::Graph),
            ..unavailable
        });
    }
    if chip == Chip::First910 {
        unsupported.push(Unsupported { submit: Some(Submit::Graph), ..lacks("graphs".into()) });
        unsupported.extend([3, 5, 6, 7].map(|ranks| Unsupported {
            num_devices: Some(ranks),
            ..lacks(format!("groups of {ranks}"))
        }));
    }
    if chip == Chip::Duo {
        let ops = [Op::Broadcast, Op::Reduce, Op::SendRecv, Op::Scatter];
        unsupported.extend(ops.map(|op| Unsupported { op: Some(op), ..lacks(op.to_string()) }));
    }
    unsupported
}

fn unsupported_on_every_chip() -> Vec<Unsupported> {
    let in_place = [Op::AllGather, Op::ReduceScatter, Op::Scatter].map(|op| Unsupported {
        op: Some(op),
        in_place: Some(true),
        reason: format!("HCCL does not document {op} in place"),
        ..Unsupported::default()
    });
    let alone = |reason: &str| Unsupported {
        num_devices: Some(1),
        reason: reason.into(),
        ..Unsupported::default()
    };
    let one_rank = [
        Unsupported { op: Some(Op::SendRecv), ..alone("HCCL does not document a send to oneself") },
        Unsupported {
            bench_mode: Some(BenchMode::Kernel),
            ..alone("one HCCL rank only copies, which need not leave a record in the profile")
        },
    ];
    let unfused = [Submit::Grouped, Submit::Graph].map(|submit| Unsupported {
        submit: Some(submit),
        bench_mode: Some(BenchMode::Kernel),
        reason: "HCCL makes no single kernel of a group or a graph; use event or batch mode".into(),
        ..Unsupported::default()
    });
    let ring = Unsupported {
        op: Some(Op::SendRecv),
        submit: Some(Submit::Grouped),
        reason: "HCCL does not take HcclBatchSendRecv in a group".into(),
        ..Unsupported::default()
    };
    let lacks =
        |what| Unsupported { reason: format!("HCCL has no {what}"), ..Unsupported::default() };
    let absent = [
        Unsupported { op: Some(Op::Gather), ..lacks("gather") },
        Unsupported { redop: Some(Redop::Avg), ..lacks("avg") },
    ];
    let calls = absent.into_iter().chain(in_place).chain(one_rank).chain(unfused).chain([ring]);
    calls.chain(Unsupported::special_buffers("hccl")).collect()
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
