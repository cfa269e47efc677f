//! Describes a run as a source of rows.

use std::collections::BTreeSet;

use super::provenance::RowSource;
use crate::backend::Chip;
use crate::model::{DEFAULT_VARIANT, Facts, Stack, hcom, text};
use crate::store::Run;

impl RowSource {
    /// Without rows. A fact on which the nodes differ lists all its values.
    pub fn new(run: &Run, variant: &str) -> Self {
        let manifest = &run.manifest;
        let nodes = || manifest.nodes.iter().filter(|node| node.is_of(variant));
        let fact = |of: &dyn Fn(&Stack) -> Option<String>| {
            let values = BTreeSet::from_iter(nodes().filter_map(of));
            (!values.is_empty()).then(|| text::join(values, ", "))
        };
        let version =
            |key: &String| Some((key.clone(), fact(&|it| it.versions.get(key).cloned())?));
        let versions = |node: &Stack| Facts::from_iter(node.versions.keys().filter_map(version));
        Self {
            run_id: manifest.run_id.clone(),
            variant: (variant != DEFAULT_VARIANT).then(|| variant.into()),
            started: manifest.started,
            backend: nodes().next().map_or(&manifest.backend, |node| &node.backend).clone(),
            grid_shape: manifest.grid_shape.clone(),
            soc: fact(&|node| node.hardware.get("device_model").cloned()),
            expansion_mode: fact(&|node| expansion_mode(node, manifest.import.is_some())),
            selection: String::new(),
            forced: Vec::new(),
            cautions: manifest.cautions.clone(),
            overhead_unknown: run.may_include_overhead(),
            versions: nodes().next().map(versions),
            rows: Vec::new(),
        }
    }
}

/// A run of the first release did not record the mode, but its chip and variables give it.
fn expansion_mode(node: &Stack, is_imported: bool) -> Option<String> {
    match node.used.get(hcom::EXPANSION_MODE) {
        Some(modes) => Some(text::join(modes, ", ")),
        None if is_imported || node.backend != super::hcom::HCCL => None,
        None => {
            let given = node.tuning.get(hcom::EXPANSION_VARIABLE).map_or("", String::as_str);
            Chip::expansion_mode(node.hardware.get("device_model")?, given).ok()
        }
    }
}
