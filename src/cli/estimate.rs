//! `collplan estimate`: the time of one call, or of a job's step, from a run of other sizes.

use std::path::PathBuf;

use clap::{Args, value_parser};
use serde::Serialize;

use super::diff::Named;
use super::{Global, job, output};
use crate::analysis::job::{PriceList, Step};
use crate::error::{Error, Exit, Result};
use crate::model::units::{self, exact_size, rough_time, stored};
use crate::model::{CaseKey, Condition, Dtype, Op, Selector, Word, text};
use crate::plan::{JobCall, limits};
use crate::report::job::{StepView, require_measured};

/// Estimate a job's communication per step, or the time of one call, from any run
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan estimate latest --job job.toml\n  \
                        collplan estimate latest --op all_reduce --bytes 37MB --num-devices 8")]
pub struct EstimateArgs {
    /// A path, run ID, label, unique prefix or `latest`; RUN:VARIANT for one variant
    run: String,
    /// A plan with [[collective]] tables [default: the run's own]
    #[arg(long, value_name = "PLAN", conflicts_with_all = ["op", "bytes", "num_devices", "dtype"])]
    job: Option<PathBuf>,
    /// The op of the one call
    #[arg(long, value_parser = Op::parse, requires = "num_devices")]
    op: Option<Op>,
    /// One rank's input. K, M and G are powers of 1024
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size, requires = "op")]
    bytes: Option<u64>,
    /// The ranks of its group
    #[arg(long, value_name = "N", requires = "op")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(limits::RANKS)))]
    num_devices: Option<u32>,
    /// Its dtype, where the run has several
    #[arg(long, value_parser = Dtype::parse, requires = "op")]
    dtype: Option<Dtype>,
    /// Use only these series, such as `bench_mode=kernel`
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<Condition>,
}

#[derive(Serialize)]
struct CallJson<'a> {
    us: f64,
    error_percent: Option<f64>,
    low_us: Option<f64>,
    high_us: Option<f64>,
    interpolated: bool,
    beside_cliff: bool,
    input_bytes: u64,
    /// The input sizes that it comes from.
    measured_bytes: [u64; 2],
    #[serde(flatten)]
    key: &'a CaseKey,
    notes: &'a [String],
}

impl EstimateArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let named = Named::open(&self.run, None, global)?;
        let (run, variant) = (&named.run, named.side().variant);
        let id = &run.manifest.run_id;
        run.damage().iter().for_each(|damage| output::warn(damage));
        run.manifest.note.iter().for_each(|note| output::warn(&format!("{id} is a {note}")));
        if run.manifest.is_unfinished() {
            output::warn(&format!("{id} is unfinished ({})", run.manifest.status));
        }
        let variant = variant
            .map(|name| Condition::new("variant", name))
            .transpose()
            .map_err(Error::Input)?;
        let selector = Selector::from_iter(self.conditions.iter().cloned().chain(variant));
        let summary = run.medians();
        let selected = summary.iter().filter(|case| selector.selects(&case.key));
        let lists = PriceList::all(selected, &run.replicates, &run.manifest.grid_shape);
        let list = match &lists[..] {
            [list] => list,
            [] => return Err(Error::Input(format!("no case of {id} has {selector}"))),
            several => {
                let names = text::some_of(several.iter().map(|list| list.variant));
                return Err(Error::Input(format!(
                    "{id} has the variants {names}; name one as RUN:VARIANT"
                )));
            }
        };
        if let Some((op, ranks)) = self.op.zip(self.num_devices) {
            return self.one_call(op, ranks, list, id, global).map(|()| Exit::Done);
        }

        let calls = self.job.as_deref().map_or_else(|| run.job(), job::read)?;
        if calls.is_empty() {
            let advice = "give --job PLAN, or --op, --bytes and --num-devices";
            return Err(Error::Input(format!("the plan of {id} has no [[collective]]; {advice}")));
        }
        require_measured(&calls, list, id)?;
        let step = Step::new(&calls, list);
        if !step.has_time() {
            let first = &step.calls[0];
            let cause = format!("{}: {}", first.call.title, first.notes.join("; "));
            return Err(Error::Input(format!(
                "{id} has a time for none of the calls, such as {cause}"
            )));
        }
        match global.json {
            true => output::json(&step)?,
            false => output::print(&text::join(
                StepView::of_steps(&[step]).map(|it| job::page(it, usize::MAX)),
                "",
            ))?,
        }
        Ok(Exit::Done)
    }

    fn one_call(
        &self,
        op: Op,
        ranks: u32,
        list: &PriceList,
        id: &str,
        global: &Global,
    ) -> Result<()> {
        let bytes = match (op, self.bytes) {
            (Op::Barrier, _) => 0,
            (_, Some(bytes @ 1..)) => bytes,
            _ => return Err(Error::Input(format!("{op} needs --bytes, with a size above zero"))),
        };
        let call = JobCall::single(op, self.dtype, bytes, ranks);
        require_measured(std::slice::from_ref(&call), list, id)?;
        let mut price = (list.price(&call)).map_err(|cause| {
            Error::Input(format!("{id} has no time for {}: {cause}", call.title()))
        })?;
        // The series is printed in full, and only a dtype was asked of it.
        price.substitutes.retain(|column| self.dtype.is_some() && column.starts_with("dtype"));
        let (us, factor, notes) = (price.us, price.error_factor(), price.notes());
        let measured_bytes = price.measured_bytes.map(|bytes| call.input_bytes_of(bytes));
        if global.json {
            return output::json(&CallJson {
                us: stored(us),
                error_percent: factor.map(|factor| stored(100.0 * (factor - 1.0))),
                low_us: factor.map(|factor| stored(us / factor)),
                high_us: factor.map(|factor| stored(us * factor)),
                interpolated: price.is_interpolated(),
                beside_cliff: price.cliff.is_some(),
                input_bytes: bytes,
                measured_bytes,
                key: &price.key,
                notes: &notes,
            });
        }
        let error =
            factor.map_or(", from one replicate and so with no interval".into(), |factor| {
                let [low, high] = [us / factor, us * factor].map(rough_time);
                format!(", with an error of {:.1}% ({low} to {high})", 100.0 * (factor - 1.0))
            });
        let [from, to] = measured_bytes.map(exact_size);
        let source = match price.is_interpolated() {
            true => format!("interpolated between {from} and {to}"),
            false => format!("measured at {from}"),
        };
        let lines = [
            format!("{op} of {}: {}{error}", exact_size(bytes), rough_time(us)),
            format!("{source} in the series {}", price.key.series_title()),
        ];
        output::print(&text::join(lines.iter().chain(&notes), "\n"))
    }
}
