//! Groups, graphs and projections, through the real binary on the host back end.

mod collectives;
mod every_kind;
mod overlap;
mod projection;

const BRIEF: &str = "backend = 'host'\nreplicates = 1\nsamples = 2\nwarmup = 2\ncalls = 2\n";
