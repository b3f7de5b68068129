//! Where each node of a YAML file lies in its text. serde_yaml keeps no such record.

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};
use tuck_ir::{Diagnostic, Limit, Name, Site, Span};

use super::errors::syntax_error;

/// A scalar counts as one more node for each so many bytes, towards the limit on a file's size.
const BYTES_PER_NODE: usize = 64;

/// A node of an [`Outline`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeId(usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum NodeKind {
    Scalar(String),
    List,
    /// The children are keys and values by turns.
    Mapping,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct OutlineNode {
    pub(super) kind: NodeKind,
    /// A list or a mapping has an empty span at its start.
    pub(super) span: Span,
    /// An alias is the node of its anchor, so a node may have several parents.
    pub(super) children: Vec<NodeId>,
    /// How many nodes it has, once aliases are expanded.
    size: usize,
    /// How many levels of collections it has, once aliases are expanded.
    depth: usize,
}

/// An entry of a mapping whose key is a scalar.
pub(super) struct MappingEntry<'a> {
    pub(super) name: &'a str,
    pub(super) key: NodeId,
    pub(super) value: NodeId,
}

/// The tree of a YAML file's nodes, with their spans.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// In the order of the text, so the root is first.
    nodes: Vec<OutlineNode>,
}

impl Outline {
    /// Parses a file, refusing duplicate keys, deep nesting and runaway aliases.
    pub fn parse(file: &Name, text: &str) -> Result<Self, Diagnostic> {
        let body = text.trim_start_matches('\u{feff}');
        // The parser counts characters.
        let mark_length = text.len() - body.len();
        let offsets: Vec<usize> = body.char_indices().map(|(at, _)| mark_length + at).collect();
        let byte = |index: usize| offsets.get(index).copied().unwrap_or(text.len());

        let mut builder = OutlineBuilder {
            file,
            text,
            outline: Self::default(),
            open: Vec::new(),
            anchors: FxHashMap::default(),
        };
        for event in Parser::new_from_str(body) {
            let (event, span) =
                event.map_err(|error| scan_error(file, byte(error.marker().index()), &error))?;
            builder.handle(event, byte(span.start.index())..byte(span.end.index()))?;
        }
        Ok(builder.outline)
    }

    /// An empty file has no root.
    pub(super) fn root(&self) -> Option<NodeId> {
        if self.nodes.is_empty() { None } else { Some(NodeId(0)) }
    }

    pub(super) fn node(&self, NodeId(index): NodeId) -> &OutlineNode {
        &self.nodes[index]
    }

    /// The entries of a mapping. Any other node has none.
    pub(super) fn entries(&self, id: NodeId) -> impl Iterator<Item = MappingEntry<'_>> {
        let node = self.node(id);
        let pairs = if node.kind == NodeKind::Mapping { &node.children[..] } else { &[] };
        pairs.chunks_exact(2).filter_map(|pair| match &self.node(pair[0]).kind {
            NodeKind::Scalar(name) => Some(MappingEntry { name, key: pair[0], value: pair[1] }),
            _ => None,
        })
    }
}

fn scan_error(file: &Name, at: usize, error: &ScanError) -> Diagnostic {
    let invalid = syntax_error(file, at, error.info());
    // The scanner reads ahead, and so may meet its own limit on brackets first.
    if error.info().contains("recursion limit") {
        return Diagnostic { labels: invalid.labels, ..Limit::YAML_DEPTH.refusal("this nesting") };
    }
    invalid
}

/// A list or a mapping whose end has not been reached.
struct OpenCollection {
    id: NodeId,
    anchor: usize,
}

/// Builds an outline from the parser's events.
struct OutlineBuilder<'a> {
    file: &'a Name,
    text: &'a str,
    outline: Outline,
    /// Outermost first.
    open: Vec<OpenCollection>,
    /// The complete nodes, by the numbers that the parser gives their anchors.
    anchors: FxHashMap<usize, NodeId>,
}

impl OutlineBuilder<'_> {
    fn handle(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        let complete = match event {
            Event::SequenceStart(anchor, _) => return self.start(NodeKind::List, anchor, &span),
            Event::MappingStart(anchor, _) => return self.start(NodeKind::Mapping, anchor, &span),
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(OpenCollection { id, anchor }) = self.open.pop() else { return Ok(()) };
                self.anchors.insert(anchor, id);
                self.check_unique_keys(id)?;
                id
            }
            Event::Scalar(value, style, anchor, _) => {
                let mut end = span.end;
                // The parser's span of a quoted string may run on past the closing quote.
                if matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted) {
                    end = end.min(span.start + value.len() + 2);
                }
                let end = self.text.floor_char_boundary(end);
                let id = self.push(NodeKind::Scalar(value.into()), span.start..end);
                self.anchors.insert(anchor, id);
                id
            }
            Event::Alias(anchor) => *self.anchors.get(&anchor).ok_or_else(|| {
                syntax_error(self.file, span.start, "an alias is used inside its own anchor")
            })?,
            _ => return Ok(()),
        };
        self.attach(complete).map_err(|error| self.limit_passed(error, &span))
    }

    fn push(&mut self, kind: NodeKind, span: Span) -> NodeId {
        let (size, depth) = match &kind {
            NodeKind::Scalar(text) => (1 + text.len() / BYTES_PER_NODE, 0),
            NodeKind::List | NodeKind::Mapping => (1, 1),
        };
        self.outline.nodes.push(OutlineNode { kind, span, children: Vec::new(), size, depth });
        NodeId(self.outline.nodes.len() - 1)
    }

    fn start(&mut self, kind: NodeKind, anchor: usize, span: &Span) -> Result<(), Diagnostic> {
        let id = self.push(kind, span.start..span.start);
        self.open.push(OpenCollection { id, anchor });
        let checked = Limit::YAML_DEPTH.check(self.open.len(), "this nesting");
        checked.map_err(|error| self.limit_passed(error, span))
    }

    /// Adds a complete node to the innermost open collection.
    ///
    /// A few lines of aliases can stand for billions of nodes. They are counted here without being
    /// expanded, so that such a file is refused before serde_yaml expands them.
    fn attach(&mut self, child: NodeId) -> Result<(), Diagnostic> {
        let Some(&OpenCollection { id: NodeId(parent), .. }) = self.open.last() else {
            return Ok(());
        };
        let &OutlineNode { size, depth, .. } = self.outline.node(child);
        let parent = &mut self.outline.nodes[parent];
        parent.children.push(child);
        parent.size += size;
        parent.depth = parent.depth.max(1 + depth);

        let subject = "this file, with its aliases expanded,";
        Limit::YAML_NODES.check(parent.size, subject)?;
        Limit::YAML_DEPTH.check(self.open.len() + depth, subject)
    }

    fn check_unique_keys(&self, mapping: NodeId) -> Result<(), Diagnostic> {
        let mut seen = FxHashMap::default();
        for MappingEntry { name, key, .. } in self.outline.entries(mapping) {
            if let Some(first) = seen.insert(name, key) {
                let message = format!("the key `{name}` is given twice");
                return Err(Diagnostic::error("duplicate-key", message)
                    .at(self.site(&self.outline.node(key).span), "again here")
                    .at(self.site(&self.outline.node(first).span), "first here")
                    .help("remove one, or join their values"));
            }
        }
        Ok(())
    }

    fn limit_passed(&self, error: Diagnostic, span: &Span) -> Diagnostic {
        error.at(self.site(span), "the limit is passed here")
    }

    fn site(&self, span: &Span) -> Site {
        Site::Text { file: self.file.clone(), span: span.clone() }
    }
}
