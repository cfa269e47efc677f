//! Verdicts as JUnit XML, for CI systems. A report has a failure exactly if the command does not
//! exit 0. Test names do not depend on the outcome, so that CI can follow a test from run to run.

use serde::Serialize;
use tera::{Context, Tera};

use crate::analysis::expect::Checked;
use crate::model::text;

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
    /// A test for each limit. `name` is that of the run's plan.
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

/// Removes secrets, and the characters that XML cannot hold even when they are escaped.
fn xml_text(text: &str) -> String {
    text::one_line(&crate::secrets::mask(text)).replace(['\u{fffe}', '\u{ffff}'], "")
}
