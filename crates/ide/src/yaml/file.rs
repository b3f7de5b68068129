//! One of tuck's YAML files, as a list of scalars.

use std::cell::OnceCell;

use tuck_config::{Kind, Word};
use tuck_ir::{Name, Span, YamlKey};

use super::classify::classify;
use super::kind::kind_of;
use super::links::{FileLink, kind_in, resolve};
use super::repair::without_broken_lines;
use super::scalar::{Purpose, YamlScalar, field};
use crate::answers::Location;
use crate::context::FileContext;
use crate::spans::is_at;

/// A file that may be half-typed, as a list of scalars.
pub(super) struct YamlFile<'a> {
    /// The question that is being answered, which may be about another file.
    pub(super) asked: FileContext<'a>,
    pub(super) path: Name,
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    pub(super) scalars: Vec<YamlScalar>,
    /// The answer of [`Self::family`], once it has been asked for.
    pub(super) known_family: OnceCell<Vec<Self>>,
}

impl<'a> YamlFile<'a> {
    /// A file other than the one asked about. `kind` is what it is taken for, unless its keys say
    /// otherwise.
    pub(super) fn open(asked: FileContext<'a>, path: &Name, kind: Option<Kind>) -> Option<Self> {
        Self::read(asked, path, asked.db.text(path)?, || kind)
    }

    /// Reads a text, unless it is not one of tuck's files. `kind_by_use` is called only if its keys
    /// leave that in doubt, since it may search the workspace.
    pub(super) fn read(
        asked: FileContext<'a>,
        path: &Name,
        text: &'a str,
        kind_by_use: impl FnOnce() -> Option<Kind>,
    ) -> Option<Self> {
        let repaired = without_broken_lines(text);
        let kind = kind_of(path, &repaired.text, &repaired.words, kind_by_use)?;
        let scalars = classify(FileContext { path, text, ..asked }, kind, &repaired.words);
        Some(Self { asked, path: path.clone(), text, kind, scalars, known_family: OnceCell::new() })
    }

    /// The same file, with other scalars.
    pub(super) fn with_words(&self, words: &[Word]) -> Self {
        let scalars = classify(self.context(), self.kind, words);
        Self { path: self.path.clone(), scalars, known_family: OnceCell::new(), ..*self }
    }

    /// This file, as the one that a question is about.
    pub(super) fn context(&self) -> FileContext<'_> {
        FileContext { path: &self.path, text: self.text, ..self.asked }
    }

    /// The scalar that an offset lies in, or at the end of.
    pub(super) fn scalar_at(&self, offset: usize) -> Option<&YamlScalar> {
        let is_here =
            |scalar: &&YamlScalar| !scalar.word.span.is_empty() && is_at(&scalar.word.span, offset);
        // YAML's aliases repeat a scalar at several paths. It has its meaning where it is used, and
        // none under a key that only holds anchors.
        self.scalars.iter().filter(is_here).min_by_key(|scalar| scalar.purpose == Purpose::Plain)
    }

    /// The scalars that have a purpose.
    pub(super) fn with(&self, purpose: Purpose) -> impl Iterator<Item = &YamlScalar> {
        self.scalars.iter().filter(move |scalar| scalar.purpose == purpose)
    }

    /// The string under a key of the mapping at a path.
    pub(super) fn field(&self, mapping: &[YamlKey], key: &str) -> Option<&str> {
        field(self.scalars.iter().map(|scalar| &scalar.word), mapping, key)
    }

    /// The file that a scalar names, if it names one.
    pub(super) fn link(&self, scalar: &YamlScalar) -> Option<FileLink> {
        let Purpose::File(folder) = scalar.purpose else { return None };
        let path = resolve(self.context(), folder, &scalar.word.value)?;
        Some(FileLink { path, folder })
    }

    /// The scalars that name a file.
    pub(super) fn links_to<'s>(&'s self, path: &'s Name) -> impl Iterator<Item = &'s YamlScalar> {
        self.scalars
            .iter()
            .filter(|scalar| self.link(scalar).is_some_and(|link| link.path == *path))
    }

    /// Opens a file that this one names.
    pub(super) fn follow(&self, link: &FileLink) -> Option<Self> {
        Self::open(self.asked, &link.path, Some(kind_in(link.folder)))
    }

    pub(super) fn location(&self, span: &Span) -> Location {
        Location { file: self.path.clone(), span: span.clone() }
    }
}
