//! The commands, through the real binary on the host back end.

mod bad_input;
mod budget;
mod busy;
mod commands;
mod debug_log;
mod faults;
mod help;
mod placements;
mod random_signals;
mod redact;
mod resume;
mod run;
mod schema;
mod secrets;
mod soak;
mod stored;
mod time_spent;
mod variants;

/// Four cases of two replicates with three samples each.
const SMALL: &str = "name = 'small'\nbackend = 'host'\nops = ['all_reduce', 'all_gather']\nnum_devices = 2\n\
                     bytes_grid = ['1K', '512K']\nreplicates = 2\nsamples = 3\nwarmup = 2\n";
