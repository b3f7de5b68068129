//! The one way in which tuck opens a user's file to read it.
//!
//! Two promises rest on that:
//!
//! - A command never replaces a file that it reads. [`open`] enters each file in the [`ledger`],
//!   which every write consults. The writing itself is in the command line's `staged.rs`.
//! - A file that changes while it is in use gives a diagnostic, and never other values. Weights are
//!   too large to copy, so they are read from a [`Source`], which is checked after each use.

#[cfg(unix)]
mod bus_error;
#[cfg(target_os = "linux")]
mod code_pages;
pub mod ledger;
mod mapping;
mod source;
mod stamp;

use std::fs::{self, File};
use std::io;
use std::path::Path;

#[cfg(target_os = "linux")]
pub use code_pages::evict_code;
pub use mapping::{Mapping, evict};
pub use source::Source;
pub use stamp::is_same_file;

/// Opens a regular file. A pipe might keep its reader waiting for ever.
///
/// While the [`ledger`] is kept, it refuses a file that has changed since it was first opened.
pub fn open(path: &Path) -> io::Result<File> {
    let file = open_regular(path)?;
    ledger::enter_unchanged(path, &file.metadata()?)?;
    Ok(file)
}

/// Opens the latest version of a regular file, for a command that follows edits.
pub fn open_latest(path: &Path) -> io::Result<File> {
    let file = open_regular(path)?;
    ledger::enter(path, &file.metadata()?);
    Ok(file)
}

/// Opens a file or a pipe, which will be read once from its start to its end.
pub fn open_stream(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    ledger::enter(path, &file.metadata()?);
    Ok(file)
}

fn open_regular(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a file"))
    }
}
