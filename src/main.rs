fn main() -> std::process::ExitCode {
    automat::cli::main()
}
