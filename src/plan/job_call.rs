//! One call of a job, as the estimates need it.

use super::kinds::written_size;
use crate::model::{BenchMode, CaseKey, Collective, Dtype, Op, Redop, Splits, text, units};

#[derive(Clone, Debug)]
pub struct JobCall {
    pub name: Option<String>,
    pub op: Op,
    /// That of its case, with a tier only if the plan states one.
    pub key: CaseKey,
    pub input_bytes: u64,
    pub per_step: f64,
    pub traced_us: Option<f64>,
    /// The keys of a sweep of this case alone.
    pub(super) sweep_keys: toml::Table,
}

/// How many times `message_bytes` one rank's input is.
pub(super) fn input_parts(op: Op, ranks: u32) -> u64 {
    if matches!(op, Op::ReduceScatter | Op::Scatter) { ranks.into() } else { 1 }
}

impl JobCall {
    /// A call with a plan's defaults for all else.
    pub fn single(op: Op, dtype: Option<Dtype>, input_bytes: u64, ranks: u32) -> Self {
        let collective = Collective {
            redop: op.reduces().then_some(Redop::Sum),
            message_bytes: input_bytes.div_ceil(input_parts(op, ranks)),
            ..Collective::new(op, dtype.unwrap_or(Dtype::Bf16), ranks)
        };
        let keys = [
            ("ops", Some(op.to_string().into())),
            ("num_devices", Some(ranks.into())),
            ("bytes_grid", (input_bytes > 0).then(|| written_size(collective.message_bytes))),
            ("dtype", dtype.map(|dtype| dtype.to_string().into())),
        ];
        Self {
            name: None,
            op,
            key: CaseKey::new(collective, None, BenchMode::Event),
            input_bytes,
            per_step: 1.0,
            traced_us: None,
            sweep_keys: keys
                .into_iter()
                .filter_map(|(key, value)| Some((key.into(), value?)))
                .collect(),
        }
    }

    /// "gradients: all_reduce f32, 30.0 MiB, 8 ranks".
    pub fn title(&self) -> String {
        let Self { op, key, .. } = self;
        let name = self.name.as_ref().map(|name| format!("{}: ", text::one_line(name)));
        let call = match op {
            Op::Barrier => op.to_string(),
            _ => format!("{op} {}, {}", key.dtype, units::rough_size(self.input_bytes)),
        };
        let uneven = (key.splits != Splits::Even).then(|| "uneven".to_owned());
        let spread = match key.rank_list {
            Some(list) => Some(text::number_list(list.ranks().iter().copied())),
            None => (key.rank_stride > 1).then(|| format!("stride {}", key.rank_stride)),
        };
        let parts = [call]
            .into_iter()
            .chain(uneven)
            .chain([text::count(key.num_devices, "rank")])
            .chain(spread);
        name.unwrap_or_default() + &text::join(parts, ", ")
    }

    /// The input of such a call whose case has that size.
    pub fn input_bytes_of(&self, message_bytes: u64) -> u64 {
        message_bytes.saturating_mul(input_parts(self.op, self.key.num_devices))
    }

    /// The first and the last rank of a group that is not the first ranks.
    pub fn spread_ranks(&self) -> Option<[u32; 2]> {
        match (self.key.rank_list.map(|list| list.ranks()), self.key.rank_stride) {
            (Some(&[first, .., last]), _) => Some([first, last]),
            (_, 1) => None,
            (_, stride) => Some([0, stride.saturating_mul(self.key.num_devices - 1)]),
        }
    }

    /// The lines of a plan that measures this call alone.
    pub fn sweep_lines(&self) -> Vec<String> {
        let lines = self.sweep_keys.iter().rev().map(|(key, value)| format!("{key} = {value}"));
        lines.collect()
    }
}
