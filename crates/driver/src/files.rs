//! Reading the database's files as bytes, as text and as YAML.

use std::cell::RefCell;
use std::collections::BTreeSet;

use bytes::Bytes;
use tuck_config::{Document, Files};
use tuck_ir::{Diagnostic, Limit, Name, Site};
use tuck_ops::Checked;

use crate::database::{Database, Db, File};
use crate::format::ModelFormat;
use crate::host::Unread;

pub(crate) fn bytes(db: &dyn Db, file: File) -> Checked<&Bytes> {
    file.content(db).as_ref().map_err(|why| unreadable(file.path(db), why))
}

fn unreadable(path: &str, why: &Unread) -> Diagnostic {
    let why = match why {
        Unread::Past(limit) => return limit.refusal(format_args!("`{path}`")),
        Unread::Because(why) => why,
    };
    // A model is named on the command line, but another file may be named in a pipeline.
    let help = if ModelFormat::of(path).is_ok() {
        "check the path"
    } else {
        "check the path; one written in a file is relative to that file"
    };
    Diagnostic::error("unreadable", format!("can't read `{path}`: {why}")).help(help)
}

pub(crate) fn text(db: &dyn Db, file: File) -> Checked<&str> {
    let path = file.path(db);
    let bytes = bytes(db, file)?;
    Limit::TEXT_BYTES.check(bytes.len(), format_args!("`{path}`"))?;
    str::from_utf8(bytes).map_err(|why| {
        let message = format!("`{path}` is not UTF-8 text: {why}");
        Diagnostic::error("unreadable", message).help("save it with the encoding UTF-8")
    })
}

#[salsa::tracked]
pub(crate) fn document(db: &dyn Db, file: File) -> Checked<Document> {
    Document::parse(file.path(db), text(db, file)?)
}

/// Makes the running query depend on the exact wording of the YAML file that a site lies in.
///
/// Expressions compare without their text and spans, so that a change of spacing runs no pass. A
/// query whose result points into an expression must call this, or the result would go on pointing
/// at where the words used to be.
pub(crate) fn depend_on_wording(db: &dyn Db, site: &Site) {
    if let Site::Yaml { file, .. } = site {
        _ = document(db, db.file(file));
    }
}

/// Calls [`depend_on_wording`] for all that a diagnostic points at.
pub(crate) fn depend_on_labels(db: &dyn Db, diagnostic: &Diagnostic) {
    for label in &diagnostic.labels {
        depend_on_wording(db, &label.site);
    }
}

/// The YAML files of a database. It notes which of them are asked for.
pub(crate) struct YamlFiles<'db> {
    db: &'db dyn Db,
    asked_for: RefCell<BTreeSet<Name>>,
}

impl<'db> YamlFiles<'db> {
    pub(crate) fn new(db: &'db dyn Db) -> Self {
        Self { db, asked_for: RefCell::default() }
    }

    /// The paths that have been asked for, whether or not they could be read.
    pub(crate) fn into_paths(self) -> BTreeSet<Name> {
        self.asked_for.into_inner()
    }
}

impl Files for YamlFiles<'_> {
    fn document(&self, path: &Name) -> Checked<Document> {
        self.asked_for.borrow_mut().insert(path.clone());
        document(self.db, self.db.file(path)).clone()
    }

    fn text(&self, path: &Name) -> Checked<String> {
        self.asked_for.borrow_mut().insert(path.clone());
        text(self.db, self.db.file(path)).map(String::from)
    }

    fn built_in(&self) -> Vec<Name> {
        self.db.host().built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.db.host().engines()
    }
}

impl Database {
    /// The text of a file, unless it can't be read as one.
    pub fn text(&self, path: &Name) -> Option<&str> {
        text(self, self.file(path)).ok()
    }

    /// The database's YAML files, parsed.
    pub fn yaml(&self) -> impl Files + '_ {
        YamlFiles::new(self)
    }
}
