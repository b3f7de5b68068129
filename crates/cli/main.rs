//! The `tuck` command.

fn main() -> std::process::ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    tuck::cli::main(&words).into()
}
