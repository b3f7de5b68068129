//! Files that appear whole and together, or not at all, even if the disk fills or the process is
//! interrupted.
//!
//! Each file is first written under a temporary name beside its destination, and all are renamed at
//! the end. If a rename fails, those before it are undone. Every file that a command writes or
//! removes goes through here, and so through [`check_replaceable`].

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use tempfile::TempPath;
use tuck_files::ledger;
use tuck_ir::Diagnostic;
use tuck_ops::Checked;

/// The changes that an interrupt must roll back. The interrupt's handler takes this lock, so
/// whoever holds it can change the disk undisturbed.
static UNFINISHED: LazyLock<Mutex<Vec<Weak<Mutex<Pending>>>>> = LazyLock::new(|| {
    #[cfg(unix)]
    roll_back_on_interrupt();
    Mutex::default()
});

/// Changes to the disk that wait for [`Staged::commit`]. Dropping it rolls them back.
pub(crate) struct Staged {
    pending: Arc<Mutex<Pending>>,
}

#[derive(Default)]
struct Pending {
    files: Vec<PendingFile>,
    /// The folders that were made for the files, outermost first.
    new_folders: Vec<PathBuf>,
    removals: BTreeSet<PathBuf>,
}

struct PendingFile {
    /// Dropping it removes the file.
    temporary: TempPath,
    destination: PathBuf,
}

impl Default for Staged {
    fn default() -> Self {
        let pending = Arc::default();
        let mut unfinished = lock(&UNFINISHED);
        unfinished.retain(|other| other.strong_count() > 0);
        unfinished.push(Arc::downgrade(&pending));
        Self { pending }
    }
}

impl Staged {
    /// Has `write` fill a file that is to go to `path`.
    pub(crate) fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Checked<()> {
        check_replaceable(path)?;
        // Writing may take long, so only making the file holds off an interrupt.
        let written = self.undisturbed(|pending| pending.create(path)).and_then(|file| {
            let mut writer = BufWriter::new(file);
            write(&mut writer)?;
            writer.flush()
        });
        written.map_err(|error| unwritable(path, &error))
    }

    pub(crate) fn add_text(&mut self, path: &Path, text: &str) -> Checked<()> {
        self.add(path, |file| file.write_all(text.as_bytes()))
    }

    /// Has a file removed at the commit, unless another is added at the same path.
    pub(crate) fn remove(&mut self, path: &Path) -> Checked<()> {
        check_replaceable(path)?;
        self.undisturbed(|pending| pending.removals.insert(path.into()));
        Ok(())
    }

    /// Moves every file to its destination. A link that is there is replaced, and not followed.
    ///
    /// If a rename fails, those before it are undone. Removals come last, and undo nothing.
    pub(crate) fn commit(self) -> Checked<()> {
        ledger::check_mapped()?;
        self.undisturbed(Pending::commit)
    }

    fn undisturbed<T>(&self, change: impl FnOnce(&mut Pending) -> T) -> T {
        let _interrupts_wait = lock(&UNFINISHED);
        change(&mut lock(&self.pending))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.undisturbed(Pending::roll_back);
    }
}

impl Pending {
    /// Makes a temporary file beside `destination`.
    fn create(&mut self, destination: &Path) -> io::Result<File> {
        let folder = folder_of(destination);
        self.create_folder(folder)?;
        let old_permissions = match fs::metadata(destination) {
            Ok(old) if old.is_file() => Some(old.permissions()),
            Ok(_) => return Err(io::Error::other("it is there already, and is not a file")),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // `tempfile`'s own way to create a file would make it private to its owner.
        let created = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let (file, temporary) = created.into_parts();
        self.files.push(PendingFile { temporary, destination: destination.into() });
        if let Some(permissions) = old_permissions {
            // Some file systems have no permissions to keep.
            _ = file.set_permissions(permissions);
        }
        Ok(file)
    }

    fn create_folder(&mut self, folder: &Path) -> io::Result<()> {
        if folder.is_file() {
            let why = format!("`{}` is a file, not a folder", folder.display());
            return Err(io::Error::other(why));
        }
        let missing: Vec<&Path> = folder.ancestors().take_while(|it| !it.exists()).collect();
        self.new_folders.extend(missing.into_iter().rev().map(PathBuf::from));
        fs::create_dir_all(folder)
    }

    fn commit(&mut self) -> Checked<()> {
        // More may have been read since a file was staged. And a path such as `new/../model` leads
        // to a file only now that its folders are made.
        let destinations = self.files.iter().map(|file| &file.destination);
        for path in destinations.chain(&self.removals) {
            check_replaceable(path)?;
        }
        let mut renames = Vec::new();
        for PendingFile { temporary, destination } in self.files.drain(..) {
            self.removals.remove(&destination);
            let old = OldFile::keep(&destination);
            if let Err(failure) = temporary.persist(&destination) {
                return Err(undo_all(renames, unwritable(&destination, &failure.error)));
            }
            renames.push(Rename { destination, old });
        }
        self.new_folders.clear();
        self.removals.iter().try_for_each(|path| remove_now(path))
    }

    fn roll_back(&mut self) {
        self.files.clear();
        for folder in self.new_folders.drain(..).rev() {
            _ = fs::remove_dir(folder);
        }
    }
}

/// A file that has been moved to its destination.
struct Rename {
    destination: PathBuf,
    old: OldFile,
}

/// What was at a destination before.
enum OldFile {
    Absent,
    /// A second link to the file. Dropping it removes that link.
    Kept(TempPath),
    /// The system would make no second link.
    NotKept,
}

impl OldFile {
    /// Links the file, and doesn't move it aside, so that `path` is never without one.
    fn keep(path: &Path) -> Self {
        if fs::symlink_metadata(path).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Self::Absent;
        }
        let link = |temporary: &Path| fs::hard_link(path, temporary);
        match tempfile::Builder::new().make_in(folder_of(path), link) {
            Ok(linked) => Self::Kept(linked.into_temp_path()),
            Err(_) => Self::NotKept,
        }
    }
}

