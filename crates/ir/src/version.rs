//! The version that a stored file may carry.

use crate::{Diagnostic, Site};

/// The latest version of tuck's file formats. A file that gives none is of version 1.
pub const FORMAT_VERSION: u64 = 1;

/// Refuses a file whose version, as it is `written` at `site`, is not one that this release reads.
pub fn check_version(written: &str, site: Site) -> Result<(), Diagnostic> {
    let refusal = |message: String| Diagnostic::error("version", message).at(site, "here");
    match written.parse() {
        Ok(1..=FORMAT_VERSION) => Ok(()),
        Ok(later @ 1..) => {
            let message = format!(
                "this file is of format version {later}, \
                 but this tuck reads only up to version {FORMAT_VERSION}"
            );
            Err(refusal(message).help("upgrade tuck"))
        }
        _ => {
            let message = format!("`{written}` is not a version of tuck's file formats");
            Err(refusal(message).help(format!("write {FORMAT_VERSION}, or leave the version out")))
        }
    }
}
