//! Choosing how a line of a plan says where its value lies.
//!
//! A buffer may hold values from one end of a model to the other. If each of their lines named it,
//! one changed choice would change them all. So a line gives its place from a neighbour, its
//! **anchor**: the operand that it views or writes over, or else the value that holds it.

use super::names::quoted;
use crate::{Graph, Storage, Value, ValueMap, Variant, View, listed};

/// What a line counts its value's place from.
#[derive(Clone, Copy)]
enum Anchor {
    /// The operand that its variant shares, which needs no mention.
    Operand(Value),
    /// A later value that holds it, or that holds what is made of it in place.
    Holder(Value),
    /// The start of its buffer.
    Buffer,
}

/// The anchor of each value of a plan. Following them always ends at the start of a buffer.
pub(super) struct Anchors<'a> {
    graph: &'a Graph,
    storage: &'a ValueMap<Storage>,
    anchors: ValueMap<Anchor>,
}

impl<'a> Anchors<'a> {
    pub(super) fn new(graph: &'a Graph, storage: &'a ValueMap<Storage>) -> Self {
        let mut anchors = graph.table(Anchor::Buffer);
        // For each value, the first of the chain of views and writes in place that leads to it.
        let mut chain_starts: ValueMap<Value> = graph.values().collect();
        for (value, node) in graph.iter() {
            let Storage { variant, buffer, .. } = &storage[value];
            let is_in_same_buffer = |other: Value| storage[other].buffer == *buffer;

            if let Some(operand) = variant.followed_operand(&node.operands)
                && is_in_same_buffer(operand)
                && *buffer != value
            {
                anchors[value] = Anchor::Operand(operand);
                chain_starts[value] = chain_starts[operand];
            }

            let Variant::Holds(held) = variant else { continue };
            for &position in held {
                let start = chain_starts[node.operands[position]];
                let has_no_anchor = matches!(anchors[start], Anchor::Buffer) && start != *buffer;
                if has_no_anchor && is_in_same_buffer(start) && *buffer != value {
                    anchors[start] = Anchor::Holder(value);
                }
            }
        }
        Self { graph, storage, anchors }
    }

    /// `@ c + 16 strides [1, 8]`, without the parts that go without saying. It may be empty.
    pub(super) fn place_note(&self, value: Value) -> String {
        let Storage { variant, buffer, view, .. } = &self.storage[value];
        let node = &self.graph[value];
        let mut words = Vec::new();
        let mut usual_view = View::dense(&node.ty.shape);

        let origin = match self.anchors[value] {
            Anchor::Operand(operand) => {
                let operand_view = &self.storage[operand].view;
                usual_view = variant.usual_view(operand_view, &node.ty.shape);
                operand_view.offset()
            }
            Anchor::Holder(holder) => {
                words.push(format!("@ {}", quoted(&self.graph[holder].name)));
                self.storage[holder].view.offset()
            }
            Anchor::Buffer => {
                // Without a name, the line would seem to follow its operand, or to add to its op.
                let could_mislead =
                    variant.followed_operand(&node.operands).is_some() || view.offset() != 0;
                if *buffer != value || could_mislead {
                    words.push(format!("@ {}", quoted(&self.graph[*buffer].name)));
                }
                0
            }
        };

        // An empty view is at no offset.
        let distance = if view.elements() == 0 { 0 } else { view.offset() - origin };
        if distance != 0 {
            let sign = if distance < 0 { '-' } else { '+' };
            words.push(format!("{sign} {}", distance.unsigned_abs()));
        }
        if view.axes() != usual_view.axes() {
            let strides = view.axes().iter().map(|(_, stride)| stride);
            words.push(format!("strides [{}]", listed(strides)));
        }
        words.join(" ")
    }
}
