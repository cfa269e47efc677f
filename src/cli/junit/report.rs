//! Verdicts as JUnit XML, for CI systems. A report has a failure exactly if the command does not
//! exit 0. Test names do not depend on the outcome, so that CI can follow a test from run to run.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use tera::{Context, Tera};

use crate::analysis::diff::{CaseDiff, Finding};
use crate::analysis::expect::Checked;
use crate::analysis::{CaseSummary, Series};
use crate::model::units::{exact_size, percent_change, rough_time};
use crate::model::{Status, text};
use crate::report::diff::Diff;

#[derive(Default)]
pub struct Junit {
    suites: Vec<Suite>,
}

#[derive(Serialize)]
struct Suite {
    name: String,
    failures: usize,
    skipped: usize,
    tests: Vec<Test>,
}

#[derive(Serialize)]
struct Test {
    name: String,
    /// One line for each. Empty if the test passed.
    failures: Vec<String>,
    /// The reason, if the test was skipped.
    skipped: Option<String>,
}

impl Test {
    fn new(name: &str, failures: impl IntoIterator<Item = String>) -> Self {
        let failures = failures.into_iter().map(|line| xml_text(&line)).collect();
        Self { name: xml_text(name), failures, skipped: None }
    }
}

impl Junit {
    /// A test for each series of a run. `name` is that of its plan, here and below.
    pub fn add_cases(&mut self, name: &str, summary: &[CaseSummary]) {
        let tests = Series::all(summary).into_iter().map(|Series { key, cases, .. }| {
            let has =
                |case: &&&CaseSummary| !matches!(case.figures.status, Status::Ok | Status::Skipped);
            let failures = cases.iter().filter(has).map(|CaseSummary { key, figures, .. }| {
                format!("{}: {key}: {}", figures.status, figures.reason)
            });
            let is_skipped = cases.iter().all(|case| case.figures.status == Status::Skipped);
            let skipped = is_skipped.then(|| xml_text(&cases[0].figures.reason));
            Test { skipped, ..Test::new(&key.series_title(), failures) }
        });
        self.add_suite(&format!("{name}.cases"), tests.collect());
    }

    /// A test for each series, and one for the reasons that are about no particular case.
    pub fn add_diff(&mut self, name: &str, diff: &Diff) {
        let failing = diff.reasons.iter().filter(|reason| reason.fails);
        let of_cases = failing.clone().flat_map(|reason| &reason.case_ids);
        let of_cases: HashSet<_> = of_cases.collect();
        let of_run = failing.filter(|reason| reason.case_ids.is_empty());
        let mut tests = vec![Test::new("the whole run", of_run.map(|it| it.message.clone()))];
        let findings = &diff.comparison.findings;
        let finding_of: HashMap<_, _> = (findings.iter().enumerate())
            .flat_map(|(at, finding)| finding.case_ids.iter().map(move |id| (id, at)))
            .collect();
        tests.extend(diff.comparison.series().map(|cases| {
            let failed = cases.iter().filter(|case| of_cases.contains(&case.case_id));
            let own = failed.clone().filter_map(|case| finding_of.get(&case.case_id));
            let evidence = BTreeSet::from_iter(own).into_iter().map(|&at| evidence(&findings[at]));
            Test::new(&cases[0].key.series_title(), failed.map(describe).chain(evidence.flatten()))
        }));
        self.add_suite(&format!("{name}.diff"), tests);
    }

    /// A test for each limit.
    pub fn add_expectations(&mut self, name: &str, checked: &[Checked]) {
        let tests = checked.iter().map(|one| {
            let failure = (!one.met).then(|| one.outcome.clone());
            Test::new(&format!("{} for {}", one.limit, one.selector), failure)
        });
        self.add_suite(&format!("{name}.expectations"), tests.collect());
    }

    /// A failed test for whatever kept the command from giving a verdict.
    pub fn add_error(&mut self, message: &str) {
        self.add_suite("collplan", vec![Test::new("command", [message.to_owned()])]);
    }

    fn add_suite(&mut self, name: &str, tests: Vec<Test>) {
        if !tests.is_empty() {
            self.suites.push(Suite {
                name: xml_text(name),
                failures: tests.iter().filter(|test| !test.failures.is_empty()).count(),
                skipped: tests.iter().filter(|test| test.skipped.is_some()).count(),
                tests,
            });
        }
    }

    pub fn xml(&self) -> String {
        let total = |count: fn(&Suite) -> usize| self.suites.iter().map(count).sum::<usize>();
        let mut context = Context::new();
        context.insert("tests", &total(|suite| suite.tests.len()));
        context.insert("failures", &total(|suite| suite.failures));
        context.insert("suites", &self.suites);
        context.insert("newline", "\n");
        Tera::one_off(include_str!("../../../templates/junit.xml"), &context, true)
            .expect("a fixed template")
    }
}

/// "regression: all_gather ..., 8 KiB: median 8.95 us to 10.7 us (+20%)".
fn describe(CaseDiff { key, figures, verdict, .. }: &CaseDiff) -> String {
    let change = figures.change_percent.map(|percent| format!(" ({})", percent_change(percent)));
    let from_to = |what: &str, [old, new]: [Option<f64>; 2]| {
        Some(format!("{what} {} to {}", rough_time(old?), rough_time(new?)))
    };
    let parts = [
        figures
            .new_status
            .filter(|&it| it != Status::Ok)
            .map(|it| format!("{it} ({})", figures.reason)),
        from_to("median", [figures.old_us, figures.new_us])
            .map(|it| it + &change.unwrap_or_default()),
        from_to("p95", figures.tail_us(95)),
        from_to("p99", figures.tail_us(99)),
    ];
    format!("{verdict}: {key}: {}", text::join(parts.into_iter().flatten(), ", "))
}

/// "1 KiB to 8 KiB: latency: The latency term rose ...", and so on.
fn evidence(Finding { explanation, from_bytes, to_bytes, .. }: &Finding) -> Vec<String> {
    let sizes = BTreeSet::from([*from_bytes, *to_bytes]).into_iter().map(exact_size);
    let sizes = text::join(sizes, " to ");
    let lines = explanation.lines().into_iter().chain(explanation.unrecorded_line());
    lines.map(|line| format!("{sizes}: {line}")).collect()
}

/// Removes secrets, and the characters that XML cannot hold even when they are escaped.
fn xml_text(text: &str) -> String {
    text::one_line(&crate::secrets::mask(text)).replace(['\u{fffe}', '\u{ffff}'], "")
}
