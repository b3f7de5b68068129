//! The `tuck` command.

/// Compiling makes and frees many small graphs, which this does faster than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    tuck::cli::main(&words).into()
}
