//! What the arena holds: the values that will still be read, and the writes that have hit each.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Plan, Value, Variant};

use super::strided::Strided;

pub(super) struct Memory {
    /// For each value, the one that made its bytes: itself, unless it is a view.
    makers: Vec<Value>,
    /// For each node, the makers that nothing reads after it.
    finished: Vec<Vec<Value>>,
    spans: Vec<Range<i64>>,
    /// The ends of the held spans, by the logarithm of their length and then their start.
    held: BTreeMap<u32, BTreeMap<(i64, Value), i64>>,
    /// For each maker, the later writes within its span.
    hits: Vec<Vec<(Value, Strided)>>,
}

fn size_class(span: &Range<i64>) -> u32 {
    (span.end - span.start).max(1).ilog2()
}

impl Memory {
    pub(super) fn new(plan: &Plan, survivors: &[Value]) -> Self {
        let count = plan.graph.nodes.len();
        let (mut makers, mut last_read) = (Vec::<Value>::with_capacity(count), Vec::with_capacity(count));
        for (value, node) in plan.graph.iter() {
            let viewed = node.operands.first().filter(|_| plan[value].variant == Variant::View);
            makers.push(viewed.map_or(value, |operand| makers[operand.index()]));
            last_read.push(Some(value));
            node.operands.iter().for_each(|operand| last_read[makers[operand.index()].index()] = Some(value));
        }
        survivors.iter().for_each(|value| last_read[makers[value.index()].index()] = None);
        let mut finished = vec![Vec::new(); count];
        for (maker, last) in plan.graph.values().zip(last_read) {
            last.into_iter().for_each(|last| finished[last.index()].push(maker));
        }
        Self { makers, finished, spans: vec![0..0; count], held: BTreeMap::new(), hits: vec![Vec::new(); count] }
    }

    /// Notes that a value now lies within `span`.
    pub(super) fn hold(&mut self, value: Value, span: Range<i64>) {
        self.held.entry(size_class(&span)).or_default().insert((span.start, value), span.end);
        self.spans[value.index()] = span;
    }

    /// Forgets the values that nothing reads after `node`.
    pub(super) fn release(&mut self, node: Value) {
        for maker in std::mem::take(&mut self.finished[node.index()]) {
            let span = &self.spans[maker.index()];
            self.held.entry(size_class(span)).or_default().remove(&(span.start, maker));
            self.hits[maker.index()] = Vec::new();
        }
    }

    pub(super) fn write(&mut self, writer: Value, bytes: Strided) {
        let span = bytes.span();
        for (class, held) in &self.held {
            let nearby = held.range((span.start - (2 << class), Value::at(0))..(span.end, Value::at(0)));
            for ((_, maker), _) in nearby.filter(|(_, end)| **end > span.start) {
                self.hits[maker.index()].push((writer, bytes.clone()));
            }
        }
    }

    /// The first step that has written some of these bytes of a value since it was made.
    pub(super) fn spoiler(&self, value: Value, bytes: &Strided) -> Option<Value> {
        self.hits[self.makers[value.index()].index()].iter().find(|hit| hit.1.meets(bytes)).map(|hit| hit.0)
    }
}
