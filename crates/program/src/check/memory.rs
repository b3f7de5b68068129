//! What the tiles hold: the values that will still be read, and the writes that have hit each.
//!
//! A write over a value is no fault in itself, since the part that it covers may never be read
//! again. So a write is only noted against each value that it may touch, and a read looks among
//! those notes for one that meets the very bytes that it reads.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::Value;

use super::bytes::{ByteSet, TileBox, TileSpan, TileSpans};
use super::strided::StridedBytes;

/// A write that has covered some of the bytes that are read.
#[derive(Clone, Copy)]
pub(super) struct Overwrite {
    pub(super) writer: Value,
    pub(super) tile: usize,
}

/// The writes that may have hit one value, sorted so that a read of a slice needn't look at all.
#[derive(Default)]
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

/// A value that will still be read.
struct Held {
    spans: TileSpans,
    /// The later writes within those spans.
    log: WriteLog,
}

#[derive(Default)]
pub(super) struct TileMemory {
    held: FxHashMap<Value, Held>,
    /// The end of each span that is held, sorted so that a write can find the ones that it reaches.
    span_ends: BTreeMap<SpanClass, BTreeMap<SpanStart, i64>>,
}

impl TileMemory {
    /// Notes that a value now lies in these bytes.
    pub(super) fn hold(&mut self, value: Value, bytes: &ByteSet) {
        let spans = bytes.spans();
        for span in &spans {
            let ends = self.span_ends.entry(SpanClass::of(span)).or_default();
            ends.insert(SpanStart { byte: span.bytes.start, value }, span.bytes.end);
        }
        self.held.insert(value, Held { spans, log: WriteLog::default() });
    }

    /// Forgets a value that nothing reads any more.
    pub(super) fn release(&mut self, value: Value) {
        let Some(held) = self.held.remove(&value) else { return };
        for span in &held.spans {
            if let Some(ends) = self.span_ends.get_mut(&SpanClass::of(span)) {
                ends.remove(&SpanStart { byte: span.bytes.start, value });
            }
        }
    }

    /// Notes a write against every value that is held near its bytes.
    pub(super) fn write(&mut self, writer: Value, bytes: &ByteSet) {
        self.write_sparing(writer, bytes, &FxHashSet::default());
    }

    /// The same, for a write that is known to touch no element of the `spared` values.
    pub(super) fn write_sparing(
        &mut self,
        writer: Value,
        bytes: &ByteSet,
        spared: &FxHashSet<Value>,
    ) {
        let first_class_of = |tile| SpanClass { tile, log_length: 0 };
        let first_at = |byte| SpanStart { byte, value: Value::at(0) };

        for written in bytes.boxes() {
            let span = written.bytes.span();
            let on_tile = first_class_of(written.tile)..first_class_of(written.tile + 1);
            for (class, ends) in self.span_ends.range(on_tile) {
                let longest: i64 = 2 << class.log_length;
                for (start, &end) in ends.range(first_at(span.start - longest)..first_at(span.end))
                {
                    if end > span.start
                        && !spared.contains(&start.value)
                        && let Some(held) = self.held.get_mut(&start.value)
                    {
                        held.log.add(writer, written);
                    }
                }
            }
        }
    }

    /// The first write to some of these bytes of a value since the value was held.
    pub(super) fn first_overwrite(&self, value: Value, bytes: &ByteSet) -> Option<Overwrite> {
        self.held.get(&value)?.log.first_over(bytes)
    }
}
