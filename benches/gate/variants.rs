//! Two identical variants of 40 cases, measured until each series is decided.

use std::collections::HashMap;
use std::fs;
use std::time::Instant;

use fastrand::Rng;
use serde_json::Value;

use crate::stored::{Row, StoredRun, round_of, slow_down};
use crate::{Bench, adjacent_sizes, finds, id_of, items, share, spread};

const PLAN: &str = "name = 'variants'\nbackend = 'host'\nreplicates = 'auto'\nnum_devices = 2\n\
                    ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all']\n\
                    bytes_grid = { from = 512, to = '256KiB', factor = 2 }\n\
                    [[variant]]\nname = 'a'\n[[variant]]\nname = 'b'\n";
const PLANTED_FACTOR: f64 = 1.1;
/// The rounds that `auto` starts with.
const FIRST_ROUNDS: usize = 5;
/// A trial swaps the variants in random blocks of this many rounds, which keeps the drift.
const BLOCK_ROUNDS: usize = 20;

/// The rounds of one long run.
struct Recording {
    /// For each round, by case ID.
    rounds: Vec<HashMap<String, Row>>,
    /// For each case, the same case of the other variant.
    partner: HashMap<String, String>,
    /// A copy of the run without samples, into which a trial writes its rounds.
    replayed: StoredRun,
}

pub fn replay(bench: &Bench, trials: usize, rounds: usize) {
    let (run, seconds) = measure(bench, &["--set", &format!("replicates={rounds}")]);
    let (recording, rng) = (Recording::new(bench, &run, rounds), &mut Rng::with_seed(0));
    let seconds_per_row = seconds / (rounds * recording.partner.len()) as f64;
    let (mut alarms, mut found, mut undecided, mut durations) = (0, 0, 0, Vec::new());
    for _ in 0..trials {
        let (rows, is_decided) = recording.trial(bench, &[], rng);
        durations.push(rows as f64 * seconds_per_row);
        undecided += usize::from(!is_decided);
        alarms += usize::from(diff(bench, &recording.replayed).0);
        let planted = adjacent_sizes(&cases_of(&run, "b"), rng);
        recording.trial(bench, &planted, rng);
        found += usize::from(finds(&diff(bench, &recording.replayed).1, &planted));
    }
    println!("{rounds} rounds recorded in {seconds:.0} s");
    println!(
        "false alarms: {}; left undecided: {}",
        share(alarms, trials),
        share(undecided, trials)
    );
    println!("+10% on four sizes found: {}", share(found, trials));
    println!("seconds, at the recording's pace: {}", spread(durations));
}

pub fn live(bench: &Bench, runs: usize) {
    let rng = &mut Rng::with_seed(0);
    let (mut alarms, mut found, mut undecided, mut durations) = (0, 0, 0, Vec::new());
    for number in 1..=runs {
        let (run, seconds) = measure(bench, &[]);
        let stored = StoredRun(bench.path(run["directory"].as_str().unwrap()));
        let (is_alarm, same) = diff(bench, &stored);
        durations.push(seconds);
        alarms += usize::from(is_alarm);
        undecided += usize::from(items(&run["undecided"]).next().is_some());

        // The host cannot be made 10% slower, so the stored times are. The run is then resumed,
        // and its new rounds slowed too, until it asks for no more.
        let planted = adjacent_sizes(&cases_of(&run, "b"), rng);
        let mut slowed_rounds = 0;
        loop {
            let mut rows = stored.rows();
            let new = rows.iter_mut().filter(|row| planted.contains(&row["case_id"]));
            let mut new = Vec::from_iter(new.filter(|row| round_of(row) > slowed_rounds));
            let Some(last) = new.iter().map(|row| round_of(row)).max() else { break };
            new.iter_mut().for_each(|row| slow_down(row, PLANTED_FACTOR));
            slowed_rounds = last;
            stored.write_rows(&rows);
            stored.set("status", "interrupted".into());
            measure(bench, &["--resume"]);
        }
        let is_found = finds(&diff(bench, &stored).1, &planted);
        found += usize::from(is_found);
        eprintln!("run {number}: {}, {seconds:.1} s; planted found: {is_found}", same["verdict"]);
        fs::remove_dir_all(stored.0).unwrap();
    }
    println!("false alarms: {}; left undecided: {}", share(alarms, runs), share(undecided, runs));
    println!("+10% on four sizes found: {}", share(found, runs));
    println!("seconds: {}", spread(durations));
}

