fn main() -> std::process::ExitCode {
    collplan::main()
}
