//! Whether collplan reads what OSU reads on the same library.

use crate::figures;
use crate::model::{Op, text, units};
use crate::programs::{Collplan, FAIR_MALLOC, Mpi};

pub fn print(collplan: &Collplan, mpi: &Mpi, library: &str, rounds: u32) {
    const CALLS: u32 = 30;
    let sizes = Vec::from_iter((16..=24).map(|power| 1 << power));
    let env = text::join(FAIR_MALLOC.map(|(name, value)| format!("{name} = '{value}'")), "\n");
    let plan = format!(
        "backend = 'mpi'\nlibrary = '{library}'\nreplicates = 1\nops = 'all_reduce'\ndtype = 'f32'\n\
         num_devices = 2\nbytes_grid = {sizes:?}\nsamples = {CALLS}\n[env]\n{env}\n\
         [launcher]\nkind = 'mpirun'\nprogram = '{}'",
        mpi.launcher
    );
    let times = figures::interleave(
        rounds,
        vec![
            Box::new(|| collplan.medians(&plan)),
            Box::new(|| mpi.medians(Op::AllReduce, 2, &sizes, CALLS)),
        ],
    );
    let rows = sizes.iter().zip(times[0].iter().zip(&times[1]));
    let rows = rows.map(|(&bytes, (ours, theirs))| {
        vec![units::exact_size(bytes), ours.over(theirs).to_string()]
    });
    figures::table("all_reduce | collplan over OSU (target: 0.9 to 1.1)", rows);
}
