fn main() -> std::process::ExitCode {
    regatta::main()
}
