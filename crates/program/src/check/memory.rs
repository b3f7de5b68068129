//! What the tiles hold: the values that will still be read, and the writes that have hit each.
//!
//! A write over a value is no fault in itself, since the part that it covers may never be read
//! again. So a write is only noted against each value that it may touch, and a read looks among
//! those notes for one that meets the very bytes that it reads.

use std::collections::BTreeMap;

use tuck_ir::{Plan, Value, ValueMap, Variant};

use super::bytes::{ByteSet, TileBox, TileSpan};
use super::strided::StridedBytes;

/// A write that has covered some of the bytes that are read.
#[derive(Clone, Copy)]
pub(super) struct Overwrite {
    pub(super) writer: Value,
    pub(super) tile: usize,
}

/// The writes that may have hit one value, sorted so that a read of a slice needn't look at all.
#[derive(Clone, Default)]
struct WriteLog {
    writes: BTreeMap<WriteKey, LoggedWrite>,
    /// The length of the longest of their spans.
    longest: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct WriteKey {
    tile: usize,
    lowest_byte: i64,
    /// How many writes came before it.
    sequence: usize,
}

#[derive(Clone)]
struct LoggedWrite {
    writer: Value,
    bytes: StridedBytes,
}

impl WriteLog {
    fn add(&mut self, writer: Value, written: &TileBox) {
        let span = written.bytes.span();
        self.longest = self.longest.max(span.end - span.start);
        let key =
            WriteKey { tile: written.tile, lowest_byte: span.start, sequence: self.writes.len() };
        self.writes.insert(key, LoggedWrite { writer, bytes: written.bytes.clone() });
    }

    /// The earliest write that meets these bytes.
    fn first_over(&self, read: &ByteSet) -> Option<Overwrite> {
        let meeting = read.boxes().iter().flat_map(|TileBox { tile, bytes }| {
            let key_at = |lowest_byte| WriteKey { tile: *tile, lowest_byte, sequence: 0 };
            let span = bytes.span();
            let nearby = self.writes.range(key_at(span.start - self.longest)..key_at(span.end));
            nearby.filter(move |(_, write)| bytes.meets(&write.bytes))
        });
        let (key, write) = meeting.min_by_key(|(key, _)| key.sequence)?;
        Some(Overwrite { writer: write.writer, tile: key.tile })
    }
}

/// The spans on one tile whose lengths have the same logarithm.
///
/// None is twice as long as another. So of those that start shortly before a byte, most reach it,
/// and a search for them wastes little.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SpanClass {
    tile: usize,
    log_length: u32,
}

impl SpanClass {
    fn of(span: &TileSpan) -> Self {
        Self { tile: span.tile, log_length: (span.bytes.end - span.bytes.start).max(1).ilog2() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SpanStart {
    byte: i64,
    value: Value,
}

pub(super) struct TileMemory {
    /// For each value, the one that made its bytes: itself, unless it is a view.
    makers: ValueMap<Value>,
    /// For each node, the makers that nothing reads after it.
    last_read_by: ValueMap<Vec<Value>>,
    /// Where each value that is held lies.
    spans: ValueMap<Vec<TileSpan>>,
    /// The end of each of those spans, sorted so that a write can find the ones that it reaches.
    span_ends: BTreeMap<SpanClass, BTreeMap<SpanStart, i64>>,
    /// For each maker, the later writes within its spans.
    logs: ValueMap<WriteLog>,
}

impl TileMemory {
    /// Nothing is held yet. The `survivors` are read after the run.
    pub(super) fn new(plan: &Plan, survivors: &[Value]) -> Self {
        let graph = &plan.graph;
        let mut makers: ValueMap<Value> = graph.values().collect();
        let mut last_readers: ValueMap<Option<Value>> = graph.values().map(Some).collect();
        for (value, node) in graph.iter() {
            if plan[value].variant == Variant::View
                && let Some(&viewed) = node.operands.first()
            {
                makers[value] = makers[viewed];
            }
            for &operand in &node.operands {
                last_readers[makers[operand]] = Some(value);
            }
        }
        for &survivor in survivors {
            last_readers[makers[survivor]] = None;
        }

        let mut last_read_by: ValueMap<Vec<Value>> = graph.table(Vec::new());
        for (maker, &last_reader) in last_readers.iter_enumerated() {
            if let Some(reader) = last_reader {
                last_read_by[reader].push(maker);
            }
        }
        Self {
            makers,
            last_read_by,
            spans: graph.table(Vec::new()),
            span_ends: BTreeMap::new(),
            logs: graph.table(WriteLog::default()),
        }
    }

    /// Notes that a value now lies in these bytes.
    pub(super) fn hold(&mut self, value: Value, bytes: &ByteSet) {
        self.spans[value] = bytes.spans();
        for span in &self.spans[value] {
            let ends = self.span_ends.entry(SpanClass::of(span)).or_default();
            ends.insert(SpanStart { byte: span.bytes.start, value }, span.bytes.end);
        }
    }

    /// Forgets the values that nothing reads after `node`.
    pub(super) fn release_after(&mut self, node: Value) {
        for value in std::mem::take(&mut self.last_read_by[node]) {
            for span in std::mem::take(&mut self.spans[value]) {
                if let Some(ends) = self.span_ends.get_mut(&SpanClass::of(&span)) {
                    ends.remove(&SpanStart { byte: span.bytes.start, value });
                }
            }
            self.logs[value] = WriteLog::default();
        }
    }

    /// Notes a write against every value that is held near its bytes.
    pub(super) fn write(&mut self, writer: Value, bytes: &ByteSet) {
        let first_class_of = |tile| SpanClass { tile, log_length: 0 };
        let first_at = |byte| SpanStart { byte, value: Value::at(0) };

        for written in bytes.boxes() {
            let span = written.bytes.span();
            let on_tile = first_class_of(written.tile)..first_class_of(written.tile + 1);
            for (class, ends) in self.span_ends.range(on_tile) {
                let longest: i64 = 2 << class.log_length;
                for (start, &end) in ends.range(first_at(span.start - longest)..first_at(span.end))
                {
                    if end > span.start {
                        self.logs[start.value].add(writer, written);
                    }
                }
            }
        }
    }

    /// The first write to some of these bytes of a value since the value was made.
    pub(super) fn first_overwrite(&self, value: Value, bytes: &ByteSet) -> Option<Overwrite> {
        self.logs[self.makers[value]].first_over(bytes)
    }
}
