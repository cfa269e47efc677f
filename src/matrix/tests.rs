use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{Capabilities, DeviceKind, Dtype, Op, Unsupported, text};

fn matrix(plan: &str) -> Matrix {
    Matrix::new(&Plan::of(plan), &Machine::default()).unwrap()
}

fn reasons(matrix: &Matrix) -> Vec<&str> {
    matrix.skipped().map(|(_, skip)| skip.reason.as_str()).collect()
}

fn nodes_of(offers: &[&Capabilities], stated: Option<u32>, share_device: bool) -> Result<Machine> {
    let node = |(&capabilities, node): (&&Capabilities, u32)| Node {
        host: format!("n{node}"),
        computer: "c".into(),
        capabilities: capabilities.clone(),
    };
    Machine::offered(offers.iter().zip(0..).map(node).collect(), stated, share_device)
}

const ONE_CASE: &str = "ops = 'all_reduce'\nbytes_grid = '1K'\n";

#[test]
fn case_ids_never_change() {
    let id = |plan| matrix(plan).cases[0].id.to_string();
    assert_eq!(id("ops = 'all_reduce'\nbytes_grid = '1K'\nnum_devices = 2"), "959bca326f8cef9a");
    let other = "ops = 'all_gather'\nbytes_grid = '1M'\nnum_devices = 32\ngrid_shape = [48, 8, 2]\n\
                 dtype = 'f32'\nin_place = true\nbench_mode = 'batch'";
    assert_eq!(id(other), "bb9711676d6b7bf7");
}

#[test]
fn a_wanted_tier_moves_the_ranks_or_skips_the_case() {
    for (count, tier, expected) in [
        (2, 2, Ok("0-1")),
        (2, 1, Ok("0,2")),
        (2, 0, Ok("0,16")),
        (4, 0, Ok("0-1,16-17")),
        (16, 1, Ok("0-15")),
        (32, 0, Ok("0-31")),
        (1, 2, Ok("0")),
        (3, 0, Err("cannot be split evenly")),
        (4, 2, Err("do not fit inside tier 2")),
        (769, 0, Err("has 768")),
    ] {
        let plan = format!(
            "{ONE_CASE}grid_shape = [48, 8, 2]\nnum_devices = {count}\ntopology_tier = {tier}"
        );
        match (&matrix(&plan).cases[0].placement, expected) {
            (Ok(ranks), Ok(expected)) => assert_eq!(ranks.to_string(), expected),
            (Err(skip), Err(expected)) => assert!(skip.reason.contains(expected), "{skip:?}"),
            other => panic!("{count} ranks at tier {tier}: {other:?}"),
        }
    }
}

#[test]
fn duplicates_are_measured_once_with_the_larger_effort() {
    let matrix = matrix(
        "num_devices = 2\nops = 'all_gather'\nredop = ['sum', 'max']\n\
         [[sweep]]\nbytes_grid = [1024, 1025]\nsamples = 50\nwarmup = 1\n\
         [[sweep]]\nbytes_grid = 2048\nsize_basis = 'total'\ntopology_tier = 1\n\
         [[sweep]]\nbytes_grid = 1024\nmax_total_bytes = 100\ncalls = 999",
    );
    let [case] = &matrix.cases[..] else { panic!("{:?}", matrix.cases) };
    assert!(case.placement.is_ok());
    let Effort { warmup, samples, calls, .. } = case.effort;
    let bounds = [warmup, samples, calls].map(|count| [count.least, count.most]);
    assert_eq!(bounds, [[1, 20], [50, 100], [1, 20]]);
}

#[test]
fn small_cases_share_a_session_and_even_rounds_run_backwards() {
    let matrix = matrix(
        "num_devices = [2, 4]\nops = ['reduce', 'broadcast']\nbytes_grid = [8, 16, '512K', '1M']",
    );
    let sizes = |group: &Group| -> Vec<Vec<u64>> {
        let size = |&case: &usize| matrix.cases[case].key.message_bytes;
        group.sessions.iter().map(|session| session.cases.iter().map(size).collect()).collect()
    };
    let (first, second) = (matrix.round(1).concat(), matrix.round(2).concat());
    assert_eq!(
        first.iter().map(|group| group.placement.iter().count()).collect::<Vec<_>>(),
        [2, 4]
    );
    assert_eq!(second[0].placement.iter().count(), 4);
    let (forwards, backwards) =
        ([vec![8, 16], vec![1 << 19], vec![1 << 20]], [vec![1 << 20], vec![1 << 19], vec![16, 8]]);
    assert_eq!(sizes(&first[0]), [forwards.clone(), forwards].concat());
    assert_eq!(sizes(&second[1]), [backwards.clone(), backwards].concat());
    assert_eq!(
        matrix.sessions().map(|session| session.number).collect::<Vec<_>>(),
        Vec::from_iter(1..=12)
    );
    assert_eq!(matrix.round(3).concat(), first);
}

