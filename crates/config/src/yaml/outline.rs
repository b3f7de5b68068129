//! Where each node of a YAML file lies in its text. serde_yaml keeps no such record.

use rustc_hash::{FxHashMap, FxHashSet};
use saphyr_parser::{Event, Parser, ScalarStyle};
use tuck_ir::{Diagnostic, Limit, Name, Site, Span, YamlKey};

/// How deep scalars are listed. Each holds its whole path.
const MAX_WORD_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Shape {
    Scalar(String),
    List,
    /// The children are keys and values by turns.
    Mapping,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Node {
    shape: Shape,
    span: Span,
    children: Vec<usize>,
    /// Its nodes and its levels of collections, once aliases are expanded.
    expanded: usize,
    depth: usize,
}

/// The tree of a YAML file's nodes, with their spans.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    nodes: Vec<Node>,
}

/// One scalar of a YAML file: a key, or a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// The way to it, which ends in [`YamlKey::Key`] if it is a key.
    pub path: Vec<YamlKey>,
    /// Its string, which is empty where a value is left out.
    pub value: String,
    /// The bytes from its first character to its last, without any quotes.
    pub span: Span,
}

impl Word {
    /// The bytes of the file's text that hold some bytes of the string.
    pub fn locate(&self, text: &str, within: &Span) -> Span {
        source_span(&self.value, within, text, self.span.start)
    }
}

pub(super) fn syntax_error(file: &Name, at: usize, why: &str) -> Diagnostic {
    let help = if why.contains("tab") {
        "indent with spaces, since YAML allows no tabs there"
    } else if why.contains("character: ``") {
        "remove any Markdown fence, and put quotes round a string that starts with a backtick"
    } else {
        "check the indentation, and put quotes round a string that holds `: ` or starts with `[`"
    };
    Diagnostic::error("yaml", format!("this is not valid YAML: {why}"))
        .at(Site::Text { file: file.clone(), span: at..at }, "here")
        .help(help)
}

