//! How results and messages leave the process.
//!
//! Any of them may hold a name from a user's file, so all are [`escaped`] on their way out. The two
//! functions for styled text leave that to their callers, who escape before they add colour.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tuck_files::ledger;
use tuck_ops::Checked;

use crate::staged::{check_replaceable, unwritable, write_whole};
use crate::terminal::escaped;

/// Writes to standard error.
pub(crate) fn tell(text: impl Display) {
    tell_styled(&escaped(&text.to_string()));
}

/// Writes escaped text, which may have colours, to standard error. If that is closed or full, there
/// is nowhere left to say so.
pub(crate) fn tell_styled(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a result that is escaped, and may have colours, to standard output.
pub(crate) fn deliver_styled(text: &str) -> Checked<()> {
    pour(Path::new("standard output"), Ok(io::stdout().lock()), text)
}

/// Refuses now a path that [`deliver`] would refuse to replace after the work is done.
pub(crate) fn check_destination(path: Option<&Path>) -> Checked<()> {
    path.filter(|path| path.is_file()).map_or(Ok(()), check_replaceable)
}

/// Writes a result to a path that the user gave, or without one to standard output.
///
/// As with a shell's `>`, a link is followed, and a device or a pipe is written to and not
/// replaced.
pub(crate) fn deliver(path: Option<&Path>, text: &str) -> Checked<()> {
    let text = &*escaped(text);
    let Some(path) = path else { return deliver_styled(text) };
    check_destination(Some(path))?;
    let is_link = path.is_symlink();
    match fs::metadata(path) {
        // `/dev/stdout` may lead to a log that is being appended to.
        Ok(found) if is_link && is_open_on(&io::stdout(), &found) => {
            pour(path, Ok(io::stdout().lock()), text)
        }
        Ok(found) if is_link && is_open_on(&io::stderr(), &found) => {
            pour(path, Ok(io::stderr().lock()), text)
        }
        Ok(found) if !found.is_file() && !found.is_dir() => {
            pour(path, File::options().write(true).open(path), text)
        }
        _ if is_link => {
            write_whole(&path.canonicalize().map_err(|error| unwritable(path, &error))?, text)
        }
        _ => write_whole(path, text),
    }
}

fn pour(name: &Path, stream: io::Result<impl Write>, text: &str) -> Checked<()> {
    ledger::check_mapped()?;
    match stream
        .and_then(|mut stream| stream.write_all(text.as_bytes()).and_then(|()| stream.flush()))
    {
        // A reader such as `head` may leave early, which is no fault.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(unwritable(name, &error)),
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn is_open_on(stream: &impl std::os::fd::AsFd, file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let own = stream.as_fd().try_clone_to_owned().and_then(|own| File::from(own).metadata());
    own.is_ok_and(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn is_open_on<T>(_stream: &T, _file: &Metadata) -> bool {
    false
}
