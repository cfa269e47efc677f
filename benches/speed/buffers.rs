//! Filling and checking a buffer, as a worker does it.

use std::cell::RefCell;
use std::hint::black_box;

use crate::figures::{self, Contender};
use crate::model::{Collective, Dtype, Op, units};
use crate::programs::seconds;
use crate::workload::{Patterns, Work};

pub fn print(rounds: u32) {
    let sizes = [64 << 10, 1 << 20, 16 << 20, 256 << 20];
    let rows = [Dtype::Bf16, Dtype::F32].into_iter().flat_map(|dtype| {
        sizes.map(|bytes| {
            let [fill, check] = ratios(dtype, bytes, rounds);
            vec![format!("{dtype}, {}", units::exact_size(bytes)), fill, check]
        })
    });
    figures::table("Times a memcpy | Fill | Check", rows);
}

fn ratios(dtype: Dtype, message_bytes: u64, rounds: u32) -> [String; 2] {
    let collective =
        Collective { in_place: true, message_bytes, ..Collective::new(Op::AllReduce, dtype, 2) };
    let (patterns, work) = (Patterns::new(&collective, 0), Work::new(collective, 0));
    let (input, result) = (work.before()[0], work.after()[0]);
    let mut right = vec![1; message_bytes as usize];
    let target = RefCell::new(right.clone());
    patterns.fill(&result, 1, 0, &mut right);

    fn timed<'a>(repeats: u64, work: impl Fn() + 'a) -> Contender<'a> {
        Box::new(move || {
            work();
            vec![seconds(|| (0..repeats).for_each(|_| work()))]
        })
    }
    let repeats = ((16 << 20) / message_bytes).max(1);
    let times = figures::interleave(
        rounds,
        vec![
            timed(repeats, || black_box(&mut **target.borrow_mut()).copy_from_slice(&right)),
            timed(repeats, || patterns.fill(&input, 1, 0, black_box(&mut target.borrow_mut()))),
            timed(repeats, || assert!(patterns.check(&result, 1, 0, black_box(&right)).is_none())),
        ],
    );
    [1, 2].map(|contender| times[contender][0].over(&times[0][0]).to_string())
}
