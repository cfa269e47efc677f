//! Soaks, and the stalls of ordinary runs. On a busy machine a soak finds real stalls beside those
//! that are planted, so no test counts them all.

mod ends;
mod faults;
mod plans;

use serde_json::Value;

use crate::support::processes::{Background, wait_for};
use crate::support::*;

/// One case, whose soak a test ends itself.
const ENDLESS: &str = "soak = '1h'\nops = 'all_gather'\nbytes_grid = '64K'\n";
const ON_HOST: &str = "backend = 'host'\nnum_devices = 2\n";

/// A node of stand-in GPUs. `ONCE` in a fault stands for a file of its own.
fn gpus(faults: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", crate::standin::nvidia::current());
    let each = faults.iter().zip(1..).map(|(fault, number)| {
        fault
            .replace("ONCE", &format!("once={}", sandbox.path(&format!("fault{number}")).display()))
    });
    let all = Vec::from_iter(each).join(";");
    sandbox.with("STANDIN_FAULT", all)
}

fn start<'a>(sandbox: &'a Sandbox, plan: &str) -> Background<'a> {
    sandbox.write("plan.toml", plan);
    sandbox.start(sandbox.command(&["run", "plan.toml"]))
}

/// The first record of the only run, once it is saved and passes the test.
fn wait_for_record(sandbox: &Sandbox, test: impl Fn(&Value) -> bool) -> Value {
    wait_for("the soak's record", || {
        let text = std::fs::read(sandbox.runs().first()?.0.join("soak-0001.json")).ok()?;
        Some(serde_json::from_slice::<Value>(&text).unwrap()[0].take()).filter(&test)
    })
}

fn shown(sandbox: &Sandbox) -> Value {
    sandbox.collplan(&["show", "latest", "--json"]).exits(0).json()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