impl Rename {
    /// Puts back what was there, or says what is left.
    fn undo(self) -> Result<(), String> {
        let is_new = format!("`{}` is already the new file", self.destination.display());
        match self.old {
            OldFile::Absent => fs::remove_file(&self.destination).map_err(|_| is_new),
            OldFile::NotKept => Err(is_new),
            OldFile::Kept(link) => link.persist(&self.destination).map_err(|mut failure| {
                // The link is now all that there is of the old file.
                failure.path.disable_cleanup(true);
                format!("{is_new}, and the old one is `{}`", failure.path.display())
            }),
        }
    }
}

/// Undoes the renames, last first, and adds to `refusal` each that can't be undone.
fn undo_all(renames: Vec<Rename>, mut refusal: Diagnostic) -> Diagnostic {
    for rename in renames.into_iter().rev() {
        if let Err(left) = rename.undo() {
            refusal.message += &format!("\n{left}");
        }
    }
    refusal
}

fn folder_of(file: &Path) -> &Path {
    match file.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

/// Refuses a path that leads to a file which the command reads, or to a read-only one.
///
/// [`Staged`] always asks. A command that has long work ahead may also ask before it starts.
pub(crate) fn check_replaceable(path: &Path) -> Checked<()> {
    let shown = path.display();
    if let Some(read) = ledger::read_as(path) {
        let read = read.display();
        let message = format!("writing `{shown}` would replace `{read}`, which this command reads");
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

/// Has each signal that asks the process to end roll back what is staged, and then end it as it
/// would have.
#[cfg(unix)]
fn roll_back_on_interrupt() {
    let (ready, is_ready) = std::sync::mpsc::channel::<()>();
    // The thread itself takes the signals over, so that they are left alone if it can't start.
    _ = std::thread::Builder::new().spawn(move || {
        // Under `nohup`, or in a script's background job, some are ignored, and must stay so.
        let fatal = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_default);
        let signals = signal_hook::iterator::Signals::new(fatal);
        drop(ready);
        let Ok(mut signals) = signals else { return };
        let Some(signal) = signals.forever().next() else { return };

        // The lock is held until the process ends, so that nothing more is staged.
        let unfinished = lock(&UNFINISHED);
        for pending in unfinished.iter().filter_map(Weak::upgrade) {
            lock(&pending).roll_back();
        }
        _ = signal_hook::low_level::emulate_default_handler(signal);
    });
    // This returns once the sender is dropped.
    _ = is_ready.recv();
}

/// Whether a signal still has its default action.
#[cfg(unix)]
fn is_default(&signal: &libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with a null new action the call only writes
    // the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The refusal for a file that can't be written.
pub(crate) fn unwritable(path: &Path, why: &io::Error) -> Diagnostic {
    let help = match why.kind() {
        ErrorKind::InvalidFilename => {
            "shorten the name; if it is a tensor's, rename that in the model"
        }
        _ => "choose a place that you can write to, and that has room",
    };
    Diagnostic::error("unwritable", format!("can't write `{}`: {why}", path.display())).help(help)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(folder: &Path) -> Vec<String> {
        let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<String> = entries.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Stages a replacement, a file in a new folder, a removal, and then the file `last`.
    fn stage_changes(folder: &Path) -> Staged {
        fs::write(folder.join("replaced"), "old").unwrap();
        fs::write(folder.join("removed"), "old").unwrap();
        let mut staged = Staged::default();
        staged.add_text(&folder.join("replaced"), "new").unwrap();
        staged.add_text(&folder.join("inner/added"), "new").unwrap();
        staged.remove(&folder.join("removed")).unwrap();
        staged.add_text(&folder.join("last"), "new").unwrap();
        staged
    }

    #[test]
    fn a_commit_leaves_only_the_new_files() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        stage_changes(folder).commit().unwrap();
        assert_eq!(names_in(folder), ["inner", "last", "replaced"]);
        assert_eq!(fs::read_to_string(folder.join("replaced")).unwrap(), "new");
    }

    #[test]
    fn a_failed_rename_puts_the_old_files_back() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        let staged = stage_changes(folder);
        // No file can be renamed over a folder.
        fs::create_dir(folder.join("last")).unwrap();

        assert_eq!(staged.commit().unwrap_err().code, "unwritable");
        assert_eq!(names_in(folder), ["last", "removed", "replaced"]);
        assert_eq!(fs::read_to_string(folder.join("replaced")).unwrap(), "old");
    }
}
