//! An overhead file, from a run that has torch and a native back end as variants.

use std::collections::BTreeSet;

use super::Chosen;
use crate::analysis::dispatch::{self, DispatchOverhead};
use crate::model::{Facts, text};
use crate::store::Run;

pub struct OverheadFile {
    pub text: String,
    pub entries: usize,
    pub warnings: Vec<String>,
}

/// An error says what is wrong with the choice of cases.
pub fn file(chosen: &[Chosen]) -> Result<OverheadFile, String> {
    let [run] = Vec::from_iter(Chosen::runs(chosen))[..] else {
        return Err("an overhead file is made from one run".into());
    };
    let cases = Vec::from_iter(chosen.iter().map(|one| one.case));
    let overheads = dispatch::overheads(&cases, &run.replicates);
    let pairs = BTreeSet::from_iter(overheads.iter().map(|it| [it.torch, it.native]));
    let [torch, native] = match Vec::from_iter(pairs)[..] {
        [pair] => pair,
        [] => {
            return Err(
                "dispatch overhead needs the same cases, in event or batch mode, in a variant \
                        with `backend = \"torch\"` and in one with a native back end"
                    .into(),
            );
        }
        [[torch, native], ..] => {
            return Err(format!(
                "several pairs of variants give an overhead; choose one, such as \
                 --where variant={torch} --where variant={native}"
            ));
        }
    };
    let (torch_versions, native_versions) = (versions(run, torch), versions(run, native));
    let version = |key: &str| torch_versions.get(key).map_or("", String::as_str);
    let (library, backend) = (version("torch_backend"), run.manifest.backend_of(native));
    let description = format!("torch {} with {library}, over {backend}", version("torch"));
    let mut warnings =
        Vec::from_iter(run.manifest.note.iter().map(|note| format!("the run is a {note}")));
    let [own, other] = [&torch_versions, &native_versions].map(|versions| versions.get(library));
    if library != backend || own.zip(other).is_some_and(|(own, other)| own != other) {
        warnings.push(
            "the two variants use different libraries, so the figures hold more than dispatch"
                .into(),
        );
    }
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut lines = vec![format!("# Measured by collplan in run {}.", run.manifest.run_id)];
    lines.extend(warnings.iter().map(|warning| format!("# Warning: {warning}.")));
    lines.push(format!("description = {}", quoted(&description)));
    lines.extend(native_versions.get("cann").map(|cann| format!("cann = {}", quoted(cann))));
    for DispatchOverhead { op, num_devices, us, interval_us, .. } in &overheads {
        let interval =
            interval_us.map(|[low, high]| format!(" # 95% interval: {low:.2} to {high:.2}"));
        let entry = format!("op = \"{op}\"\nnum_devices = {num_devices}\nus = {:.2}", us.max(0.0));
        lines.push(format!("\n[[dispatch_overhead]]\n{entry}{}", interval.unwrap_or_default()));
        if *us < 0.0 {
            let faster =
                format!("{op} on {num_devices} devices was {:.2} us faster through torch", -us);
            warnings.push(format!("{faster}, so its overhead is written as 0"));
        }
    }
    Ok(OverheadFile { text: text::join(lines, "\n"), entries: overheads.len(), warnings })
}

fn versions(run: &Run, variant: &str) -> Facts {
    let node = run.manifest.nodes.iter().find(|node| node.is_of(variant));
    node.map(|node| node.versions.clone()).unwrap_or_default()
}