#[test]
fn what_no_machine_could_run_is_skipped_by_the_plan() {
    let matrix = matrix(
        "num_devices = 4\nops = 'all_to_all'\n[[sweep]]\nbytes_grid = [2, 7, '2M']\nmax_total_bytes = '1M'\n\
         [[sweep]]\nbytes_grid = 64\nin_place = true",
    );
    let expected = [
        "the size rounds down to nothing; the smallest message is 8 B",
        "over max_total_bytes (1 MiB)",
        "all_to_all cannot run in place",
    ];
    assert_eq!(reasons(&matrix), expected);
    assert!(matrix.skipped().all(|(_, skip)| skip.cause == Cause::Plan));
}

#[test]
fn what_lacks_ranks_features_or_memory_is_skipped_by_the_machine() {
    let unsupported = Unsupported {
        op: Some(Op::Reduce),
        dtype: Some(Dtype::F64),
        reason: "no f64".into(),
        ..Unsupported::default()
    };
    let device_kind = DeviceKind::Accelerators { memory_bytes: vec![9 << 20, 5 << 20] };
    let capabilities =
        Capabilities { devices: vec![5, 3], device_kind, unsupported: vec![unsupported] };
    let plan = Plan::of(
        "ops = 'reduce'\nnum_devices = 2\nbytes_grid = '2M'\n[[sweep]]\nbytes_grid = ['2M', '4M']\n\
         [[sweep]]\nnum_devices = 3\n[[sweep]]\ndtype = 'f64'",
    );
    let alone = Matrix::new(&plan, &nodes_of(&[&capabilities], None, false).unwrap()).unwrap();
    let no_memory = "needs 8.00 MiB of memory on each rank, and 5 MiB is free for each";
    assert_eq!(
        reasons(&alone),
        [no_memory, "needs 3 ranks (0-2), and the machine has 2", "no f64"]
    );
    assert!(alone.skipped().all(|(_, skip)| skip.cause == Cause::Machine));

    let machine = nodes_of(&[&capabilities], None, true).unwrap();
    let sharing = Matrix::new(&plan, &machine).unwrap();
    assert_eq!(reasons(&sharing), [no_memory, "no f64"]);
    let locations = machine.locations(sharing.groups[1].placement.iter());
    assert_eq!(Vec::from_iter(locations.iter().map(|location| location.device)), [5, 3, 5]);
    assert!(alone.cases.iter().zip(&sharing.cases).all(|(few, many)| few.id == many.id));
}

#[test]
fn ranks_are_numbered_node_after_node_and_the_nodes_must_be_alike() {
    let cards = |devices: &[u32]| {
        let device_kind = DeviceKind::Accelerators { memory_bytes: vec![1 << 30; devices.len()] };
        Capabilities { devices: devices.into(), device_kind, unsupported: Vec::new() }
    };
    let (two, three) = (cards(&[4, 5]), cards(&[1, 2, 3]));
    let machine = nodes_of(&[&two, &three], Some(2), false).unwrap();
    let locations = machine.locations([1, 2, 3].into_iter());
    assert_eq!(
        Vec::from_iter(locations.iter().map(|location| (location.node, location.device))),
        [(0, 5), (1, 1), (1, 2)]
    );
    assert_eq!((machine.node_count(), machine.ranks_per_node()), (Some(2), Some(2)));
    let refusal = |stated| nodes_of(&[&two, &three], stated, false).unwrap_err().to_string();
    assert!(refusal(None).contains("n1 has 3 devices, and n0 has 2"));
    assert!(refusal(Some(3)).contains("each node is to have 3 devices, and n0 has 2"));

    for (share_device, crowding) in [(false, 1), (true, 2)] {
        let twins = nodes_of(&[&two, &two], None, share_device).unwrap();
        assert_eq!(twins.crowding(&twins.locations(0..4)), crowding);
    }
}

#[test]
fn a_host_group_stays_inside_one_node() {
    for (crosses_nodes, skips) in [(false, 1), (true, 0)] {
        let device_kind =
            DeviceKind::Processes { max_ranks: 9, memory_bytes: 1 << 30, crosses_nodes };
        let capabilities =
            Capabilities { devices: vec![0, 1], device_kind, unsupported: Vec::new() };
        let machine = nodes_of(&[&capabilities, &capabilities], Some(4), false).unwrap();
        let matrix =
            Matrix::new(&Plan::of(&format!("{ONE_CASE}num_devices = [4, 5]")), &machine).unwrap();
        assert_eq!(reasons(&matrix).len(), skips);
        assert!(reasons(&matrix).iter().all(|reason| reason.contains("stays inside one node")));
    }
}

