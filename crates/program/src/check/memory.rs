//! What the tiles hold: the values that will still be read, and the writes that have hit each.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Plan, Value, Variant};

use super::strided::Strided;

/// Strided boxes of bytes, each with its tile, in the order of the tiles.
#[derive(Clone)]
pub(super) struct Bytes(Vec<(usize, Strided)>);

impl FromIterator<(usize, Strided)> for Bytes {
    fn from_iter<I: IntoIterator<Item = (usize, Strided)>>(boxes: I) -> Self {
        let mut boxes = Vec::from_iter(boxes);
        boxes.sort_by_key(|(tile, _)| *tile);
        Self(boxes)
    }
}

impl Bytes {
    fn meets_on(&self, tile: usize, bytes: &Strided) -> bool {
        let from_tile = &self.0[self.0.partition_point(|own| own.0 < tile)..];
        from_tile.iter().take_while(|own| own.0 == tile).any(|own| own.1.meets(bytes))
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        other.0.iter().any(|(tile, bytes)| self.meets_on(*tile, bytes))
    }

    /// On each tile, the lowest byte to the highest.
    fn spans(&self) -> Vec<(usize, Range<i64>)> {
        let hull = |boxes: &[(usize, Strided)]| {
            let spans = boxes.iter().map(|(_, bytes)| bytes.span());
            Some((boxes[0].0, spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?))
        };
        self.0.chunk_by(|a, b| a.0 == b.0).filter_map(hull).collect()
    }
}

/// The ends of some spans, by their starts and their values.
type Spans = BTreeMap<(i64, Value), i64>;

/// Some writes, which a read of a slice needn't look at all of.
#[derive(Clone, Default)]
struct Hits {
    /// Each with its writer, by its tile, its lowest byte, and how many came before it.
    writes: BTreeMap<(usize, i64, usize), (Value, Strided)>,
    /// The length of the longest of their spans.
    longest: i64,
}

impl Hits {
    fn add(&mut self, writer: Value, tile: usize, bytes: &Strided) {
        let span = bytes.span();
        self.longest = self.longest.max(span.end - span.start);
        self.writes.insert((tile, span.start, self.writes.len()), (writer, bytes.clone()));
    }

    /// The writer and the tile of the first that meets these bytes.
    fn first_in(&self, bytes: &Bytes) -> Option<(Value, usize)> {
        let met = bytes.0.iter().flat_map(|(tile, read)| {
            let span = read.span();
            let nearby =
                self.writes.range((*tile, span.start - self.longest, 0)..(*tile, span.end, 0));
            nearby.filter(move |(_, (_, written))| read.meets(written))
        });
        met.min_by_key(|(key, _)| key.2).map(|(key, (writer, _))| (*writer, key.0))
    }
}

pub(super) struct Memory {
    /// For each value, the one that made its bytes: itself, unless it is a view.
    makers: Vec<Value>,
    /// For each node, the makers that nothing reads after it.
    finished: Vec<Vec<Value>>,
    spans: Vec<Vec<(usize, Range<i64>)>>,
    /// The held spans, by their tile and the logarithm of their length.
    held: BTreeMap<(usize, u32), Spans>,
    /// For each maker, the later writes within its spans.
    hits: Vec<Hits>,
}

fn size_class(span: &Range<i64>) -> u32 {
    (span.end - span.start).max(1).ilog2()
}

impl Memory {
    pub(super) fn new(plan: &Plan, survivors: &[Value]) -> Self {
        let count = plan.graph.nodes.len();
        let (mut makers, mut last_read) =
            (Vec::<Value>::with_capacity(count), Vec::with_capacity(count));
        for (value, node) in plan.graph.iter() {
            let viewed = node.operands.first().filter(|_| plan[value].variant == Variant::View);
            makers.push(viewed.map_or(value, |operand| makers[*operand]));
            last_read.push(Some(value));
            node.operands.iter().for_each(|operand| last_read[makers[*operand]] = Some(value));
        }
        survivors.iter().for_each(|value| last_read[makers[*value]] = None);
        let mut finished = vec![Vec::new(); count];
        for (maker, last) in plan.graph.values().zip(last_read) {
            last.into_iter().for_each(|last| finished[last].push(maker));
        }
        Self {
            makers,
            finished,
            spans: vec![Vec::new(); count],
            held: BTreeMap::new(),
            hits: vec![Hits::default(); count],
        }
    }

    /// Notes that a value now lies in these bytes.
    pub(super) fn hold(&mut self, value: Value, bytes: &Bytes) {
        self.spans[value] = bytes.spans();
        for (tile, span) in &self.spans[value] {
            self.held
                .entry((*tile, size_class(span)))
                .or_default()
                .insert((span.start, value), span.end);
        }
    }

    /// Forgets the values that nothing reads after `node`.
    pub(super) fn release(&mut self, node: Value) {
        for maker in std::mem::take(&mut self.finished[node]) {
            for (tile, span) in std::mem::take(&mut self.spans[maker]) {
                self.held
                    .entry((tile, size_class(&span)))
                    .or_default()
                    .remove(&(span.start, maker));
            }
            self.hits[maker] = Hits::default();
        }
    }

    pub(super) fn write(&mut self, writer: Value, bytes: Bytes) {
        for (tile, bytes) in bytes.0 {
            let span = bytes.span();
            for ((_, class), held) in self.held.range((tile, 0)..(tile + 1, 0)) {
                let nearby =
                    held.range((span.start - (2 << class), Value::at(0))..(span.end, Value::at(0)));
                for ((_, maker), _) in nearby.filter(|(_, end)| **end > span.start) {
                    self.hits[*maker].add(writer, tile, &bytes);
                }
            }
        }
    }

    /// The first step that has written some of these bytes of a value since it was made, and on
    /// which tile.
    pub(super) fn spoiler(&self, value: Value, bytes: &Bytes) -> Option<(Value, usize)> {
        self.hits[self.makers[value]].first_in(bytes)
    }
}
