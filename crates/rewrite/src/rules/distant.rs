//! Keeping in one segment what a rule must see together, though no op of it reads another.
//!
//! The roots of a pattern are joined only by an operand that they share. And a count of a value's
//! readers is right only in a segment that has them all.

use tuck_ir::Value;
use tuck_segment::Cutter;

/// Ties the readers of each value that could be ops of one pattern with several roots.
pub(super) fn tie_siblings(cutter: &mut Cutter<'_>, is_in_pattern: &dyn Fn(Value) -> bool) {
    let graph = cutter.graph();
    let mut last_readers = graph.table(None);
    for reader in graph.values().filter(|&value| is_in_pattern(value)) {
        for &operand in &graph[reader].operands {
            if let Some(sibling) = last_readers[operand].replace(reader) {
                cutter.tie(sibling, reader);
            }
        }
    }
}

/// Ties each value that a pattern could capture to all its readers.
pub(super) fn tie_readers(cutter: &mut Cutter<'_>, is_in_pattern: &dyn Fn(Value) -> bool) {
    let graph = cutter.graph();
    let users = graph.users();
    for node in graph.values().filter(|&value| is_in_pattern(value)) {
        for &value in graph[node].operands.iter().chain([&node]) {
            if let (Some(&first), Some(&last)) = (users[value].first(), users[value].last()) {
                cutter.tie(value, last);
                // An input or a weight lies in no one segment, so the tie above passes it by.
                cutter.tie(first, last);
            }
        }
    }
}
