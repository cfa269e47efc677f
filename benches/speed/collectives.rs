//! The host collectives against MPI and a copy between cores, all on rewritten inputs.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::RwLock;
use std::sync::atomic::{AtomicU32, Ordering};

use memmap2::{Advice, MmapMut};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::figures::{self, Contender, Rounds};
use crate::model::{Op, text, units};
use crate::programs::{Collplan, FAIR_MALLOC, seconds};

/// In the order of a summary.
const OPS: [Op; 4] = [Op::AllReduce, Op::AllGather, Op::ReduceScatter, Op::AllToAll];
/// A table has a row for the first size from each of these on.
const SHOWN: [u64; 6] = [0, 4 << 10, 64 << 10, 1 << 20, 8 << 20, 64 << 20];
/// From here on a call is compared with a copy.
const LARGE: u64 = 1 << 20;

/// Whether a ratio is better when it is high or low.
#[derive(Clone, Copy)]
enum Better {
    High,
    Low,
}

pub fn print(collplan: &Collplan, libraries: &[String], first: u64, rounds: u32) {
    let sizes = (0..).map(|power| first << power).take_while(|&bytes| bytes < 128 << 20);
    let sizes = Vec::from_iter(sizes);
    let small = sizes.partition_point(|&bytes| bytes < LARGE);
    let mut contenders = back_ends(collplan, libraries, &OPS, 2, &sizes);
    // The `total_bytes` of all_gather and reduce_scatter are those of the next size.
    let totals = sizes[small..].iter().copied().chain([2 * sizes[sizes.len() - 1]]);
    contenders.push(Box::new(move || totals.clone().map(copy_us).collect()));
    let mut times = figures::interleave(rounds, contenders);
    let copies = times.pop().unwrap();
    table("Times faster than MPI", &OPS, &sizes, &speedups(&times), Better::High);
    let over_copy = OPS.iter().zip(times[0].chunks(sizes.len())).flat_map(|(op, host)| {
        let copies = &copies[usize::from(matches!(op, Op::AllGather | Op::ReduceScatter))..];
        host[small..].iter().zip(copies).map(|(host, copy)| host.over(copy))
    });
    table("Times a copy", &OPS, &sizes[small..], &Vec::from_iter(over_copy), Better::Low);
}

pub fn print_crowded(collplan: &Collplan, library: String, rounds: u32) {
    let (ops, sizes) = ([Op::AllReduce], Vec::from_iter((7..=20).map(|power| 1 << power)));
    let times = figures::interleave(rounds, back_ends(collplan, &[library], &ops, 8, &sizes));
    table("Times faster than MPI, on 8 ranks", &ops, &sizes, &speedups(&times), Better::High);
}

/// `host`, then `mpi` on each library. Each gives the times of all sizes, op after op.
fn back_ends<'a>(
    collplan: &'a Collplan,
    libraries: &[String],
    ops: &[Op],
    ranks: u32,
    sizes: &[u64],
) -> Vec<Contender<'a>> {
    let cases = format!(
        "replicates = 1\nops = ['{}']\nnum_devices = {ranks}\ndtype = 'f32'\nbytes_grid = {sizes:?}",
        text::join(ops, "', '")
    );
    let env = text::join(FAIR_MALLOC.map(|(name, value)| format!("{name} = '{value}'")), "\n");
    let mpis = libraries.iter().map(|library| {
        format!("backend = 'mpi'\nlibrary = '{library}'\nmpi_rewrite_inputs = true\n{cases}\n[env]\n{env}")
    });
    let plans = std::iter::once(format!("backend = 'host'\n{cases}")).chain(mpis);
    plans.map(|plan| Box::new(move || collplan.medians(&plan)) as Contender).collect()
}

/// For each case, the time of the faster library over that of `host`, which comes first.
fn speedups(times: &[Vec<Rounds>]) -> Vec<Rounds> {
    let of_case = |(case, host)| {
        let mpis = times[1..].iter().map(|mpi| -> &Rounds { &mpi[case] });
        mpis.min_by(|a, b| a.median().total_cmp(&b.median())).unwrap().over(host)
    };
    times[0].iter().enumerate().map(of_case).collect()
}

/// A few sizes, and the worst of all. `ratios` has every size, op after op.
fn table(title: &str, ops: &[Op], sizes: &[u64], ratios: &[Rounds], better: Better) {
    let row = |name: String, cell: &dyn Fn(&[Rounds]) -> String| {
        std::iter::once(name).chain(ratios.chunks(sizes.len()).map(cell)).collect()
    };
    let shown = SHOWN.iter().filter_map(|least| sizes.iter().position(|bytes| bytes >= least));
    let rows = BTreeSet::from_iter(shown).into_iter();
    let rows = rows.map(|at| row(units::exact_size(sizes[at]), &|op| op[at].to_string()));
    let worst = row(format!("worst of {} sizes", sizes.len()), &|op| {
        let medians = op.iter().map(Rounds::median).zip(sizes);
        let worst = match better {
            Better::High => medians.min_by(|a, b| a.0.total_cmp(&b.0)),
            Better::Low => medians.max_by(|a, b| a.0.total_cmp(&b.0)),
        };
        let (ratio, &bytes) = worst.unwrap();
        format!("{} at {}", units::three_digits(ratio), units::exact_size(bytes))
    });
    figures::table(&format!("{title} | {}", text::join(ops, " | ")), rows.chain([worst]));
}

/// The median time in which two pinned threads each copy, at once, the `bytes` that the other has
/// just written. The buffers are on huge pages, as those of `host` are.
fn copy_us(bytes: u64) -> f64 {
    const WARMUP: usize = 2;
    let calls = WARMUP as u32 + ((64 << 20) / bytes).clamp(5, 31) as u32;
    let buffer = || {
        let buffer = MmapMut::map_anon(bytes as usize).unwrap();
        // A kernel without huge pages has none for `host` either.
        let _ = buffer.advise(Advice::HugePage);
        buffer
    };
    let (sources, arrivals) = ([(); 2].map(|()| RwLock::new(buffer())), AtomicU32::new(0));
    let copy_on = |own: usize, cpu| {
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).unwrap();
        let meet = || {
            let goal = (arrivals.fetch_add(1, Ordering::SeqCst) / 2 + 1) * 2;
            while arrivals.load(Ordering::SeqCst) < goal {
                std::hint::spin_loop();
            }
        };
        let mut target = buffer();
        let times = (1..=calls).map(|call| {
            sources[own].write().unwrap().fill(call as u8);
            meet();
            let source = sources[1 - own].read().unwrap();
            let us = 1e6 * seconds(|| black_box(&mut target[..]).copy_from_slice(&source));
            meet();
            us
        });
        times.collect::<Vec<_>>()
    };
    let allowed = sched_getaffinity(None).unwrap();
    let mut cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let [first, second] = std::thread::scope(|scope| {
        let threads = [0, 1].map(|own| (own, cpus.next().expect("two CPUs")));
        threads
            .map(|(own, cpu)| scope.spawn(move || copy_on(own, cpu)))
            .map(|it| it.join().unwrap())
    });
    Rounds(first.into_iter().zip(second).skip(WARMUP).map(|(a, b)| a.max(b)).collect()).median()
}
