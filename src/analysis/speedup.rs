//! Each case's time against that of its baseline.

use std::collections::HashMap;

use super::CaseSummary;
use crate::model::units::stored;
use crate::model::{CaseKey, Column, SpeedupOver, VariantRecord, Word};

/// Which case each case is compared with.
#[derive(Clone, Copy)]
pub struct Baselines<'a> {
    pub over: SpeedupOver,
    /// Empty where the run has only the default one.
    pub variants: &'a [VariantRecord],
}

type Cells = [String; CaseKey::COLUMNS.len()];

impl Baselines<'_> {
    pub fn column(&self) -> Column {
        self.over.name().parse().expect("speedup is over an identifying column")
    }

    /// The identifying cells of the case's baseline, which may be the case itself.
    pub fn baseline(&self, key: &CaseKey) -> Option<Cells> {
        let changes: &[(&str, &str)] = match self.over {
            SpeedupOver::Variant if self.variants.len() < 2 => return None,
            SpeedupOver::Variant => {
                let own = self.variants.iter().find(|variant| variant.name == key.variant)?;
                &[("variant", &own.baseline)]
            }
            SpeedupOver::Submit => &[("submit", "sequential"), ("replays", "")],
            SpeedupOver::Formulation => &[("formulation", "batched")],
            SpeedupOver::Buffers => &[("buffers", "plain")],
        };
        let mut cells = key.cells();
        for (column, cell) in CaseKey::COLUMNS.iter().zip(&mut cells) {
            if *column == self.over.name() && cell.is_empty() {
                return None;
            }
            if let Some((_, value)) = changes.iter().find(|(changed, _)| changed == column) {
                *cell = (*value).into();
            }
        }
        Some(cells)
    }

    /// Fills in `speedup` wherever both cases have a median.
    pub fn apply(&self, cases: &mut [CaseSummary]) {
        let baselines: Vec<_> = cases.iter().map(|case| self.baseline(&case.key)).collect();
        if baselines.iter().all(Option::is_none) {
            return;
        }
        let medians: HashMap<_, _> = cases
            .iter()
            .filter_map(|case| Some((case.key.cells(), case.figures.median_us?)))
            .collect();
        for (case, baseline) in cases.iter_mut().zip(baselines) {
            let baseline_us = baseline.and_then(|cells| medians.get(&cells).copied());
            let own = case.figures.median_us.filter(|&us| us > 0.0);
            case.figures.speedup =
                baseline_us.zip(own).map(|(baseline_us, own)| stored(baseline_us / own));
        }
    }
}
