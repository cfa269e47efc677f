//! How each op scales with the device count, in sentences and plots.

mod picture;
mod sites;

use serde::Serialize;

use self::sites::RunSites;
use super::document::{Document, Plots};
use super::naming;
use super::view::View;
use crate::analysis::scaling::{
    GroupShape, GroupSites, OpFamily, ScalingKind, ScalingVerdict, ShapePoint, SlowShape,
};
use crate::model::units::{exact_size, factor, rough_time, stored, three_digits};
use crate::model::{CaseKey, Placement, text};

/// One fault slows every op, so the terminal has only the worst few.
const MOST_ANSWERS: usize = 2;

/// A group or a tier that is slow.
#[derive(Serialize)]
pub struct ScalingFinding {
    kind: ScalingKind,
    /// The slow series, and the one that it is compared with.
    series: CaseKey,
    against: CaseKey,
    from_bytes: u64,
    to_bytes: u64,
    /// Its time over the longest ordinary one, at `to_bytes`.
    excess: f64,
    claim: String,
    grounds: String,
}

/// The report's section.
#[derive(Serialize)]
pub struct ScalingSection {
    findings: Vec<ScalingFinding>,
    /// What was compared.
    summary: String,
    plots: Plots,
}

impl View<'_> {
    /// The worst first.
    pub fn scaling_findings(&self) -> Vec<ScalingFinding> {
        let (families, sites) = (OpFamily::all(self.measured()), RunSites::new(&self.run.manifest));
        let slow = ScalingVerdict::new(&families, &sites).slow;
        slow.iter().map(|slow| finding(slow, self, &sites)).collect()
    }

    pub(super) fn scaling_answers(&self) -> Vec<String> {
        let findings = self.scaling_findings();
        let more = findings.len().checked_sub(MOST_ANSWERS).filter(|&more| more > 0);
        let more = more.map(|more| format!("The report names {more} more under Scaling."));
        let worst = findings.iter().take(MOST_ANSWERS);
        worst.map(|it| format!("{}. {}", it.claim, it.grounds)).chain(more).collect()
    }
}

impl ScalingSection {
    /// `None` where no op was measured on several device counts or compared across tiers.
    pub fn new(view: &View, document: &mut Document) -> Option<Self> {
        let manifest = &view.run.manifest;
        let (families, sites) = (OpFamily::all(view.measured()), RunSites::new(manifest));
        let verdict = ScalingVerdict::new(&families, &sites);
        let drawable = Vec::from_iter(families.iter().filter(|it| picture::has_several_counts(it)));
        (!drawable.is_empty() || verdict.tiers_compared > 0).then(|| Self {
            findings: verdict.slow.iter().map(|slow| finding(slow, view, &sites)).collect(),
            summary: summary(&verdict),
            plots: document.add_plots(&drawable, |it| picture::of(it, &verdict.slow, manifest)),
        })
    }
}

fn summary(verdict: &ScalingVerdict) -> String {
    let slow = |kind| verdict.slow.iter().filter(|it| it.kind == kind).count();
    let outcome = |compared, against, kind| {
        let slow = match slow(kind) {
            0 => "none is".into(),
            1 => "1 is".into(),
            count => format!("{count} are"),
        };
        (compared > 0)
            .then(|| format!("Of {compared} series compared with {against}, {slow} slow."))
    };
    let groups = outcome(verdict.groups_compared, "smaller groups", ScalingKind::Group);
    let groups = groups.unwrap_or_else(|| {
        "No group is compared with its parts. That takes a smaller group of the same tier, with as \
         many ranks on each node, and ranks that do not share a device or one node's CPUs."
            .into()
    });
    let tiers = outcome(verdict.tiers_compared, "an outer tier", ScalingKind::Tier);
    text::join([groups].into_iter().chain(tiers), " ")
}

fn finding(slow: &SlowShape, view: &View, sites: &RunSites) -> ScalingFinding {
    let &SlowShape { kind, shape, against, points, ordinary_us } = slow;
    let (largest, naming) = (slow.largest(), view.naming());
    let (from_bytes, to_bytes) = (points[0].message_bytes, largest.message_bytes);
    let columns = naming::varying([&shape.key, &against.key]);
    let mut other = naming.label(&against.key, &columns);
    if against.groups > 1 {
        other += &format!(", the slowest of {}", against.groups);
    }
    let (predicate, total_bytes) = match kind {
        ScalingKind::Group => ("much slower than its parts suggest", largest.total_bytes),
        ScalingKind::Tier => {
            let same_share = largest.total_bytes as f64 * against.ranks() / shape.ranks();
            ("slower than the tier around it", same_share as u64)
        }
    };
    let theirs = against.nearest(total_bytes, |point| point.total_bytes);
    let own = figures(shape, largest, largest.median_us);
    let theirs = figures(against, theirs, theirs.worst_median_us);
    let excess = factor(slow.excess());
    let mut sentences = vec![format!("It takes {own}, against {theirs} on {other}.")];
    sentences.extend((kind == ScalingKind::Group).then(|| {
        format!("That is {excess} the {} that its further ranks explain.", rough_time(ordinary_us))
    }));
    let when = match points.iter().any(|point| point.replicates > 1) {
        true => "in every replicate",
        false => "in its only replicate",
    };
    let sizes = shape.key.if_sized(format!(" at {}", naming::size_range(from_bytes, to_bytes)));
    sentences.push(format!("It is slow{} {when}.", sizes.unwrap_or_default()));
    sentences.extend((kind == ScalingKind::Group).then(|| advice(slow, sites)).flatten());
    let note = view.run.manifest.note.as_ref();
    sentences.extend(note.map(|_| "Its ranks may also have shared CPUs or devices.".into()));
    ScalingFinding {
        kind,
        series: shape.key.clone(),
        against: against.key.clone(),
        from_bytes,
        to_bytes,
        excess: stored(slow.excess()),
        claim: format!("{} is {predicate}", naming.series(&shape.key)),
        grounds: sentences.join(" "),
    }
}

/// "40.1 ms for 1 GiB (51.3 GB/s)".
fn figures(shape: &GroupShape, point: &ShapePoint, us: f64) -> String {
    let sized = shape.busbw_gb_per_s(point, us).map(|busbw| {
        format!(" for {} ({} GB/s)", exact_size(point.message_bytes), three_digits(busbw))
    });
    rough_time(us) + &sized.unwrap_or_default()
}

/// A smaller group leaves out some of the larger one's devices, unless it was placed on them all.
fn advice(slow: &SlowShape, sites: &RunSites) -> Option<String> {
    let part = &slow.against.key;
    let units = sites.spread(&slow.shape.key)?.units as usize;
    if part.placement == Placement::Pairs && slow.against.groups >= units * (units - 1) / 2 {
        return None;
    }
    Some("The smaller group leaves out some devices, so one of those may be slow.".into())
}
