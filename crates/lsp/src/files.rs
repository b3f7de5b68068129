//! The files: which are open, what each is called on both sides of the protocol, and what it holds.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use gen_lsp_types::Uri;
use line_index::WideEncoding;
use lsp_server::ErrorCode;
use tempfile::TempDir;
use tuck_config::{BUILT_IN, Files as _};
use tuck_driver::Database;
use tuck_ide::{FileContext, Language, LastPlan, Problem, Settings};
use tuck_ir::Name;

use crate::reply::{Reply, refusal};
use crate::text::{Encoding, IndexedText};
use crate::workspace::Workspace;

/// The folder, within the scratch folder, that holds copies of the embedded files.
const COPIES: &str = "built-in";

/// Something that both databases must hear of.
#[derive(Clone)]
pub(crate) enum FileChange {
    /// The editor has given the file's text.
    Typed(Name, Arc<IndexedText>),
    /// The file is to be read from disk again.
    Saved(Name),
}

impl FileChange {
    pub(crate) fn apply(&self, db: &mut Database) {
        match self {
            Self::Typed(path, text) => db.set_file(path, text.as_str().to_owned()),
            Self::Saved(path) => _ = db.reload(path),
        }
    }
}

/// How far the analysis of an open file has come since the last change that bears on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AnalysisStage {
    Changed,
    /// Its quick problems are published.
    Checked,
    /// Its passes have run.
    Planned,
}

/// A file that is open in the editor.
pub(crate) struct OpenFile {
    pub(crate) uri: Uri,
    pub(crate) version: i32,
    pub(crate) text: Arc<IndexedText>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) stage: AnalysisStage,
    /// Whether a request has given up waiting for its plan.
    pub(crate) is_slow: bool,
    /// What hovers and hints fall back on where there is no plan of the present text.
    pub(crate) last_plan: LastPlan,
}

/// All that a question needs but a database, in a form that can go to another thread.
pub(crate) struct FileSnapshot {
    pub(crate) language: &'static dyn Language,
    pub(crate) path: Name,
    pub(crate) text: Arc<IndexedText>,
    settings: Arc<Settings>,
    workspace: Arc<[Name]>,
}

impl FileSnapshot {
    pub(crate) fn context<'a>(&'a self, db: &'a Database) -> FileContext<'a> {
        FileContext {
            db,
            settings: &self.settings,
            workspace: &self.workspace,
            path: &self.path,
            text: self.text.as_str(),
        }
    }
}

/// Every file as the editor sees it.
pub(crate) struct EditorFiles {
    /// The database of the quick questions.
    pub(crate) db: Database,
    pub(crate) open: BTreeMap<Name, OpenFile>,
    pub(crate) workspace: Workspace,
    pub(crate) settings: Arc<Settings>,
    pub(crate) encoding: Encoding,
    /// Where texts that are on no disk are written, since only a real file opens in every editor.
    /// It is made when first needed, since a server that is killed can't remove it.
    scratch: OnceLock<io::Result<TempDir>>,
}

impl EditorFiles {
    pub(crate) fn new(db: Database) -> Self {
        Self {
            db,
            open: BTreeMap::new(),
            workspace: Workspace::default(),
            settings: Arc::default(),
            encoding: Some(WideEncoding::Utf16),
            scratch: OnceLock::new(),
        }
    }

    /// The path of a file that is open or on disk.
    pub(crate) fn path(&self, uri: &Uri) -> Option<Name> {
        let open = self.open.iter().find(|(_, document)| document.uri == *uri);
        open.map(|(path, _)| path.clone()).or_else(|| self.disk_path(uri))
    }

    /// The path that a `file:` URI stands for. That of a copy is the built-in file's own.
    pub(crate) fn disk_path(&self, uri: &Uri) -> Option<Name> {
        if uri.scheme() != "file" {
            return None;
        }
        let path = uri.to_file_path().ok()?;
        let scratch = self.scratch.get().and_then(|made| made.as_ref().ok());
        let copied =
            scratch.and_then(|scratch| path.strip_prefix(scratch.path().join(COPIES)).ok());
        Some(match copied {
            Some(rest) => format!("{BUILT_IN}{}", rest.to_str()?.replace('\\', "/")).into(),
            None => path.to_str()?.into(),
        })
    }

    /// The path to know a file by as it opens. One with no path of its own lies in the workspace's
    /// root.
    pub(crate) fn path_to_open(&self, uri: &Uri, language: &str) -> Option<Name> {
        let is_known = |path: &Name| tuck_ide::language(path).is_some();
        if let Some(path) = self.disk_path(uri).filter(is_known) {
            return Some(path);
        }
        let name = format!("<{}>", uri.as_str().replace('/', "%2F"));
        let own_extension = uri.path().rsplit('.').next().unwrap_or_default();
        let with_extension = |extension| self.workspace.resolve(&format!("{name}.{extension}"));
        [language, own_extension].into_iter().map(with_extension).find(is_known)
    }

    /// What the editor calls a file. For a built-in one, that is a copy on disk.
    pub(crate) fn uri(&self, path: &Name) -> Option<Uri> {
        match self.open.get(path) {
            Some(document) => Some(document.uri.clone()),
            None if path.starts_with(BUILT_IN) => {
                // An editor may hand the copy to another server, which looks beside it for the
                // files that it names.
                for other in self.db.yaml().built_in() {
                    self.copy(&other);
                }
                self.copy(path)
            }
            None => Uri::from_file_path(&**path).ok(),
        }
    }

    fn copy(&self, embedded: &Name) -> Option<Uri> {
        let name = Path::new(COPIES).join(embedded.strip_prefix(BUILT_IN)?);
        self.write(&name, self.db.text(embedded)?).ok()
    }

    /// Writes a file for the editor to show, which lasts as long as the server.
    pub(crate) fn write(&self, name: &Path, text: &str) -> io::Result<Uri> {
        let made = self.scratch.get_or_init(|| TempDir::with_prefix("tuck-"));
        let scratch = made.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        let path = scratch.path().join(name);
        // Writing it again would make an editor that has it open offer to reload it.
        if !fs::read(&path).is_ok_and(|held| held == text.as_bytes()) {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(&path, text)?;
        }
        Uri::from_file_path(&path)
            .map_err(|()| io::Error::other("the folder for temporary files is relative"))
    }

    pub(crate) fn text(&self, path: &Name) -> Option<Arc<IndexedText>> {
        match self.open.get(path) {
            Some(document) => Some(document.text.clone()),
            None => Some(Arc::new(IndexedText::saved(self.db.text(path)?, self.encoding))),
        }
    }

    pub(crate) fn snapshot(&self, path: &Name) -> Reply<FileSnapshot> {
        let refused = |why: &str| refusal(ErrorCode::InvalidParams, format!("`{path}` {why}"));
        Ok(FileSnapshot {
            language: tuck_ide::language(path)
                .ok_or_else(|| refused("is no `.tuck` or YAML file"))?,
            text: self.text(path).ok_or_else(|| refused("is not open, and can't be read"))?,
            path: path.clone(),
            settings: self.settings.clone(),
            workspace: self.workspace.sources.clone(),
        })
    }

    pub(crate) fn snapshot_at(&self, uri: &Uri) -> Reply<FileSnapshot> {
        let not_open = || refusal(ErrorCode::InvalidParams, format!("`{uri}` is not open"));
        self.snapshot(&self.path(uri).ok_or_else(not_open)?)
    }

    /// Looks again for the workspace's files.
    pub(crate) fn rescan(&mut self) {
        self.workspace.scan(self.open.keys());
    }
}
