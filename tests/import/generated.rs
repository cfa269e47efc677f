//! Writes logs of `all_reduce_perf` whose bandwidths agree with their times and ranks.

const SIZES: [u64; 4] = [1 << 16, 1 << 20, 1 << 24, 1 << 28];

pub const BANNER: &str = "# Collective test starting: all_reduce_perf\n\
    # nThread 1 nGpus 1 minBytes 65536 maxBytes 268435456 step: 16(factor) warmup iters: 5 \
    iters: 20 agg iters: 1 validation: 1 graph: 0\n";
pub const HEADER: &str = "#      out-of-place      in-place\n\
    #  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n";
pub const FOOTER: &str = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1.5\n";

pub fn rank_line(rank: usize, host: &str) -> String {
    format!("#  Rank {rank:2} Group  0 Pid  900 on {host} device  0 [0000:3b:00] Example GPU\n")
}

/// The smallest size takes 20 us times `factor`.
pub fn rows(ranks: usize, factor: f64) -> String {
    let row = |bytes: u64| {
        let us = factor * (19.0 + bytes as f64 / 65536.0);
        let algbw = bytes as f64 / us / 1e3;
        let busbw = algbw * 2.0 * (ranks - 1) as f64 / ranks as f64;
        let half = format!("{us:9.2}  {algbw:6.2}  {busbw:6.2}      0");
        format!("{bytes:12}  {:12}  float  sum  -1{half}{half}\n", bytes / 4)
    };
    SIZES.map(row).concat()
}

pub fn table(ranks: usize, factor: f64) -> String {
    [HEADER, &rows(ranks, factor), FOOTER].concat()
}

/// The banner and the list of eight ranks, spread evenly over the hosts.
pub fn preamble(hosts: &[&str]) -> String {
    let ranks = (0..8).map(|rank| rank_line(rank, hosts[rank * hosts.len() / 8]));
    BANNER.to_owned() + &String::from_iter(ranks)
}

pub fn launch(hosts: &[&str], factor: f64) -> String {
    preamble(hosts) + &table(8, factor)
}
