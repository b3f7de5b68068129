//! The fix that a diagnostic proposes, and guessing what a misspelt name was meant to be.

use std::fmt::{self, Display};

use crate::listed;

/// A word that is not known, and the one that was probably meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typo {
    /// The word as it was written, without any quotes.
    pub written: String,
    /// The word to write instead.
    pub meant: String,
}

/// A fix in words, and as an edit where there is one. Any text converts to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Help {
    pub(crate) text: String,
    pub(crate) typo: Option<Box<Typo>>,
}

impl Help {
    /// The same edit, in other words.
    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        Self { text: reword(self.text), ..self }
    }

    /// Proposes `meant` in place of `written`.
    pub fn respell(written: &str, meant: &str) -> Self {
        let typo = Typo { written: written.into(), meant: meant.into() };
        Self { text: format!("did you mean `{meant}`?"), typo: Some(Box::new(typo)) }
    }
}

impl<S: Into<String>> From<S> for Help {
    fn from(text: S) -> Self {
        Self { text: text.into(), typo: None }
    }
}

impl Display for Help {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The known name that `typo` most likely stands for, if one is close enough.
///
/// Case, hyphens and underscores don't count. Of equally close names, it is the first in the
/// alphabet.
pub fn nearest<S: AsRef<str>>(typo: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let typo = plain(typo);
    let with_distance = |name: S| {
        let name = name.as_ref();
        (strsim::osa_distance(&typo, &plain(name)), name.to_string())
    };
    let (distance, name) = known.into_iter().map(with_distance).min()?;
    // With more than one edit in three letters, it is another word.
    (distance <= typo.len().div_ceil(3)).then_some(name)
}

/// Help for an unknown name: the nearest known one, or else a short list of them.
pub fn did_you_mean<S: AsRef<str>>(typo: &str, known: impl IntoIterator<Item = S>) -> Help {
    const MOST_SHOWN: usize = 16;
    let known: Vec<S> = known.into_iter().collect();
    if let Some(name) = nearest(typo, &known) {
        return Help::respell(typo, &name);
    }
    if known.is_empty() {
        return "there are none to choose from here, so remove it".into();
    }
    let shown = listed(known.iter().take(MOST_SHOWN).map(AsRef::as_ref));
    // These names are not in backticks, where a renderer would escape a line break.
    let shown = shown.replace('\n', "\\u000a");
    match known.len().saturating_sub(MOST_SHOWN) {
        0 => format!("use one of {shown}").into(),
        hidden => format!("use one of {shown} and {hidden} more").into(),
    }
}
