//! The syntax of the `# key: value` comments at the top of a program.

use tuck_ir::{Diagnostic, Name, Site, check_version};
use tuck_ops::Checked;

/// What a directive can set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HeaderKey {
    Pipeline,
    Stage,
    Set,
    Budget,
    Replicas,
    Expect,
    Version,
    Present,
    Absent,
    Count,
    Model,
    Dim,
    Fix,
    Return,
    State,
}

impl HeaderKey {
    const ALL: [Self; 15] = [
        Self::Pipeline,
        Self::Stage,
        Self::Set,
        Self::Budget,
        Self::Replicas,
        Self::Expect,
        Self::Version,
        Self::Present,
        Self::Absent,
        Self::Count,
        Self::Model,
        Self::Dim,
        Self::Fix,
        Self::Return,
        Self::State,
    ];
    /// How each key is written, in the order that they are declared in.
    pub(crate) const NAMES: [&str; 15] = [
        "pipeline", "stage", "set", "budget", "replicas", "expect", "version", "present", "absent",
        "count", "model", "dim", "fix", "return", "state",
    ];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let key = Self::ALL.into_iter().find(|key| key.name().eq_ignore_ascii_case(name))?;
        (key.name() == name || !key.starts_prose()).then_some(key)
    }

    /// Whether a plain comment may well start with this word, as `# Model: a small MLP` does. It is
    /// then a key only in lower case.
    fn starts_prose(self) -> bool {
        self.is_about_named_model() || matches!(self, Self::Present | Self::Absent | Self::Count)
    }

    /// The keys that mean something in a file which has a program.
    pub(crate) fn names_for_program() -> impl Iterator<Item = &'static str> {
        Self::ALL.into_iter().filter(|key| !key.is_about_named_model()).map(Self::name)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether a header may have several lines with this key.
    pub(crate) fn may_repeat(self) -> bool {
        matches!(
            self,
            Self::Set
                | Self::Expect
                | Self::Present
                | Self::Absent
                | Self::Count
                | Self::Dim
                | Self::Fix
                | Self::Return
                | Self::State
        )
    }

    /// Whether it affects the compiled program, and not just what a test checks.
    pub(crate) fn affects_program(self) -> bool {
        matches!(self, Self::Pipeline | Self::Set | Self::Budget | Self::Replicas)
            || self.is_about_named_model()
    }

    /// Whether it is for a file that names an ONNX model, and has no program.
    pub(crate) fn is_about_named_model(self) -> bool {
        matches!(self, Self::Model | Self::Dim | Self::Fix | Self::Return | Self::State)
    }
}

/// One `# key: value` line.
pub(crate) struct Directive<'a> {
    /// `None` if what is written is not a known key.
    pub(crate) key: Option<HeaderKey>,
    pub(crate) written_key: &'a str,
    pub(crate) key_site: Site,
    pub(crate) value: &'a str,
    pub(crate) value_site: Site,
}

impl<'a> Directive<'a> {
    /// The key of the line that says which model a program was saved from. It is no setting.
    pub(crate) const FINGERPRINT: &'static str = "fingerprint";

    pub(crate) fn is_fingerprint(&self) -> bool {
        self.written_key == Self::FINGERPRINT
    }

    /// Whether it says how a model is imported, as `# dim:` does.
    pub(crate) fn is_model_option(&self) -> bool {
        self.key.is_some_and(|key| key.is_about_named_model() && key != HeaderKey::Model)
    }

    /// The two sides of a value such as `batch=1`. `form` says how to write one.
    pub(crate) fn assignment(&self, form: &str) -> Checked<(&'a str, &'a str)> {
        match self.value.split_once('=') {
            Some((name, value)) => Ok((name.trim(), value.trim())),
            None => Err(fault(&self.value_site, "this sets nothing").help(format!("write {form}"))),
        }
    }
}

/// The error for a directive that is written wrongly.
pub(crate) fn fault(site: &Site, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("bad-test", message).at(site.clone(), "here")
}

/// The lines of a text that aren't blank, without the white space round them.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    // As in the program below the header, a lone carriage return ends a line too.
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    lines.map(str::trim).filter(|line| !line.is_empty())
}

/// Whether a text has anything but comments.
pub(crate) fn has_program(text: &str) -> bool {
    lines(text).any(|line| !line.starts_with('#'))
}

/// The directives among the comments that a text starts with.
///
/// A comment is one if it starts with a lower-case word, or with a known key, and then a colon.
/// So a misspelt key is noticed, while `# Note: …` is a plain comment.
pub(crate) fn directives<'a>(file: &Name, text: &'a str) -> Vec<Directive<'a>> {
    let site_of = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Site::Text { file: file.clone(), span: start..start + part.len() }
    };
    let mut directives = Vec::new();
    for comment in lines(text).map_while(|line| line.strip_prefix('#')) {
        let Some((written_key, value)) = comment.split_once(':') else { continue };
        let written_key = written_key.trim_start();
        let value = value.trim();
        let key = HeaderKey::from_name(written_key);
        let is_lower_case_word =
            !written_key.is_empty() && written_key.bytes().all(|byte| byte.is_ascii_lowercase());
        if key.is_some() || is_lower_case_word {
            directives.push(Directive {
                key,
                written_key,
                key_site: site_of(written_key),
                value,
                value_site: site_of(value),
            });
        }
    }
    directives
}

/// Refuses a `# version:` line that this release doesn't read.
pub(crate) fn check_versions(directives: &[Directive<'_>]) -> Checked<()> {
    for directive in directives {
        if directive.key == Some(HeaderKey::Version) {
            check_version(directive.value, directive.value_site.clone())?;
        }
    }
    Ok(())
}
