//! The `tuck` command.

fn main() -> std::process::ExitCode {
    tuck::cli::main()
}
