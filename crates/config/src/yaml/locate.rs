//! Finding nodes, and parts of their strings, in a YAML file's text.

use rustc_hash::FxHashSet;
use tuck_ir::{Span, YamlKey};

use super::outline::{MappingEntry, NodeId, NodeKind, Outline};

/// The key whose value is a mapping, or a list of them, to merge into the one that holds it.
const MERGE_KEY: &str = "<<";
/// Scalars that lie deeper than this are not listed, since each holds its whole path.
const MAX_WORD_DEPTH: usize = 32;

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

/// A node, and one way to it.
struct NodeVisit {
    id: NodeId,
    path: Vec<YamlKey>,
}

impl Outline {
    /// Every scalar, in order. One that an alias repeats comes once for each way to it.
    pub fn words(&self, text: &str) -> Vec<Word> {
        let mut words = Vec::new();
        let mut pending = Vec::from_iter(self.root().map(|id| NodeVisit { id, path: Vec::new() }));
        while let Some(NodeVisit { id, path }) = pending.pop() {
            let node = self.node(id);
            if let NodeKind::Scalar(value) = &node.kind {
                // The parser gives `~` for a value that is left out.
                let value = if node.span.is_empty() || value == "~" { "" } else { value };
                let span = source_span(value, &(0..value.len()), text, node.span.start);
                words.push(Word { path, value: value.into(), span });
            } else if path.len() < MAX_WORD_DEPTH {
                pending.extend(self.visit_children(id, &path).into_iter().rev());
            }
        }
        words
    }

    /// The children of a list or a mapping, in order.
    fn visit_children(&self, id: NodeId, path: &[YamlKey]) -> Vec<NodeVisit> {
        let below = |id: NodeId, key: YamlKey| NodeVisit { id, path: [path, &[key]].concat() };
        // A merged mapping's entries count as this one's, so its path is the same.
        let merged = |id: NodeId| NodeVisit { id, path: path.to_vec() };

        let mut visits = Vec::new();
        for (index, &item) in self.items(id).iter().enumerate() {
            visits.push(below(item, YamlKey::Item(index)));
        }
        for MappingEntry { name, key, value } in self.entries(id) {
            if name != MERGE_KEY {
                visits.push(below(key, YamlKey::Key(name.into())));
                visits.push(below(value, YamlKey::Field(name.into())));
            } else if self.node(value).kind == NodeKind::List {
                visits.extend(self.items(value).iter().copied().map(merged));
            } else {
                visits.push(merged(value));
            }
        }
        visits
    }

    /// The bytes of `text` that hold a node, or some of its string. A missing node gives its
    /// nearest parent.
    pub fn locate(&self, text: &str, path: &[YamlKey], within: Option<&Span>) -> Span {
        let Some(mut id) = self.root() else { return 0..0 };
        for key in path {
            let child = match key {
                YamlKey::Field(name) => self.find_entry(id, name).map(|entry| entry.value),
                YamlKey::Key(name) => self.find_entry(id, name).map(|entry| entry.key),
                YamlKey::Item(index) => self.node(id).children.get(*index).copied(),
            };
            let Some(child) = child else { break };
            id = child;
        }
        // A collection is shown by its first word.
        while let Some(&first) = self.node(id).children.first() {
            id = first;
        }
        let node = self.node(id);
        match (&node.kind, within) {
            (NodeKind::Scalar(value), Some(within)) => {
                source_span(value, within, text, node.span.start)
            }
            _ => node.span.clone(),
        }
    }

    /// The items of a list. Any other node has none.
    fn items(&self, id: NodeId) -> &[NodeId] {
        let node = self.node(id);
        if node.kind == NodeKind::List { &node.children } else { &[] }
    }

    /// A mapping's entry of this name, which may have been merged into it.
    fn find_entry(&self, mapping: NodeId, name: &str) -> Option<MappingEntry<'_>> {
        let mut pending = vec![mapping];
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if let Some(entry) = self.entries(id).find(|entry| entry.name == name) {
                return Some(entry);
            }
            if seen.insert(id) {
                let merges = self.entries(id).filter(|entry| entry.name == MERGE_KEY);
                pending.extend(merges.map(|entry| entry.value));
                // Of several merged mappings, the first wins.
                pending.extend(self.items(id).iter().rev());
            }
        }
        None
    }
}

/// Where some bytes of a scalar's value lie in the text, in which the scalar begins at `start`.
///
/// The text adds quotes, escapes and white space, but has the value's other characters in order. So
/// each of those is looked for after the one before it.
fn source_span(value: &str, within: &Span, text: &str, start: usize) -> Span {
    let mut first = None;
    let mut end = start;
    let mut at = start;
    for (index, c) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        let Some(distance) = text[at..].find(c) else { break };
        if index >= within.start {
            first.get_or_insert(at + distance);
        }
        at += distance + c.len_utf8();
        if index < within.end {
            end = at;
        } else if first.is_some() {
            break;
        }
    }
    let first = first.unwrap_or(at);
    first..end.max(first)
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
