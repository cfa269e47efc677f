mod backend;
mod error;
mod matrix;
mod model;
mod plan;
mod system;
mod workload;

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
