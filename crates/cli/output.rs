//! How results and messages leave the process: `deliver` is for results, and `tell` for messages.
//!
//! Any of them may hold a name from a user's file, so all are [`escaped`] on their way out. The
//! functions for styled text leave that to their callers, who escape before they add colour.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;

use tuck_files::ledger;
use tuck_ops::Checked;

use super::staged::{Staged, check_replaceable, unwritable};
use crate::support::terminal::escaped;

pub(crate) fn uses_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
}

/// Writes to standard error.
pub(crate) fn tell(text: impl Display) {
    tell_styled(&escaped(&text.to_string()));
}

/// Writes escaped text, which may have colours, to standard error.
pub(crate) fn tell_styled(text: &str) {
    // If that is closed or full, there is nowhere left to say so.
    _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a result to standard output.
pub(crate) fn deliver(text: &str) -> Checked<()> {
    deliver_styled(&escaped(text))
}

/// Writes a result that is escaped, and may have colours, to standard output.
pub(crate) fn deliver_styled(text: &str) -> Checked<()> {
    write_to_stream(Path::new("standard output"), io::stdout().lock(), text)
}

/// Refuses now a path that [`deliver_to`] would refuse to replace after the work is done.
pub(crate) fn check_destination(path: Option<&Path>) -> Checked<()> {
    match path {
        Some(path) if path.is_file() => check_replaceable(path),
        _ => Ok(()),
    }
}

/// Writes a result to the path that the user gave, or without one to standard output.
///
/// As with a shell's `>`, a link is followed, and a device or a pipe is written to and not
/// replaced.
pub(crate) fn deliver_to(path: Option<&Path>, text: &str) -> Checked<()> {
    deliver_styled_to(path, &escaped(text))
}

/// As [`deliver_to`], for a result that is escaped and may have colours.
pub(crate) fn deliver_styled_to(path: Option<&Path>, text: &str) -> Checked<()> {
    let Some(path) = path else { return deliver_styled(text) };
    check_destination(Some(path))?;
    let is_link = path.is_symlink();

    if let Ok(target) = fs::metadata(path) {
        // `/dev/stdout` may lead to a log that is being appended to, which must not be replaced.
        if is_link && is_open_on(&io::stdout(), &target) {
            return write_to_stream(path, io::stdout().lock(), text);
        }
        if is_link && is_open_on(&io::stderr(), &target) {
            return write_to_stream(path, io::stderr().lock(), text);
        }
        if !target.is_file() && !target.is_dir() {
            let device = File::options().write(true).open(path);
            return write_to_stream(path, device.map_err(|error| unwritable(path, &error))?, text);
        }
    }

    let mut staged = Staged::default();
    if is_link {
        staged.add_text(&path.canonicalize().map_err(|error| unwritable(path, &error))?, text)?;
    } else {
        staged.add_text(path, text)?;
    }
    staged.commit()
}

fn write_to_stream(name: &Path, mut stream: impl Write, text: &str) -> Checked<()> {
    // A result that came from a file which has changed since may be anything.
    ledger::check_mapped()?;
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        // A reader such as `head` may leave early, which is no fault.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(unwritable(name, &error)),
        _ => Ok(()),
    }
}

/// Whether a stream of this process writes to this file.
#[cfg(unix)]
fn is_open_on(stream: &impl std::os::fd::AsFd, file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let own = stream.as_fd().try_clone_to_owned().and_then(|own| File::from(own).metadata());
    own.is_ok_and(|own| own.dev() == file.dev() && own.ino() == file.ino())
}

#[cfg(not(unix))]
fn is_open_on<T>(_stream: &T, _file: &Metadata) -> bool {
    false
}
