//! Names cases by the columns in which they differ, so that the others are stated only once.

use crate::model::{CaseKey, Column, text, units};

#[derive(Clone, Copy, Default)]
pub struct Naming<'a> {
    pub tier_names: &'a [String],
}

/// The columns in which the keys are not all alike.
pub fn varying<'a>(keys: impl IntoIterator<Item = &'a CaseKey>) -> Vec<Column> {
    // A series has the size 0, and a barrier or a projection has none. That is no difference.
    let cells = |key: &CaseKey| {
        let mut cells = key.cells();
        cells[Column::MESSAGE_BYTES.index()] = key.message_bytes.to_string();
        cells
    };
    let all: Vec<_> = keys.into_iter().map(cells).collect();
    let varies = |at: usize| all.iter().any(|cells| cells[at] != all[0][at]);
    Column::all().filter(|column| varies(column.index())).collect()
}

/// The default of a column that only some ops have.
fn is_usual(column: &str, cell: &str) -> bool {
    matches!(
        (column, cell),
        ("in_place" | "hccl_alltoall", "false")
            | ("root", "0")
            | ("splits", "even")
            | ("rank_stride" | "width", "1")
            | ("buffers", "plain")
            | ("overlap", "none")
    )
}

impl Naming<'_> {
    /// The series in full, with its tier's name.
    pub fn series(self, key: &CaseKey) -> String {
        let title = key.series_title();
        match key.topology_tier {
            Some(tier) => title.replacen(&format!("tier {tier}"), &self.tier(tier), 1),
            None => title,
        }
    }

    /// The key's values in these columns: "8 ranks, tier 1".
    pub fn label(self, key: &CaseKey, columns: &[Column]) -> String {
        let cells = key.cells();
        // Where the ops differ, "out of place" and the like would be in nearly every label.
        let is_implied = |column: &Column| {
            is_usual(column.name(), &cells[column.index()]) && columns.contains(&Column::OP)
        };
        let filled = columns.iter().filter(|it| !cells[it.index()].is_empty() && !is_implied(it));
        let mut label = String::new();
        let mut previous = "";
        for column in filled {
            let (name, cell) = (column.name(), &cells[column.index()]);
            // "all_reduce bf16 sum in place" reads as one phrase.
            let joins = ["op", "dtype", "redop"].contains(&previous)
                && ["dtype", "redop", "in_place"].contains(&name);
            label += match previous {
                "" => "",
                _ if joins => " ",
                _ => ", ",
            };
            label += &self.phrase(name, cell, key);
            previous = name;
        }
        label
    }

    /// The key's values in all other columns, except those that have their default.
    pub fn rest(self, key: &CaseKey, columns: &[Column]) -> String {
        let cells = key.cells();
        let is_default = |column: &Column| {
            matches!(
                (column.name(), cells[column.index()].as_str()),
                ("variant", "default")
                    | ("placement", "first")
                    | ("submit", "sequential")
                    | ("message_bytes", "0")
            ) || is_usual(column.name(), &cells[column.index()])
                || column.name() == "num_devices" && key.layers.is_some()
        };
        let rest = Column::all().filter(|column| !columns.contains(column) && !is_default(column));
        self.label(key, &Vec::from_iter(rest))
    }

    fn phrase(self, column: &str, cell: &str, key: &CaseKey) -> String {
        match column {
            "in_place" => if key.in_place { "in place" } else { "out of place" }.into(),
            "root" => format!("root {cell}"),
            "splits" => format!("splits {}", text::abridged(cell)),
            "hccl_alltoall" if key.hccl_alltoall => "HcclAlltoAll".into(),
            "hccl_alltoall" => "HcclAlltoAllV".into(),
            "rank_stride" => format!("stride {cell}"),
            "rank_list" => format!("ranks {}", text::abridged(cell)),
            "overlap" => if key.matmul_size.is_some() { "overlap" } else { "no overlap" }.into(),
            "matmul_size" => format!("matmul {cell}"),
            "soak" => column.into(),
            "buffers" => format!("{cell} buffers"),
            "num_devices" => text::count(cell, "rank"),
            "topology_tier" => key.topology_tier.map(|tier| self.tier(tier)).unwrap_or_default(),
            "message_bytes" => units::exact_size(key.message_bytes),
            "width" => format!("width {cell}"),
            "replays" | "tokens" | "layers" => text::count(cell, column.trim_end_matches('s')),
            "in_features" => format!("{cell} in"),
            "out_features" => format!("{cell} out"),
            "input_stride_factor" => format!("stride factor {cell}"),
            _ => cell.into(),
        }
    }

    fn tier(self, tier: u32) -> String {
        match self.tier_names.get(tier as usize) {
            Some(name) => format!("tier {tier} ({name})"),
            None => format!("tier {tier}"),
        }
    }
}

/// A few sizes one by one, and many by their ends.
pub fn sizes(sizes: &[u64]) -> String {
    match sizes {
        &[first, _, _, _, .., last] => {
            format!("{} ({} sizes)", size_range(first, last), sizes.len())
        }
        _ => text::join(sizes.iter().copied().map(units::exact_size), ", "),
    }
}

pub fn size_range(from_bytes: u64, to_bytes: u64) -> String {
    let [from, to] = [from_bytes, to_bytes].map(units::exact_size);
    if from == to { from } else { format!("{from} to {to}") }
}

#[test]
fn a_label_states_only_what_is_not_the_default() {
    use crate::model::{BenchMode, Collective, Dtype, Op};

    let rest = |collective| {
        Naming::default().rest(&CaseKey::new(collective, Some(1), BenchMode::Kernel), &[])
    };
    let plain = Collective::new(Op::AllToAll, Dtype::Bf16, 2);
    assert_eq!(rest(plain), "all_to_all bf16, 2 ranks, tier 1, kernel");
    let other_call = rest(Collective { hccl_alltoall: true, ..plain });
    let keys = [plain, Collective::new(Op::Barrier, Dtype::Bf16, 2)]
        .map(|it| CaseKey::new(it, Some(1), BenchMode::Event));
    let labels = keys.each_ref().map(|key| Naming::default().label(key, &varying(&keys)));
    assert_eq!(labels, ["all_to_all bf16", "barrier"]);
    assert_eq!(other_call, "all_to_all bf16, HcclAlltoAll, 2 ranks, tier 1, kernel");
}
