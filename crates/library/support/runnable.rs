//! Keeping what a run needs of a compilation, and giving the compiler's memory back.

use std::sync::Arc;
use std::thread;

use tuck_driver::{Compilation, Ir, Model, Outcome};
use tuck_ir::Diagnostic;
use tuck_ops::Library;
use tuck_program::Program;

/// The stack of a thread that compiles. It is as large as a main thread's usually is, so that
/// whatever compiles there also compiles here.
pub(crate) const COMPILER_STACK_BYTES: usize = 8 << 20;

/// All that a run needs of a compilation. It doesn't keep the database alive.
pub(crate) struct Runnable {
    pub(crate) model: Model,
    /// The graph whose inputs, weights and outputs the user sees.
    pub(crate) source: Ir,
    pub(crate) program: Arc<Program>,
    pub(crate) library: Library,
    /// Whether the pipeline allows changes of rounding.
    pub(crate) rounding: bool,
}

impl Runnable {
    /// `program` is the one that `compilation` gives.
    pub(crate) fn new(compilation: &Compilation<'_>, program: Arc<Program>) -> Outcome<Self> {
        Ok(Self {
            model: compilation.model()?.clone(),
            source: compilation.source()?,
            program,
            library: compilation.oracle().library().clone(),
            rounding: compilation.pipeline().rounding,
        })
    }
}

/// Does some compiling on a thread of its own.
///
/// That thread has a stack of a known size, whatever the caller's is. It also has a heap of its
/// own, so nothing that lasts is put among what is about to be freed.
pub(crate) fn on_compiler_thread<T: Send>(work: impl FnOnce() -> Outcome<T> + Send) -> Outcome<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
        let worker = builder.spawn_scoped(scope, work).map_err(Diagnostic::bug)?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// An allocator keeps freed pages resident until it is asked not to.
pub(crate) fn return_freed_memory() {
    // The command has an allocator of its own.
    #[cfg(feature = "cli")]
    mimalloc::collect(true);
    // SAFETY: it takes no pointer, and frees nothing that is in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = unsafe { libc::malloc_trim(0) };
}
