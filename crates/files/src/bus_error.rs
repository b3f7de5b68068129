//! Surviving a read past the end of a mapped file that has been cut short.
//!
//! The system answers such a read with `SIGBUS`, which would end the process. The handler here puts
//! zeros in place of the whole mapping and marks its source, so the read goes on and the next check
//! refuses the result. Any other `SIGBUS` goes to the handler that was there before.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use memmap2::MmapRaw;

use crate::Source;

struct GuardedMapping {
    addresses: Range<usize>,
    source: Arc<Source>,
}

/// The handler may take this lock. A fault interrupts only the thread that read the mapping, and no
/// thread reads one while it holds the lock.
static GUARDED: Mutex<Vec<GuardedMapping>> = Mutex::new(Vec::new());
/// The action for `SIGBUS` that the handler has replaced.
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

fn guarded() -> MutexGuard<'static, Vec<GuardedMapping>> {
    GUARDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, a fault in one mapping is survived.
pub(crate) struct Guard {
    start: usize,
}

impl Guard {
    pub(crate) fn new(memory: &MmapRaw, source: &Arc<Source>) -> Self {
        PREVIOUS.get_or_init(install);
        let start = memory.as_ptr().expose_provenance();
        let addresses = start..start + memory.len();
        guarded().push(GuardedMapping { addresses, source: source.clone() });
        Self { start }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        guarded().retain(|mapping| mapping.addresses.start != self.start);
    }
}

/// Gives back the pages round `bytes`, if those lie in a mapping.
pub(crate) fn evict(bytes: &[u8]) {
    /// The most that one read may bring in, which is a huge page.
    const GRANULE: usize = 2 << 20;

    let start = bytes.as_ptr().addr();
    let guarded = guarded();
    let Some(mapping) = guarded.iter().find(|mapping| mapping.addresses.contains(&start)) else {
        return;
    };
    let first = (start / GRANULE * GRANULE).max(mapping.addresses.start);
    let end = (start + bytes.len()).next_multiple_of(GRANULE).min(mapping.addresses.end);
    // SAFETY: the pages belong to a mapping that lives while its entry does. Nothing writes them,
    // so they come back as they were. If the advice is refused, they merely stay resident.
    unsafe {
        libc::madvise(ptr::with_exposed_provenance_mut(first), end - first, libc::MADV_DONTNEED);
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Installs the handler, and gives the action that it replaces.
fn install() -> libc::sigaction {
    // SAFETY: all zeros are a valid `sigaction`, and the handler is of the type that `SA_SIGINFO`
    // calls for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let mut previous: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as Handler as libc::sighandler_t;
        // Some systems report a stack overflow as `SIGBUS`, and then only the spare stack has room.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &raw const action, &raw mut previous);
        previous
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid `siginfo_t`.
    let details = unsafe { &*info };
    // A signal that was sent by `kill` has no address, and may arrive while the lock is held.
    let is_fault = matches!(details.si_code, libc::BUS_ADRERR | libc::BUS_OBJERR);
    // SAFETY: a fault has an address.
    if is_fault && put_zeros_at(unsafe { details.si_addr() }.addr()) {
        return;
    }
    pass_on(signal, info, context);
}

/// Does with a signal what would have been done without the handler.
fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let previous = PREVIOUS.get().filter(|previous| {
        previous.sa_sigaction != libc::SIG_DFL && previous.sa_sigaction != libc::SIG_IGN
    });
    // SAFETY: the previous handler is called with the signature that its flags give.
    unsafe {
        match previous {
            Some(previous) if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                let handler: Handler = std::mem::transmute(previous.sa_sigaction);
                handler(signal, info, context);
            }
            Some(previous) => {
                let handler: extern "C" fn(c_int) = std::mem::transmute(previous.sa_sigaction);
                handler(signal);
            }
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

/// Replaces the guarded mapping that holds an address, and says whether there was one.
fn put_zeros_at(address: usize) -> bool {
    let guarded = guarded();
    let Some(mapping) = guarded.iter().find(|mapping| mapping.addresses.contains(&address)) else {
        return false;
    };
    mapping.source.has_faulted.store(true, Ordering::Release);
    // SAFETY: the pages belong to a mapping that lives while its entry does, and they stay
    // readable. Zeros that are only read take no memory.
    let zeros = unsafe {
        libc::mmap(
            ptr::with_exposed_provenance_mut(mapping.addresses.start),
            mapping.addresses.len(),
            libc::PROT_READ,
            libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED,
            -1,
            0,
        )
    };
    zeros != libc::MAP_FAILED
}
