//! The syntax of the `# key: value` comments at the top of a program.

use tuck_ir::{Name, Site, check_version};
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
}

impl HeaderKey {
    const ALL: [Self; 7] = [
        Self::Pipeline,
        Self::Stage,
        Self::Set,
        Self::Budget,
        Self::Replicas,
        Self::Expect,
        Self::Version,
    ];
    /// How each key is written, in the order that they are declared in.
    pub(crate) const NAMES: [&str; 7] =
        ["pipeline", "stage", "set", "budget", "replicas", "expect", "version"];

    fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|key| key.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Whether a header may have several lines with this key.
    pub(crate) fn may_repeat(self) -> bool {
        matches!(self, Self::Set | Self::Expect)
    }

    /// Whether it affects the compiled program, and not just what a test checks.
    pub(crate) fn affects_program(self) -> bool {
        matches!(self, Self::Pipeline | Self::Set | Self::Budget | Self::Replicas)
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

/// The directives among the comments that a text starts with.
///
/// A comment is one if it starts with a lower-case word, or with a known key in any case, and then
/// a colon. So a misspelt key is noticed, while `# Note: …` is a plain comment.
pub(crate) fn directives<'a>(file: &Name, text: &'a str) -> Vec<Directive<'a>> {
    let site_of = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Site::Text { file: file.clone(), span: start..start + part.len() }
    };
    // As in the program below the header, a lone carriage return ends a line too.
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());

    let mut directives = Vec::new();
    for comment in lines.map_while(|line| line.strip_prefix('#')) {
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
