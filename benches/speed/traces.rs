//! The time and memory of `init --from-trace` on traces of 1 GiB, and on a tenth of that.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;
use wait4::Wait4;

use crate::figures::{self, Contender};
use crate::programs::Collplan;

/// Gives the text of one call, by its number.
type Maker = fn(u64) -> String;

const KINETO: [&str; 2] = [
    "{\"distributedInfo\": {\"rank\": 0, \"world_size\": 8},\n\"traceEvents\": [\n",
    "{\"ph\": \"i\", \"name\": \"Record Window End\"}\n]}\n",
];

pub fn print(collplan: &Collplan, rounds: u32) {
    let inputs: [(&str, &str, Maker); 4] = [
        ("torch.profiler, 100 operators for each call", "json", training),
        ("the same, gzipped", "json.gz", training),
        ("torch.profiler, nothing but calls", "json", call),
        ("NCCL log of 8 devices", "log", log_lines),
    ];
    let rows = inputs.map(|(name, extension, maker)| {
        let paths = [1, 10].map(|tenths| {
            let path = collplan.write(&format!("{tenths}.{extension}"), "");
            write(&path, (tenths << 30) / 10, maker);
            path
        });
        let contender = |path: &PathBuf| -> Contender {
            let path = path.clone();
            Box::new(move || cost(collplan, &path))
        };
        let costs = figures::interleave(rounds.div_ceil(7), paths.iter().map(contender).collect());
        paths.iter().for_each(|path| std::fs::remove_file(path).unwrap());
        let (tenth, full) = (&costs[0], &costs[1]);
        let cells =
            full.iter().map(ToString::to_string).chain([full[1].over(&tenth[1]).to_string()]);
        std::iter::once(name.into()).chain(cells).collect()
    });
    figures::table("1 GiB of | Seconds | CPU seconds | MiB | CPU time over a tenth's", rows);
}

fn cost(collplan: &Collplan, trace: &Path) -> Vec<f64> {
    let plan = trace.with_extension("toml");
    let mut command = collplan.command("init", &plan);
    command.arg("--from-trace").arg(trace).args(["--steps", "10"]);
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let ended = child.and_then(|mut child| child.wait4()).unwrap();
    assert!(ended.status.success(), "{command:?}");
    let (seconds, usage) = (start.elapsed().as_secs_f64(), ended.rusage);
    std::fs::remove_file(plan).unwrap();
    vec![seconds, (usage.utime + usage.stime).as_secs_f64(), usage.maxrss as f64 / 1048576.0]
}

fn write(path: &Path, bytes: u64, maker: Maker) {
    let (file, extension) = (File::create(path).unwrap(), path.extension().unwrap());
    let mut out = BufWriter::new(match extension == "gz" {
        true => Box::new(GzEncoder::new(file, Compression::fast())) as Box<dyn Write>,
        false => Box::new(file),
    });
    let [head, tail] = if extension == "log" { [""; 2] } else { KINETO };
    out.write_all(head.as_bytes()).unwrap();
    let (mut written, mut number) = (0, 0);
    while written < bytes {
        number += 1;
        let text = maker(number);
        written += text.len() as u64;
        out.write_all(text.as_bytes()).unwrap();
    }
    out.write_all(tail.as_bytes()).unwrap();
}

fn event(category: &str, name: &str, start: u64, duration: u64, args: &str) -> String {
    format!(
        "  {{\n    \"ph\": \"X\", \"cat\": \"{category}\", \"name\": \"{name}\", \"pid\": 4515, \
         \"tid\": 4515,\n    \"ts\": {}.{:03}, \"dur\": {duration}.25,\n    \"args\": {{\n      \
         {args}\n    }}\n  }},\n",
        4_458_676_000_000 + start,
        start * 7919 % 1000
    )
}

fn elements(number: u64) -> u64 {
    1_000_000 + number * 7919 % 500
}

/// The five events of one NCCL call.
fn call(number: u64) -> String {
    let (start, id) = (number * 10_000, format!("\"External id\": {}", number * 1000));
    let sizes = format!(
        "{id}, \"Collective name\": \"allreduce\", \"In msg nelems\": {0}, \"Out msg nelems\": {0}, \
         \"Group size\": 8, \"dtype\": \"Float\", \"In split size\": \"[]\", \"Out split size\": \
         \"[]\", \"Process Group Ranks\": \"[0, 1, 2, 3, 4, 5, 6, 7]\"",
        elements(number)
    );
    [
        event("cpu_op", "c10d::allreduce_", start, 50, &id),
        event("cpu_op", "record_param_comms", start + 5, 40, &sizes),
        event("user_annotation", "nccl:all_reduce", start + 10, 30, &id),
        event("kernel", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", start + 60, 900, &sizes),
        event("gpu_user_annotation", "nccl:all_reduce", start + 60, 900, &id),
    ]
    .concat()
}

/// One call, and the compute around it.
fn training(number: u64) -> String {
    let operator = |at: u64| {
        let (start, id) = (number * 10_000 + 90 * at, number * 1000 + at);
        let ids = format!("\"External id\": {id}, \"correlation\": {}", id + 500);
        let shapes = format!(
            "{ids}, \"Input Dims\": [[8, 4096], [4096, 1024]], \"Input type\": [\"float\", \"float\"]"
        );
        event("cpu_op", "aten::mm", start, 40, &shapes)
            + &event("cuda_runtime", "cudaLaunchKernel", start + 9, 8, &ids)
            + &event("kernel", "ampere_sgemm_128x64_tn", start + 30, 70, &ids)
    };
    call(number) + &String::from_iter((1..=100).map(operator))
}

fn log_lines(number: u64) -> String {
    let line = |device: u64| {
        format!(
            "node0:{0}:{0} [{device}] NCCL INFO AllReduce: opCount {number:x} sendbuff 0x7f1d56400000 \
             recvbuff 0x7f1d56400000 count {1} datatype 7 op 0 root 0 comm 0x7f1ca0001000 \
             [nranks=8] stream 0x83e0a90\n",
            4000 + device,
            elements(number)
        )
    };
    (0..8).map(line).collect()
}
