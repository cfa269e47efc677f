//! The plan hash, which is the same for all plans that ask for the same measurements.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Plan, Point, Sweep, Variant};
use crate::model::{short_hash, text};

impl Plan {
    pub fn hash(&self) -> String {
        short_hash(&self.canonical())
    }

    /// One line of settings, then one for each point with its sizes. Keys at their default are
    /// left out, so a key added later changes no earlier hash. Run IDs depend on every byte.
    fn canonical(&self) -> String {
        let default = Self::DEFAULT;
        let mut settings = Line::default();
        settings.unless_default("backend", &self.backend, &default.backend);
        settings.unless_default("library", &self.library, &default.library);
        settings.unless_default("devices", &self.devices, &default.devices);
        settings.unless_default("grid_shape", &self.grid_shape, &default.grid_shape);
        settings.unless_default("tier_names", &self.tier_names, &default.tier_names);
        settings.unless_default("replicates", &self.replicates, &default.replicates);
        settings.unless_default("share_device", &self.share_device, &default.share_device);
        settings.unless_default("process_model", &self.process_model, &default.process_model);
        settings.unless_default("env", &self.env, &default.env);
        settings.unless_default("clean_env", &self.clean_env, &default.clean_env);
        settings.unless_default("keep_profiles", &self.keep_profiles, &default.keep_profiles);
        settings.unless_default("trace", &self.trace, &default.trace);
        settings.unless_default("trace_library", &self.trace_library, &default.trace_library);
        settings.unless_default("speedup_over", &self.speedup_over, &default.speedup_over);
        let unlaunched = |variant: &Variant| Variant { launcher: None, ..variant.clone() };
        let variants: Vec<_> = self.variants.iter().map(unlaunched).collect();
        settings.unless_default("variants", &variants, &default.variants);
        settings.unless_default("env_sweep", &self.env_sweep, &default.env_sweep);
        let (sessions, usual) = (self.sessions, default.sessions);
        settings.unless_default(
            "large_threshold",
            &sessions.large_threshold,
            &usual.large_threshold,
        );
        for ((key, count), (_, usual)) in sessions.counts().into_iter().zip(usual.counts()) {
            settings.unless_default(key, &count, &usual);
        }

        let defaults = Sweep::defaults();
        let mut sizes = BTreeMap::<String, BTreeSet<u64>>::new();
        for sweep in &self.sweeps {
            for point in sweep.points() {
                sizes
                    .entry(point_line(point, sweep, &defaults))
                    .or_default()
                    .extend(sweep.sizes(&point));
            }
        }
        let points =
            sizes.iter().map(|(point, sizes)| format!("{point}bytes={}", text::join(sizes, ",")));
        text::join(std::iter::once(settings.0).chain(points), "\n")
    }
}

fn point_line(point: Point, sweep: &Sweep, default: &Sweep) -> String {
    let mut line = Line::default();
    line.add("op", &point.op);
    line.add("num_devices", &point.num_devices);
    line.unless_default("topology_tier", &point.topology_tier, &default.topology_tier[0]);
    line.unless_default("placement", &point.placement, &default.placement);
    line.unless_default("pair_rounds", &point.pair_rounds, &default.pair_rounds);
    line.unless_default("dtype", &point.dtype, &default.dtype[0]);
    line.unless_default("redop", &point.redop, &default.redop[0]);
    line.unless_default("in_place", &point.in_place, &default.in_place[0]);
    line.unless_default("bench_mode", &point.bench_mode, &default.bench_mode[0]);
    line.unless_default("submit", &point.submit, &default.submit[0]);
    line.unless_default("width", &point.width, &default.width[0]);
    line.unless_default("replays", &point.replays, &default.replays[0]);
    line.unless_default("buffers", &point.buffers, &default.buffers[0]);
    line.unless_default("projection", &point.projection, &None);
    line.unless_default("size_basis", &sweep.size_basis, &default.size_basis);
    line.unless_default("max_total_bytes", &sweep.max_total_bytes, &default.max_total_bytes);
    let (effort, usual) = (sweep.effort, default.effort);
    line.unless_default("warmup", &effort.warmup, &usual.warmup);
    line.unless_default("samples", &effort.samples.to_string(), &usual.samples.to_string());
    line.unless_default("max_time_ns", &effort.max_time.as_nanos(), &usual.max_time.as_nanos());
    line.unless_default("calls", &effort.calls, &usual.calls);
    line.0
}

#[derive(Default)]
struct Line(String);

impl Line {
    fn add(&mut self, key: &str, value: &impl Serialize) {
        self.0 += &format!("{key}={} ", serde_json::json!(value));
    }

    fn unless_default<T: Serialize + PartialEq>(&mut self, key: &str, value: &T, default: &T) {
        if value != default {
            self.add(key, value);
        }
    }
}
