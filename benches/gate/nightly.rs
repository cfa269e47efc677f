//! The nightly gate on a machine that does not change.

use std::time::Instant;

use fastrand::Rng;

use crate::stored::{StoredRun, slow_down};
use crate::{Bench, adjacent_sizes, finds, id_of, items, share, spread};

/// The factor, and whether it is on all cases instead of four sizes.
const PLANTS: [(f64, bool); 4] = [(1.1, false), (1.1, true), (2.0, false), (2.0, true)];

pub fn in_a_row(bench: &Bench, runs: usize) {
    bench.collplan(&["init", "--backend", "host"]);
    let rng = &mut Rng::with_seed(0);
    let (mut alarms, mut found, mut seconds) = (0, [0; PLANTS.len()], Vec::new());
    for night in 1..=runs {
        let start = Instant::now();
        let (is_red, run) = bench.collplan(&["run", "plan.toml", "--baseline", "previous"]);
        seconds.push(start.elapsed().as_secs_f64());
        alarms += usize::from(is_red);
        let verdict = run["diff"]["verdict"].as_str().unwrap_or("the baseline");
        eprintln!("run {night}: {verdict}, {:.1} s", seconds[night - 1]);
        let Some(baseline) = run["diff"]["old"]["directory"].as_str() else { continue };

        // The slowdown is planted afterwards, so nothing is measured again because of it.
        let measured = StoredRun(bench.path(run["directory"].as_str().unwrap()));
        let (copy, cases) =
            (measured.copy_to(&bench.path("planted")), Vec::from_iter(items(&run["cases"])));
        for (found, (factor, is_everywhere)) in found.iter_mut().zip(PLANTS) {
            let planted = match is_everywhere {
                true => cases.iter().map(|case| id_of(case)).collect(),
                false => adjacent_sizes(&cases, rng),
            };
            let mut rows = measured.rows();
            let own = rows.iter_mut().filter(|row| planted.contains(&row["case_id"]));
            own.for_each(|row| slow_down(row, factor));
            copy.write_rows(&rows);
            *found +=
                usize::from(finds(&bench.collplan(&["diff", baseline, copy.name()]).1, &planted));
        }
    }
    println!("false alarms: {}; seconds: {}", share(alarms, runs), spread(seconds));
    for (found, (factor, is_everywhere)) in found.into_iter().zip(PLANTS) {
        let cases = if is_everywhere { "all cases" } else { "four sizes" };
        println!("x{factor} on {cases} found: {}", share(found, runs - 1));
    }
}
