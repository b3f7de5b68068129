//! One segment: a graph of its own, and where that lies in the whole.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use tuck_ir::{Diagnostic, Graph, Name, Site, Value, ValueMap};

use crate::carving::Carving;
use crate::placeholder::{MARK, Parsed, Placeholder};

/// All that a pass may know of a segment. It is cheap to copy and to hash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    hash: u64,
    shared_weights: Vec<Value>,
    graph: Arc<Graph>,
}

impl Content {
    pub(crate) fn new(graph: Graph, shared_weights: Vec<Value>) -> Self {
        let hash = FxBuildHasher.hash_one((&graph, &shared_weights));
        Self { hash, shared_weights, graph: Arc::new(graph) }
    }

    /// The segment as a graph, with placeholders for names.
    ///
    /// What it reads from earlier segments are inputs, and what later ones read are outputs. It has
    /// its own copy of each weight and constant that it reads.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Those of its weights that another segment reads too.
    pub fn shared_weights(&self) -> &[Value] {
        &self.shared_weights
    }
}

impl Hash for Content {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

/// Why a segment's graph returns a value.
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    /// It is the whole graph's output at this position. A later segment may read it too.
    Output(usize),
    /// A later segment reads it, and it is this value of the whole graph.
    Crossing(Value),
}

impl Exit {
    /// Its value in the whole graph.
    pub fn value(self, whole: &Graph) -> Value {
        match self {
            Self::Output(position) => whole.outputs[position].value,
            Self::Crossing(value) => value,
        }
    }
}

/// A stretch of a graph.
pub struct Segment<'a> {
    /// The graph that it was cut from.
    pub whole: &'a Graph,
    /// The stretch as a graph of its own.
    pub content: Content,
    pub(crate) carving: Arc<Carving>,
    /// For each value of that graph, the one that it stands for in the whole.
    pub in_whole: ValueMap<Value>,
    /// How many of those are its parameters, which come first.
    pub(crate) parameters: usize,
    /// The reason for each of its outputs.
    pub exits: Vec<Exit>,
    /// Its inputs that a later segment reads too, or that must outlast the run. They are values
    /// of the segment's graph, in order.
    pub needed_later: Vec<Value>,
    /// The bytes of the values that are live while it runs, but that it doesn't touch.
    pub passing_bytes: usize,
}

impl Segment<'_> {
    /// The segment as a graph of its own.
    pub fn graph(&self) -> &Graph {
        self.content.graph()
    }

    /// Each of its values but the parameters, with the one that it stands for in the whole.
    pub fn own_values(&self) -> impl Iterator<Item = (Value, Value)> {
        self.in_whole.iter_enumerated().skip(self.parameters).map(|(own, &it)| (own, it))
    }

    /// Whether one of its inputs is still needed when it is over.
    pub fn outlives(&self, input: Value) -> bool {
        self.needed_later.binary_search(&input).is_ok()
    }

    /// A name that the user gave in a setting, as the segment's graph spells it.
    ///
    /// Several values may answer to one name, so there may be several placeholders, or none. A number
    /// after a dot is kept, as in `y.1`.
    pub fn placeholders_for(&self, given: &str) -> Vec<Name> {
        let suffix_after = |name: &Name| {
            let suffix = given.strip_prefix(&**name)?;
            let is_number = |text: &str| text.parse::<usize>().is_ok();
            (suffix.is_empty() || suffix.strip_prefix('.').is_some_and(is_number)).then_some(suffix)
        };

        let mut placeholders = Vec::new();
        // A value that arrives from an earlier segment is that segment's to decide about.
        for (value, in_whole) in self.own_values() {
            let node = &self.whole[in_whole];
            if let Some(suffix) = suffix_after(&node.name) {
                placeholders.push(format!("{}{suffix}", Placeholder::Value(value)).into());
            }
            for suffix in node.origin.sources.iter().filter_map(suffix_after) {
                placeholders.push(format!("{}{suffix}", Placeholder::Sources(value)).into());
            }
        }
        placeholders
    }

    /// A diagnostic about the segment's graph, with the user's names in it.
    pub fn with_real_names(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.message = self.real_text(&diagnostic.message);
        diagnostic.help = diagnostic.help.map(|help| self.real_text(&help));
        diagnostic.involved =
            diagnostic.involved.iter().map(|it| self.real_text(it).into()).collect();
        for label in &mut diagnostic.labels {
            if let Site::Value(name) = &mut label.site {
                *name = self.real_text(name).into();
            }
        }
        diagnostic
    }

    fn real_text(&self, mut text: &str) -> String {
        let mut real = String::with_capacity(text.len());
        while let Some(start) = text.find(MARK) {
            real.push_str(&text[..start]);
            text = &text[start..];
            if let Some(Parsed { placeholder, rest }) = Placeholder::parse(text)
                && let Some(name) = self.real_name(placeholder)
            {
                real.push_str(name);
                text = rest;
            } else {
                // It is the user's own text, such as the name of a rule.
                real.push(MARK);
                text = &text[MARK.len_utf8()..];
            }
        }
        real + text
    }

    /// The name that a placeholder stands for. Of several sources, it gives the first.
    pub(crate) fn real_name(&self, placeholder: Placeholder) -> Option<&Name> {
        let node = |value: Value| Some(&self.whole[*self.in_whole.get(value)?]);
        match placeholder {
            Placeholder::Value(value) => Some(&node(value)?.name),
            Placeholder::Sources(value) => node(value)?.origin.sources.first(),
            Placeholder::Output(position) => Some(match *self.exits.get(position)? {
                Exit::Output(position) => &self.whole.outputs[position].name,
                Exit::Crossing(value) => &self.whole[value].name,
            }),
        }
    }
}
