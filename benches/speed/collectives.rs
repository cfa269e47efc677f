//! The host collectives against MPI and the memory floor.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::figures::{self, Contender, Rounds};
use crate::model::{Op, text, units};
use crate::programs::{Collplan, Mpi, seconds};

const OPS: [Op; 4] = [Op::AllReduce, Op::AllGather, Op::ReduceScatter, Op::AllToAll];
/// From here on a round is long.
const LARGE: u64 = 8 << 20;
const BANDWIDTH_BOUND: u64 = 64 << 10;

/// Of one op and size.
struct Ratios {
    bytes: u64,
    faster: Rounds,
    over_floor: Rounds,
    bf16_over_f32: Rounds,
}

pub fn print(collplan: &Collplan, mpis: &[Mpi], first: u64, rounds: u32) {
    let sizes = (0..).map(|power| first << power).take_while(|&bytes| bytes < 128 << 20);
    let (small, large): (Vec<_>, Vec<_>) = sizes.partition(|&bytes| bytes < LARGE);
    let bands = [(small, 100, rounds), (large, 5, rounds.div_ceil(3))];
    let all =
        OPS.map(|op| {
            let bands = bands.iter().filter(|(sizes, ..)| !sizes.is_empty());
            Vec::from_iter(bands.flat_map(|(sizes, calls, rounds)| {
                measure(collplan, mpis, op, sizes, *calls, *rounds)
            }))
        });
    let ops = text::join(OPS, " | ");
    let print = |title: &str, from: u64, ratio: fn(&Ratios) -> &Rounds| {
        let rows = all[0].iter().enumerate().filter(|(_, size)| size.bytes >= from);
        let rows = rows.map(|(index, size)| {
            let cells = all.iter().map(|op| ratio(&op[index]).to_string());
            std::iter::once(units::exact_size(size.bytes)).chain(cells).collect()
        });
        figures::table(&format!("{title} | {ops}"), rows);
    };
    print("Times faster than MPI", 0, |size| &size.faster);
    print("Times the floor", BANDWIDTH_BOUND, |size| &size.over_floor);
    print("bf16 over f32", BANDWIDTH_BOUND, |size| &size.bf16_over_f32);
}

/// The second replicate runs in reverse, so neither dtype always comes first.
fn plan(op: Op, ranks: u32, dtypes: &str, sizes: &[u64]) -> String {
    format!(
        "backend = 'host'\nreplicates = 2\nops = '{op}'\nnum_devices = {ranks}\n\
         dtype = {dtypes}\nbytes_grid = {sizes:?}"
    )
}

fn measure(
    collplan: &Collplan,
    mpis: &[Mpi],
    op: Op,
    sizes: &[u64],
    calls: u32,
    rounds: u32,
) -> Vec<Ratios> {
    let messages = if matches!(op, Op::AllGather | Op::ReduceScatter) { 2 } else { 1 };
    let mut contenders: Vec<Contender> = vec![
        Box::new(|| collplan.medians(&plan(op, 2, "['bf16', 'f32']", sizes))),
        Box::new(|| sizes.iter().map(|bytes| floor_us(bytes * messages, calls)).collect()),
    ];
    for mpi in mpis {
        contenders.push(Box::new(move || mpi.medians(op, 2, sizes, calls)));
    }
    let times = figures::interleave(rounds, contenders);
    let ((bf16, f32), floor) = (times[0].split_at(sizes.len()), &times[1]);
    let ratios = sizes.iter().enumerate().map(|(index, &bytes)| {
        let peers = times[2..].iter().map(|mpi| &mpi[index]);
        let fastest = peers.min_by(|a, b| a.median().total_cmp(&b.median())).unwrap();
        Ratios {
            bytes,
            faster: fastest.over(&f32[index]),
            over_floor: f32[index].over(&floor[index]),
            bf16_over_f32: bf16[index].over(&f32[index]),
        }
    });
    ratios.collect()
}

/// The median time in which two pinned threads each copy `bytes`, at once.
fn floor_us(bytes: u64, calls: u32) -> f64 {
    let (allowed, arrivals) = (sched_getaffinity(None).unwrap(), AtomicU32::new(0));
    let mut cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let copy_on = |cpu| {
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).unwrap();
        let (source, mut target) = (vec![1u8; bytes as usize], vec![2u8; bytes as usize]);
        let times = (1..=calls + 2).map(|call| {
            arrivals.fetch_add(1, Ordering::SeqCst);
            while arrivals.load(Ordering::SeqCst) < 2 * call {
                std::hint::spin_loop();
            }
            1e6 * seconds(|| black_box(&mut target[..]).copy_from_slice(black_box(&source)))
        });
        times.collect::<Vec<_>>()
    };
    let [first, second] = std::thread::scope(|scope| {
        let cpus = [(); 2].map(|()| cpus.next().expect("two CPUs"));
        cpus.map(|cpu| scope.spawn(move || copy_on(cpu))).map(|thread| thread.join().unwrap())
    });
    Rounds(first.into_iter().zip(second).skip(2).map(|(a, b)| a.max(b)).collect()).median()
}

pub fn print_crowded(collplan: &Collplan, mpi: &Mpi, rounds: u32) {
    let sizes = Vec::from_iter((7..=20).map(|power| 1 << power));
    let times = figures::interleave(
        rounds,
        vec![
            Box::new(|| collplan.medians(&plan(Op::AllReduce, 8, "'f32'", &sizes))),
            Box::new(|| mpi.medians(Op::AllReduce, 8, &sizes, 50)),
        ],
    );
    let rows = sizes.iter().zip(times[1].iter().zip(&times[0]));
    let rows = rows.map(|(&bytes, (theirs, ours))| {
        vec![units::exact_size(bytes), theirs.over(ours).to_string()]
    });
    figures::table("all_reduce on 8 ranks | Times faster than MPI", rows);
}
