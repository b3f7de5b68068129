//! Diffs that mark the changed words.
//!
//! A diff is a unified one, by lines. Where some lines replace others, `words` finds which new line
//! each old one became, and the words in which the two differ. A [`Style`] then shows those words.
//!
//! The texts hold names from users' files, so they are escaped here, before any colour is added.

mod words;

use similar::udiff::UnifiedHunkHeader;
use similar::{DiffTag, TextDiff};
use textwrap::core::display_width;
use tuck_ir::Span;

use self::words::changed_words;
use crate::support::terminal::escaped;

/// How many unchanged lines are shown on each side of a change.
const CONTEXT_LINES: usize = 3;

const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const REVERSED: &str = "\x1b[7m";
const NOT_REVERSED: &str = "\x1b[27m";
const RESET: &str = "\x1b[0m";

/// How a diff shows the changed words of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Not at all, so that `patch` and other programs can read it.
    Unified,
    /// With carets under them, on a line that starts with `?`.
    Carets,
    /// In reverse video, within a red or a green line.
    Colour,
}

/// Lines that replace others, ready to print. None ends in a line break.
pub(crate) struct Replacement {
    pub(crate) removed: Vec<String>,
    pub(crate) added: Vec<String>,
}

/// How one side of a replacement is printed.
struct Side {
    sign: char,
    colour: &'static str,
}

const REMOVED: Side = Side { sign: '-', colour: RED };
const ADDED: Side = Side { sign: '+', colour: GREEN };

impl Style {
    /// The style for a person to read, with or without colour.
    pub(crate) fn marking(has_colour: bool) -> Self {
        if has_colour { Self::Colour } else { Self::Carets }
    }

    /// The hunks that turn `old` into `new`. Both must be empty, or end in a line break.
    pub fn hunks(self, old: &str, new: &str) -> String {
        let old = escaped(old);
        let new = escaped(new);
        let old_lines: Vec<&str> = old.split_terminator('\n').collect();
        let new_lines: Vec<&str> = new.split_terminator('\n').collect();

        let mut lines = Vec::new();
        for hunk in TextDiff::from_lines(&*old, &*new).grouped_ops(CONTEXT_LINES) {
            lines.push(UnifiedHunkHeader::new(&hunk).to_string());
            for edit in hunk {
                let before = &old_lines[edit.old_range()];
                if edit.tag() == DiffTag::Equal {
                    lines.extend(before.iter().map(|line| self.unchanged(line)));
                } else {
                    let replacement = self.replacement(before, &new_lines[edit.new_range()]);
                    lines.extend(replacement.removed);
                    lines.extend(replacement.added);
                }
            }
        }
        lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    fn unchanged(self, line: &str) -> String {
        // Only a program needs the space that stands for an empty line.
        if line.is_empty() && self == Self::Carets { String::new() } else { format!(" {line}") }
    }

    /// The `old` lines and the `new` ones that replace them, which are all escaped already.
    pub(crate) fn replacement(self, old: &[&str], new: &[&str]) -> Replacement {
        let changed = changed_words(old, new);
        let print = |side: &Side, lines: &[&str], words: &[Vec<Span>]| {
            lines
                .iter()
                .zip(words)
                .flat_map(|(line, words)| self.changed(side, line, words))
                .collect()
        };
        Replacement {
            removed: print(&REMOVED, old, &changed.old),
            added: print(&ADDED, new, &changed.new),
        }
    }

    /// What is printed for one changed line.
    fn changed(self, side: &Side, line: &str, words: &[Span]) -> Vec<String> {
        let Side { sign, colour } = side;
        match self {
            Self::Colour => vec![format!("{colour}{sign}{}{RESET}", reversed(line, words))],
            Self::Carets if !words.is_empty() => {
                vec![format!("{sign}{line}"), format!("?{}", carets(line, words))]
            }
            Self::Carets | Self::Unified => vec![format!("{sign}{line}")],
        }
    }
}

/// The line with these words in reverse video.
fn reversed(line: &str, words: &[Span]) -> String {
    let mut text = String::new();
    let mut done = 0;
    for word in words {
        text += &line[done..word.start];
        text += &format!("{REVERSED}{}{NOT_REVERSED}", &line[word.clone()]);
        done = word.end;
    }
    text + &line[done..]
}

/// A line that has carets in the columns of these words.
fn carets(line: &str, words: &[Span]) -> String {
    // A tab's width depends on its column, so it is kept as a tab.
    let covered = |text: &str, filler: &str| {
        let parts: Vec<String> =
            text.split('\t').map(|part| filler.repeat(display_width(part))).collect();
        parts.join("\t")
    };
    let mut text = String::new();
    let mut done = 0;
    for word in words {
        text += &covered(&line[done..word.start], " ");
        text += &covered(&line[word.clone()], "^");
        done = word.end;
    }
    text
}
