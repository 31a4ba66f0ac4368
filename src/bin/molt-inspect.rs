fn main() -> std::process::ExitCode {
    molt_inspect::main()
}
