//! Files that appear whole and together, or not at all, even if the disk fills or the process is
//! interrupted.
//!
//! Every file that a command writes or removes goes through here, and so through
//! [`check_replaceable`].

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use tempfile::TempPath;
use tuck_files::ledger;
use tuck_ir::Diagnostic;
use tuck_ops::Checked;

/// What an interrupt must clear away. Whoever holds the lock can change the disk undisturbed.
static UNFINISHED: LazyLock<Mutex<Vec<Weak<Mutex<Traces>>>>> = LazyLock::new(|| {
    #[cfg(unix)]
    clear_away_on_interrupt();
    Mutex::default()
});

/// Files that wait beside their places. Dropping it removes them.
pub(crate) struct Staged(Arc<Mutex<Traces>>);

#[derive(Default)]
struct Traces {
    /// Each temporary file, and its place.
    files: Vec<(TempPath, PathBuf)>,
    /// The folders that were made for them, outermost first.
    folders: Vec<PathBuf>,
    /// The files that are to be removed.
    removals: BTreeSet<PathBuf>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Traces {
    /// Makes a temporary file beside `path`, and the folders on the way to it.
    fn create(&mut self, path: &Path) -> io::Result<File> {
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if folder.is_file() {
            return Err(io::Error::other(format!(
                "`{}` is a file, not a folder",
                folder.display()
            )));
        }
        let missing: Vec<_> =
            folder.ancestors().take_while(|folder| !folder.exists()).map(PathBuf::from).collect();
        self.folders.extend(missing.into_iter().rev());
        fs::create_dir_all(folder)?;
        let permissions = match fs::metadata(path) {
            Ok(old) if old.is_file() => Some(old.permissions()),
            Ok(_) => return Err(io::Error::other("it is there already, and is not a file")),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let (file, temporary) =
            tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?.into_parts();
        self.files.push((temporary, path.into()));
        // Some file systems have no permissions to keep.
        _ = permissions.map(|permissions| file.set_permissions(permissions));
        Ok(file)
    }

    fn clear_away(&mut self) {
        self.files.clear();
        self.folders.drain(..).rev().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

impl Default for Staged {
    fn default() -> Self {
        let (traces, mut unfinished) = (Arc::default(), lock(&UNFINISHED));
        unfinished.retain(|other| other.strong_count() > 0);
        unfinished.push(Arc::downgrade(&traces));
        Self(traces)
    }
}

impl Staged {
    /// Writes a file beside its place.
    pub(crate) fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Checked<()> {
        check_replaceable(path)?;
        let written = self.undisturbed(|traces| traces.create(path)).and_then(|file| {
            let mut writer = BufWriter::new(file);
            write(&mut writer).and_then(|()| writer.flush())
        });
        written.map_err(|error| unwritable(path, &error))
    }

    /// Has a file removed once the others have taken their places, unless one is added in its own.
    pub(crate) fn remove(&mut self, path: &Path) -> Checked<()> {
        check_replaceable(path)?;
        self.undisturbed(|traces| traces.removals.insert(path.into()));
        Ok(())
    }

    /// Moves every file to its place. A link that is there is replaced, and not followed.
    pub(crate) fn commit(self) -> Checked<()> {
        ledger::check_mapped()?;
        self.undisturbed(|traces| {
            // More may have been read since a file was staged. And a path such as `new/../model`
            // leads to a file only now that its folders are made.
            let places = traces.files.iter().map(|(_, path)| path);
            places.chain(&traces.removals).try_for_each(|path| check_replaceable(path))?;
            for (file, path) in traces.files.drain(..) {
                traces.removals.remove(&path);
                file.persist(&path).map_err(|error| unwritable(&path, &error.error))?;
            }
            traces.folders.clear();
            traces.removals.iter().try_for_each(|path| remove_now(path))
        })
    }

    fn undisturbed<T>(&self, change: impl FnOnce(&mut Traces) -> T) -> T {
        let _interrupts_wait = lock(&UNFINISHED);
        change(&mut lock(&self.0))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.undisturbed(Traces::clear_away);
    }
}

/// Refuses a path that leads to a file which the command reads, or to a read-only one.
///
/// [`Staged`] always asks. A command that has long work ahead may also ask before it starts.
pub(crate) fn check_replaceable(path: &Path) -> Checked<()> {
    let shown = path.display();
    if let Some(read) = ledger::read_as(path) {
        let message = format!(
            "writing `{shown}` would replace `{}`, which this command reads",
            read.display()
        );
        return Err(Diagnostic::error("unwritable", message)
            .help("choose another place; nothing was written"));
    }
    // Renaming over a file needs no right to write to it, so the system would not refuse.
    if fs::metadata(path).is_ok_and(|old| old.is_file() && old.permissions().readonly()) {
        return Err(Diagnostic::error("unwritable", format!("`{shown}` is read-only"))
            .help("choose another place, or make the file writable; nothing was written"));
    }
    Ok(())
}

fn remove_now(path: &Path) -> Checked<()> {
    match fs::remove_file(path) {
        Err(error) if path.exists() => {
            let message = format!("can't remove `{}`: {error}", path.display());
            Err(Diagnostic::error("unwritable", message).help("remove it yourself"))
        }
        _ => Ok(()),
    }
}

/// Has each signal that asks the process to end remove what is staged, and then end it as it would
/// have.
#[cfg(unix)]
fn clear_away_on_interrupt() {
    // Under `nohup`, or in a script's background job, some are ignored, and must stay so.
    let is_heeded = |&signal: &libc::c_int| {
        // SAFETY: all zeros are a valid `sigaction`, and with a null new action the call only
        // writes the old one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
                && action.sa_sigaction == libc::SIG_DFL
        }
    };
    let (ready, is_ready) = std::sync::mpsc::channel::<()>();
    // The thread itself takes the signals over, so that they are left alone if it can't start.
    _ = std::thread::Builder::new().spawn(move || {
        let heeded = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_heeded);
        let signals = signal_hook::iterator::Signals::new(heeded);
        drop(ready);
        let Some(signal) = signals.ok().and_then(|mut signals| signals.forever().next()) else {
            return;
        };
        let unfinished = lock(&UNFINISHED);
        unfinished.iter().filter_map(Weak::upgrade).for_each(|traces| lock(&traces).clear_away());
        _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    _ = is_ready.recv();
}

/// Writes one file.
pub(crate) fn write_whole(path: &Path, text: &str) -> Checked<()> {
    let mut staged = Staged::default();
    staged.add(path, |file| file.write_all(text.as_bytes()))?;
    staged.commit()
}

pub(crate) fn unwritable(path: &Path, why: &io::Error) -> Diagnostic {
    Diagnostic::error("unwritable", format!("can't write `{}`: {why}", path.display())).help(
        match why.kind() {
            ErrorKind::InvalidFilename => {
                "shorten the name; if it is a tensor's, rename that in the model"
            }
            _ => "choose a place that you can write to, and that has room",
        },
    )
}