impl Recording {
    fn new(bench: &Bench, run: &Value, count: usize) -> Self {
        let stored = StoredRun(bench.path(run["directory"].as_str().unwrap()));
        let mut rounds = vec![HashMap::new(); count];
        for mut row in stored.rows() {
            row.insert("samples".into(), "0".into());
            rounds[round_of(&row) - 1].insert(row["case_id"].clone(), row);
        }
        let pairs = cases_of(run, "a").into_iter().zip(cases_of(run, "b"));
        let partner = pairs.flat_map(|(a, b)| [(id_of(a), id_of(b)), (id_of(b), id_of(a))]);
        let replayed = stored.copy_to(&bench.path("replayed"));
        fs::write(replayed.0.join("raw_measurements.csv"), "case_id,replicate\n").unwrap();
        replayed.set("replicates", (FIRST_ROUNDS as i64).into());
        replayed.set("auto_threshold_percent", 5.0.into());
        Self { rounds, partner: partner.collect(), replayed }
    }

    /// Gives the run the rounds that it asks for, starting at a random round of the recording.
    /// Returns the number of rows that it took, and whether every series was decided.
    fn trial(&self, bench: &Bench, planted: &[String], rng: &mut Rng) -> (usize, bool) {
        let count = self.rounds.len();
        let start = rng.usize(..count);
        let swapped = Vec::from_iter((0..count.div_ceil(BLOCK_ROUNDS)).map(|_| rng.bool()));
        let row = |case: &String, round: usize| {
            let source = if swapped[round / BLOCK_ROUNDS] { &self.partner[case] } else { case };
            let mut row = self.rounds[(start + round) % count][source].clone();
            row.insert("case_id".into(), case.clone());
            row.insert("replicate".into(), (round + 1).to_string());
            slow_down(&mut row, if planted.contains(case) { PLANTED_FACTOR } else { 1.0 });
            row
        };
        let mut wanted =
            Vec::from_iter(self.partner.keys().map(|case| (case.clone(), FIRST_ROUNDS)));
        let (mut rows, mut taken) = (Vec::new(), HashMap::new());
        loop {
            for (case, rounds) in wanted.drain(..) {
                let before = taken.insert(case.clone(), rounds).unwrap_or(0);
                rows.extend((before..rounds).map(|round| row(&case, round)));
            }
            self.replayed.write_rows(&rows);
            let (_, run) = bench.collplan(&["show", self.replayed.name()]);
            for series in items(&run["undecided"]) {
                let rounds = series["next_rounds"].as_u64().map(|rounds| rounds as usize);
                let Some(rounds) = rounds.filter(|&rounds| rounds <= count) else { continue };
                wanted.extend(
                    items(&series["case_ids"]).map(|id| (id.as_str().unwrap().into(), rounds)),
                );
            }
            if wanted.is_empty() {
                return (rows.len(), items(&run["undecided"]).next().is_none());
            }
        }
    }
}

/// The run's JSON, and the seconds that the command took.
fn measure(bench: &Bench, flags: &[&str]) -> (Value, f64) {
    fs::write(bench.path("plan.toml"), PLAN).unwrap();
    let start = Instant::now();
    (bench.collplan(&[&["run", "plan.toml"], flags].concat()).1, start.elapsed().as_secs_f64())
}

fn diff(bench: &Bench, run: &StoredRun) -> (bool, Value) {
    let [a, b] = ["a", "b"].map(|variant| format!("{}:{variant}", run.name()));
    bench.collplan(&["diff", &a, &b])
}

fn cases_of<'a>(run: &'a Value, variant: &str) -> Vec<&'a Value> {
    items(&run["cases"]).filter(|case| case["variant"] == variant).collect()
}
