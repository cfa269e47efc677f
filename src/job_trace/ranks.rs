//! Chooses one rank among the traces of many. All ranks take part in a call, so adding their
//! traces up would count it many times.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::record::{CallKind, RankTrace, TraceFormat};
use super::{TraceOptions, files};
use crate::error::{Error, Result};
use crate::model::{Op, text};

/// The calls and the elements of each op in one step.
type Totals = BTreeMap<Op, [f64; 2]>;

/// Ranks differ a little where sizes follow the data.
const ALIKE_FACTOR: f64 = 1.25;

/// The lowest rank that has calls, with the path of its first file. Files of one rank are added up.
pub fn lowest(paths: &[PathBuf], options: TraceOptions) -> Result<(PathBuf, RankTrace)> {
    let (mut chosen, mut all_totals) = (None::<(PathBuf, RankTrace)>, Vec::new());
    files::each_trace(paths, |path, mut trace| {
        apply(options, &mut trace, path)?;
        all_totals.push(totals(&trace));
        let Some((first_path, first)) = &mut chosen else {
            chosen = Some((path.into(), trace));
            return Ok(());
        };
        let worlds =
            first.world_size.zip(trace.world_size).filter(|_| trace.format != TraceFormat::NcclLog);
        let both_have_calls = !first.calls.is_empty() && !trace.calls.is_empty();
        if both_have_calls && (first.format != trace.format || worlds.is_some_and(|(a, b)| a != b))
        {
            return Err(Error::Input(format!(
                "{} and {} differ in their format or number of ranks; give one kind of trace of one job",
                first_path.display(),
                path.display()
            )));
        }
        let order = |trace: &RankTrace| (trace.calls.is_empty(), trace.rank.unwrap_or(u32::MAX));
        if order(&trace) < order(first) {
            chosen = Some((path.into(), trace));
        } else if both_have_calls && trace.rank.is_some() && trace.rank == first.rank {
            first.steps = first.steps.zip(trace.steps).map(|(a, b)| a.saturating_add(b));
            first.notes.extend(trace.notes);
            trace
                .calls
                .into_iter()
                .for_each(|(call, all)| first.calls.entry(call).or_default().absorb(all));
        }
        Ok(())
    })?;
    let (path, mut trace) = chosen.ok_or_else(|| Error::Input("no trace was given".into()))?;
    let own = totals(&trace);
    let others =
        all_totals.iter().filter(|other| !other.is_empty() && !are_alike(&own, other)).count();
    if others > 0 {
        trace.notes.insert(format!(
            "Left out: the calls of {} that differ from these, as the stages of a pipeline do. \
             Give such a file alone for a plan of its rank.",
            text::count(others, "trace")
        ));
    }
    Ok((path, trace))
}

fn apply(options: TraceOptions, trace: &mut RankTrace, path: &Path) -> Result<()> {
    // A log shows only the largest group.
    let stated = trace.world_size.filter(|_| trace.format != TraceFormat::NcclLog);
    if let Some((stated, given)) = stated.zip(options.world_size).filter(|(a, b)| a != b) {
        let path = path.display();
        return Err(Error::Input(format!(
            "{path} is of {stated} ranks, not of --world-size {given}"
        )));
    }
    trace.world_size = options.world_size.or(trace.world_size);
    trace.steps = options.steps.or(trace.steps);
    if trace.steps.is_none() && trace.format != TraceFormat::NcclLog {
        trace.steps = Some(1);
        trace.notes.insert(
            "Assumed: the trace, which marks no steps, is one step; --steps N changes that.".into(),
        );
    }
    Ok(())
}

fn totals(trace: &RankTrace) -> Totals {
    let mut totals = Totals::new();
    for (record, occurrences) in &trace.calls {
        let op = match record.kind {
            Some(CallKind::Collective(op)) => op,
            _ => Op::SendRecv,
        };
        let calls = occurrences.count as f64 / f64::from(trace.steps.unwrap_or(1));
        let elements = record.input.or(record.part).or(record.output).unwrap_or(0);
        let total = totals.entry(op).or_default();
        *total = [total[0] + calls, total[1] + calls * elements as f64];
    }
    totals
}

fn are_alike(a: &Totals, b: &Totals) -> bool {
    let mut figures = a.values().flatten().zip(b.values().flatten());
    a.keys().eq(b.keys()) && figures.all(|(a, b)| a.max(*b) <= ALIKE_FACTOR * a.min(*b))
}
