//! Putting the answers for the segments together, and giving their values real names.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, Names, Node, Origin, Placement, Renumbering, Value, ValueMap};
use tuck_ops::taken_names;

use crate::carving::RealSources;
use crate::placeholder::{Parsed, Placeholder};
use crate::segment::{Exit, Segment};

/// A graph that is being put together from what a pass made of each segment.
pub struct Joiner<'a> {
    /// The graph that was cut.
    whole: &'a Graph,
    joined: Graph,
    /// Where the parameters have gone, and the values that cross a cut.
    moved: Renumbering,
    /// For each value of the whole, the new one that has taken its name.
    namesakes: ValueMap<Option<Value>>,
    /// The names in use. Most passes derive no name, so this is made only when one does.
    taken: Option<Names>,
    /// The real name for each name that the pass derived in the present segment.
    derived: FxHashMap<Name, Name>,
}

impl<'a> Joiner<'a> {
    /// Starts with the parameters of the graph that was cut.
    pub fn new(whole: &'a Graph) -> Self {
        let mut nodes = ValueMap::with_capacity(whole.nodes.len());
        let mut moved = Renumbering::empty(whole);
        for (value, node) in whole.iter().filter(|(_, node)| node.op.is_parameter()) {
            moved.set(value, nodes.push_and_get_key(node.clone()));
        }
        Self {
            whole,
            joined: Graph { nodes, outputs: whole.outputs.clone() },
            moved,
            namesakes: whole.table(None),
            taken: None,
            derived: FxHashMap::default(),
        }
    }

    /// The graph so far. Its outputs mean nothing until every segment is there.
    pub fn graph(&self) -> &Graph {
        &self.joined
    }

    /// The new value that an input of the next segment stands for.
    fn arriving(&self, segment: &Segment<'_>, input: Value) -> Value {
        self.moved[segment.in_whole[input]]
    }

    /// Adds what a pass made of the next segment, and says where each value of that has gone.
    ///
    /// The answer must have the same parameters as the segment's graph, and as many outputs.
    pub fn append(&mut self, segment: &Segment<'_>, answer: &Graph) -> Renumbering {
        self.derived.clear();
        self.whole.prefetch_names(segment.in_whole.iter().copied());
        let mut placed = Renumbering::empty(answer);
        let mut real_sources = segment.carving.real_sources();
        real_sources.resize_with(answer.nodes.len(), || None);
        for (value, node) in answer.iter() {
            let new = if node.op.is_parameter() {
                self.arriving(segment, value)
            } else {
                self.append_node(segment, node, &placed, &mut real_sources[value])
            };
            placed.set(value, new);
        }

        for (&exit, output) in segment.exits.iter().zip(&answer.outputs) {
            let new = placed[output.value];
            self.moved.set(exit.value(self.whole), new);
            if let Exit::Output(position) = exit {
                self.joined.outputs[position].value = new;
            }
        }
        placed
    }

    /// Sets the tiles that a value lies on, if a pass has chosen some for it.
    pub fn set_placement(&mut self, value: Value, placement: Option<Placement>) {
        let present = &mut self.joined.nodes[value].origin.placement;
        *present = placement.or(*present);
    }

    /// The whole new graph.
    pub fn finish(self) -> Graph {
        self.joined
    }

    fn append_node(
        &mut self,
        segment: &Segment<'_>,
        node: &Node,
        placed: &Renumbering,
        known_sources: &mut Option<RealSources>,
    ) -> Value {
        let namesake = match Placeholder::parse(&node.name) {
            Some(Parsed { placeholder: Placeholder::Value(value), rest: "" }) => {
                Some(segment.in_whole[value])
            }
            _ => None,
        };
        let operands = placed.all(&node.operands);
        let new = self.joined.nodes.next_key();
        let name = match namesake.map(|old| (old, self.namesakes[old])) {
            Some((old, None)) => {
                self.namesakes[old] = Some(new);
                self.whole[old].name.clone()
            }
            // Each segment that reads a constant or a transposed weight has a copy of it, and one
            // will do for all.
            Some((_, Some(earlier)))
                if self.joined[earlier].op == node.op
                    && self.joined[earlier].operands == operands =>
            {
                return earlier;
            }
            _ => self.derived_name(segment, &node.name),
        };

        let origin = Origin {
            sources: self.real_sources(segment, &node.origin.sources, known_sources),
            by: node.origin.by.clone(),
            placement: node.origin.placement,
        };
        self.joined.nodes.push(Node {
            name,
            op: node.op.clone(),
            operands,
            ty: node.ty.clone(),
            origin,
        });
        new
    }

    /// A node's sources with their real names. `known` is what they were when it was last joined.
    fn real_sources(
        &mut self,
        segment: &Segment<'_>,
        sources: &Arc<[Name]>,
        known: &mut Option<RealSources>,
    ) -> Arc<[Name]> {
        if sources.is_empty() {
            return sources.clone();
        }
        if let Some(known) = known
            && Arc::ptr_eq(&known.placeholders, sources)
        {
            return known.real.clone();
        }

        let mut real = Vec::with_capacity(sources.len());
        let mut has_derived_name = false;
        for source in sources.iter() {
            let node = |value: Value| &self.whole[segment.in_whole[value]];
            match Placeholder::parse(source) {
                Some(Parsed { placeholder: Placeholder::Value(value), rest: "" }) => {
                    real.push(node(value).name.clone());
                }
                Some(Parsed { placeholder: Placeholder::Sources(value), .. }) => {
                    real.extend_from_slice(&node(value).origin.sources);
                }
                _ => {
                    has_derived_name = true;
                    real.push(self.derived_name(segment, source));
                }
            }
        }
        let real: Arc<[Name]> = real.into();
        // A derived name depends on which names the rest of the graph has.
        if !has_derived_name {
            *known = Some(RealSources { placeholders: sources.clone(), real: real.clone() });
        }
        real
    }

    /// The real name for one that the pass made up, such as `h.1` for the first step towards `h`.
    fn derived_name(&mut self, segment: &Segment<'_>, name: &Name) -> Name {
        if let Some(real) = self.derived.get(name) {
            return real.clone();
        }
        let (stem, suffix) = match Placeholder::parse(name) {
            Some(Parsed { placeholder, rest }) => {
                (segment.real_name(placeholder).unwrap_or(name), rest)
            }
            None => (name, ""),
        };

        // The pass didn't know which names the rest of the graph has, so its choice may be taken.
        let taken = self.taken.get_or_insert_with(|| taken_names(self.whole));
        let chosen: Name = format!("{stem}{suffix}").into();
        let real = taken.fresh(if taken.is_free(&chosen) { &chosen } else { stem });
        self.derived.insert(name.clone(), real.clone());
        real
    }
}