impl Outline {
    /// Parses a file, refusing duplicate keys, deep nesting and runaway aliases.
    pub fn parse(file: &Name, text: &str) -> Result<Self, Diagnostic> {
        let body = text.trim_start_matches('\u{feff}');
        // The parser counts characters.
        let bytes: Vec<usize> =
            body.char_indices().map(|(at, _)| at + text.len() - body.len()).collect();
        let byte = |index: usize| bytes.get(index).copied().unwrap_or(text.len());
        let mut outline = Self::default();
        let (mut open, mut anchors) = (Vec::<(usize, usize)>::new(), FxHashMap::default());
        for event in Parser::new_from_str(body) {
            let (event, span) = event.map_err(|error| {
                let invalid = syntax_error(file, byte(error.marker().index()), error.info());
                // The scanner reads ahead, and so may meet its own limit on brackets first.
                if error.info().contains("recursion limit") {
                    return Diagnostic {
                        labels: invalid.labels,
                        ..Limit::YAML_DEPTH.refusal("this nesting")
                    };
                }
                invalid
            })?;
            let span = byte(span.start.index())..byte(span.end.index());
            let site = || Site::Text { file: file.clone(), span: span.clone() };
            let passed_here = |error: Diagnostic| error.at(site(), "the limit is passed here");
            let mut push = |shape: Shape, span: Span| {
                let expanded =
                    if let Shape::Scalar(text) = &shape { 1 + text.len() / 64 } else { 1 };
                let depth = usize::from(!matches!(shape, Shape::Scalar(_)));
                outline.nodes.push(Node { shape, span, children: Vec::new(), expanded, depth });
                outline.nodes.len() - 1
            };
            let (node, anchor) = match event {
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    let shape = if matches!(event, Event::SequenceStart(..)) {
                        Shape::List
                    } else {
                        Shape::Mapping
                    };
                    open.push((push(shape, span.start..span.start), anchor));
                    Limit::YAML_DEPTH.check(open.len(), "this nesting").map_err(passed_here)?;
                    continue;
                }
                Event::Scalar(value, style, anchor, _) => {
                    let is_quoted =
                        matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
                    let end = if is_quoted {
                        span.end.min(span.start + value.len() + 2)
                    } else {
                        span.end
                    };
                    (
                        push(
                            Shape::Scalar(value.into()),
                            span.start..text.floor_char_boundary(end),
                        ),
                        anchor,
                    )
                }
                Event::Alias(anchor) => match anchors.get(&anchor) {
                    Some(&node) => (node, 0),
                    None => {
                        return Err(syntax_error(
                            file,
                            span.start,
                            "an alias is used inside its own anchor",
                        ));
                    }
                },
                Event::SequenceEnd | Event::MappingEnd => open.pop().unwrap_or_default(),
                _ => continue,
            };
            anchors.insert(anchor, node);
            outline.refuse_duplicates(file, node)?;
            if let Some(&(parent, _)) = open.last() {
                outline.nodes[parent].children.push(node);
                outline.nodes[parent].expanded += outline.nodes[node].expanded;
                let depth = outline.nodes[node].depth;
                outline.nodes[parent].depth = outline.nodes[parent].depth.max(1 + depth);
                let subject = "this file, with its aliases expanded,";
                Limit::YAML_NODES
                    .check(outline.nodes[parent].expanded, subject)
                    .map_err(passed_here)?;
                Limit::YAML_DEPTH.check(open.len() + depth, subject).map_err(passed_here)?;
            }
        }
        Ok(outline)
    }

    fn entries(&self, node: usize) -> impl Iterator<Item = (&str, usize, usize)> {
        let pairs = if self.nodes[node].shape == Shape::Mapping {
            &self.nodes[node].children[..]
        } else {
            &[]
        };
        pairs.chunks_exact(2).filter_map(|pair| match &self.nodes[pair[0]].shape {
            Shape::Scalar(key) => Some((key.as_str(), pair[0], pair[1])),
            _ => None,
        })
    }

    fn refuse_duplicates(&self, file: &Name, mapping: usize) -> Result<(), Diagnostic> {
        let mut seen = FxHashMap::default();
        for (key, node, _) in self.entries(mapping) {
            if let Some(first) = seen.insert(key, node) {
                let site = |node: usize| Site::Text {
                    file: file.clone(),
                    span: self.nodes[node].span.clone(),
                };
                return Err(Diagnostic::error(
                    "duplicate-key",
                    format!("the key `{key}` is given twice"),
                )
                .at(site(node), "again here")
                .at(site(first), "first here")
                .help("remove one, or join their values"));
            }
        }
        Ok(())
    }

    /// The key and the value of an entry, which may come from a `<<` merge.
    fn entry(&self, mapping: usize, name: &str) -> Option<(usize, usize)> {
        let (mut pending, mut seen) = (vec![mapping], FxHashSet::default());
        while let Some(node) = pending.pop() {
            if let Some((_, key, value)) = self.entries(node).find(|entry| entry.0 == name) {
                return Some((key, value));
            }
            if seen.insert(node) {
                pending.extend(
                    self.entries(node).filter(|entry| entry.0 == "<<").map(|entry| entry.2),
                );
                pending.extend(
                    self.nodes[node]
                        .children
                        .iter()
                        .rev()
                        .filter(|_| self.nodes[node].shape == Shape::List),
                );
            }
        }
        None
    }

    /// Every scalar, in order. One that an alias repeats comes once for each way to it.
    pub fn words(&self, text: &str) -> Vec<Word> {
        let mut words = Vec::new();
        let mut pending = Vec::from_iter(self.nodes.first().map(|_| (0, Vec::new())));
        while let Some((at, path)) = pending.pop() {
            let Node { shape, span, children, .. } = &self.nodes[at];
            let below = |key: YamlKey| [&path[..], &[key]].concat();
            let first = pending.len();
            match shape {
                Shape::Scalar(value) => {
                    let value = if span.is_empty() || value == "~" { "" } else { value };
                    words.push(Word {
                        span: source_span(value, &(0..value.len()), text, span.start),
                        value: value.into(),
                        path,
                    });
                }
                _ if path.len() >= MAX_WORD_DEPTH => {}
                Shape::List => pending.extend(
                    children
                        .iter()
                        .enumerate()
                        .map(|(index, &item)| (item, below(YamlKey::Item(index)))),
                ),
                Shape::Mapping => {
                    for (name, key, value) in self.entries(at) {
                        match (name, &self.nodes[value]) {
                            ("<<", Node { shape: Shape::List, children, .. }) => pending
                                .extend(children.iter().map(|&merged| (merged, path.clone()))),
                            ("<<", _) => pending.push((value, path.clone())),
                            _ => pending.extend([
                                (key, below(YamlKey::Key(name.into()))),
                                (value, below(YamlKey::Field(name.into()))),
                            ]),
                        }
                    }
                }
            }
            pending[first..].reverse();
        }
        words
    }

    /// The bytes of `text` that hold a node, or some of its string. A missing node gives its
    /// nearest parent.
    pub fn locate(&self, text: &str, path: &[YamlKey], within: Option<&Span>) -> Span {
        if self.nodes.is_empty() {
            return 0..0;
        }
        let mut node = 0;
        for key in path {
            let child = match key {
                YamlKey::Field(name) => self.entry(node, name).map(|entry| entry.1),
                YamlKey::Key(name) => self.entry(node, name).map(|entry| entry.0),
                YamlKey::Item(index) => self.nodes[node].children.get(*index).copied(),
            };
            let Some(child) = child else { break };
            node = child;
        }
        // A collection is shown by its first word.
        while let Some(&first) = self.nodes[node].children.first() {
            node = first;
        }
        let span = self.nodes[node].span.clone();
        match (&self.nodes[node].shape, within) {
            (Shape::Scalar(value), Some(within)) => source_span(value, within, text, span.start),
            _ => span,
        }
    }
}

/// Where some bytes of a scalar's value lie in the source, in which the scalar begins at `start`.
fn source_span(value: &str, within: &Span, text: &str, start: usize) -> Span {
    let first = source_offset(value, within.start, text, start, true);
    first..source_offset(value, within.end, text, start, false).max(first)
}

/// Where an offset of a scalar's value lies in the source, which adds quotes, escapes and white
/// space.
fn source_offset(value: &str, offset: usize, text: &str, start: usize, is_start: bool) -> usize {
    let mut at = start;
    for (index, c) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        let Some(found) = text[at..].find(c).filter(|_| index < offset || is_start) else { break };
        if index >= offset {
            return at + found;
        }
        at += found + c.len_utf8();
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(text: &str, path: &[&str], within: Option<Span>) -> String {
        let path: Vec<_> = path.iter().map(|key| YamlKey::Field((*key).into())).collect();
        text[Outline::parse(&"f".into(), text).unwrap().locate(text, &path, within.as_ref())].into()
    }

    #[test]
    fn a_span_points_into_a_string_however_it_is_written() {
        for text in [
            "é: 1\nto: add(a, bb)",
            "\u{feff}to: \"add(a, bb)\" # c\r\n",
            "to: >-\n  add(a,\n  bb)\n",
        ] {
            assert_eq!(locate(text, &["to"], Some(7..9)), "bb");
        }
    }

    #[test]
    fn a_merged_key_is_found_at_its_anchor() {
        assert_eq!(
            locate("a: &x {k: deep}\nb: &y {<<: *x}\nc: {<<: [*y]}", &["c", "k"], None),
            "deep"
        );
    }
}
