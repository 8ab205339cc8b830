fn main() -> std::process::ExitCode {
    bootproof::main()
}