#[test]
fn a_grid_must_fit_the_nodes() {
    let plan = Plan::of("num_devices = 2\ngrid_shape = [48, 8, 2]");
    let fits = |world, per_node| {
        Matrix::new(&plan, &Machine::assumed(Some(world), Some(per_node))).is_ok()
    };
    assert!(fits(32, 16) && fits(32, 2) && fits(8, 8));
    assert!(!fits(32, 8));
}

/// The values of one sweep's axes, each with two spellings.
type Axes = Vec<(&'static str, Vec<[&'static str; 2]>)>;

fn sweeps() -> impl Strategy<Value = Vec<Axes>> {
    let axis = |key, values: &[[&'static str; 2]]| {
        subsequence(values.to_vec(), 1..=values.len()).prop_map(move |values| (key, values))
    };
    let sweep = vec![
        axis(
            "ops",
            &[
                ["'all_reduce'", "'AllReduce'"],
                ["'all_gather'", "'allgather'"],
                ["'all_to_all'", "'AlltoAll'"],
            ],
        ),
        axis("num_devices", &[["2", "'2'"], ["3", "3.0"], ["8", "0x8"]]),
        axis(
            "bytes_grid",
            &[["1", "'1B'"], ["1024", "'1 kb'"], ["1025", "1_025"], ["'1536K'", "'1.5MiB'"]],
        ),
        axis("dtype", &[["'bf16'", "'torch.bfloat16'"], ["'f32'", "'float'"]]),
        axis("redop", &[["'sum'", "'SUM'"], ["'max'", "'Max'"]]),
        axis("topology_tier", &[["0", "'0'"], ["1", "'Inner'"]]),
    ];
    prop::collection::vec(sweep, 1..4)
}

/// `order` shuffles the sweeps, their keys and the lists, and picks each spelling.
fn write(sweeps: &[Axes], mut order: impl FnMut() -> usize) -> String {
    fn shuffle<T>(mut items: Vec<T>, order: &mut impl FnMut() -> usize) -> Vec<T> {
        (0..items.len()).rev().map(|last| items.remove(order() % (last + 1))).collect()
    }
    let mut plan = "grid_shape = [2, 4]\ntier_names = ['outer', 'inner']\n".to_owned();
    plan +=
        ["", "replicates = 5 # the default\nsamples = 'AUTO'\nin_place = [false]\n"][order() % 2];
    for (number, axes) in shuffle(sweeps.iter().enumerate().collect(), &mut order) {
        plan += &format!("[[sweep]]\nwarmup = {number}\n");
        for (key, values) in shuffle(axes.clone(), &mut order) {
            let values: Vec<_> =
                shuffle(values, &mut order).iter().map(|value| value[order() % 2]).collect();
            plan += &format!("{key} = [{}]\n", text::join(values, ", "));
        }
    }
    plan
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn order_and_spelling_change_neither_matrix_nor_hash(sweeps in sweeps(), order in prop::collection::vec(0..60usize, 128)) {
        let mut order = order.into_iter().cycle();
        let (plain, shuffled) = (write(&sweeps, || 0), write(&sweeps, || order.next().unwrap()));
        prop_assert_eq!(Plan::of(&plain).hash(), Plan::of(&shuffled).hash());
        let (plain, shuffled) = (matrix(&plain), matrix(&shuffled));
        prop_assert_eq!(plain.cases, shuffled.cases);
        prop_assert_eq!(plain.groups, shuffled.groups);
    }

    #[test]
    fn every_tier_is_the_one_that_its_ranks_span(shape in prop::collection::vec(1..5u32, 1..5)) {
        let coordinates = |mut rank: u32| {
            let mut inner_first: Vec<_> = shape.iter().rev().map(|axis| (rank % axis, rank /= axis).0).collect();
            inner_first.reverse();
            inner_first
        };
        let tiers = Vec::from_iter(0..shape.len());
        let matrix = matrix(&format!(
            "{ONE_CASE}grid_shape = {shape:?}\nnum_devices = {{ from = 1, to = 40, step = 1 }}\n\
             [[sweep]]\n[[sweep]]\ntopology_tier = {tiers:?}"
        ));
        prop_assert!(matrix.runnable().count() > 0);
        for case in matrix.runnable() {
            let ranks: Vec<_> = case.placement.clone().unwrap().iter().collect();
            prop_assert_eq!(ranks.len() as u32, case.key.num_devices);
            prop_assert!(ranks.is_sorted_by(|a, b| a < b) && ranks[ranks.len() - 1] < shape.iter().product());
            let differs = |&axis: &usize| ranks.iter().any(|&rank| coordinates(rank)[axis] != coordinates(ranks[0])[axis]);
            let spanned = (0..shape.len()).find(differs).unwrap_or(shape.len() - 1);
            prop_assert_eq!(case.key.topology_tier, Some(spanned as u32));
        }
    }
}
