//! Keeping cuts away from values that are better off not row-major.
//!
//! Writes in place, reshapes and concats of contiguous parts leave every value dense, so a cut
//! through those loses nothing. Other sharing is **irregular**: a transposed or broadcast view, a
//! slice, or an operand that is held with gaps between its rows. Then the values that might share
//! the buffer need to be planned together.

use rustc_hash::FxHashMap;
use tuck_ir::{Value, ValueMap, ValueSets, View};
use tuck_ops::Meaning;
use tuck_segment::Cutter;

/// How many nodes away from an irregular one the values of its buffer are still tied to it. A
/// residual stream may start at a transpose, and would otherwise tie all of a model's layers.
const REACH: usize = 24;

/// Ties the nodes whose variants must be chosen together.
pub fn tie_sharing(cutter: &mut Cutter<'_>) {
    tie_rivals_of_holders(cutter);
    tie_irregular_sharing(cutter);
}

/// Ties a concat that could hold a value to the later nodes that could hold it too, or write over
/// it. They compete for its place, and across a cut neither would know what the other gives up.
fn tie_rivals_of_holders(cutter: &mut Cutter<'_>) {
    let graph = cutter.graph();
    let mut last_holders: ValueMap<Option<Value>> = graph.table(None);
    for (reader, node) in graph.iter() {
        for (position, &operand) in node.operands.iter().enumerate() {
            if !cutter.is_activation(operand) {
                continue;
            }
            let meaning = cutter.meaning(reader);
            let may_hold = meaning.held(position).is_some();
            if let Some(holder) = last_holders[operand]
                && (may_hold || meaning.overwrites(position))
            {
                cutter.tie(holder, reader);
            }
            if may_hold {
                last_holders[operand] = Some(reader);
            }
        }
    }
}

/// Ties each node that shares bytes irregularly to those that might lie in the same buffer.
fn tie_irregular_sharing(cutter: &mut Cutter<'_>) {
    let graph = cutter.graph();
    let digest = cutter.digest();
    let shares_irregularly = digest.by_signature(|value| is_irregular(digest.meaning(value)));
    let is_irregular = |&it: &Value| cutter.is_activation(it) && shares_irregularly[it];
    let irregular: Vec<Value> = graph.values().filter(is_irregular).collect();
    if irregular.is_empty() {
        return;
    }

    let leaders = possible_families(cutter);
    let mut families = FxHashMap::<Value, Vec<Value>>::default();
    for (value, _) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        families.entry(leaders[value]).or_default().push(value);
    }

    for value in irregular {
        cutter.tie_to_readers(value);
        // A broadcast takes its operand as it finds it, so that may as well be row-major.
        let meaning = cutter.meaning(value);
        if meaning.is_view() && meaning.result.elements() > meaning.operands[0].elements() {
            continue;
        }
        for &operand in &graph[value].operands {
            cutter.tie(operand, value);
        }

        // Pieces are freed one by one only if their axis is outermost, and `fit` has counted on
        // that order for the whole buffer.
        let reach = if cutter.meaning(value).is_part() { usize::MAX } else { REACH };
        let family = &families[&leaders[value]];
        let is_far = |member: &Value| member.index().abs_diff(value.index()) > reach;
        let first = family.partition_point(|member| *member < value && is_far(member));
        let end = family.partition_point(|member| *member < value || !is_far(member));
        cutter.tie(family[first], family[end - 1]);
    }
}

fn is_irregular(meaning: &Meaning) -> bool {
    if meaning.is_part() {
        return true;
    }
    if meaning.is_view() {
        let operand = &meaning.operands[0];
        let is_dense = meaning.view(&View::dense(&operand.shape)).is_some_and(|it| it.is_dense());
        return !is_dense || operand.elements() != meaning.result.elements();
    }
    let mut held = (0..meaning.operands.len()).map_while(|position| meaning.held(position));
    held.any(|region| !View::dense(&meaning.result.shape).region(&region).is_dense())
}

/// For each value, the earliest that it would share a buffer with if every variant were accepted.
fn possible_families(cutter: &Cutter<'_>) -> ValueMap<Value> {
    let graph = cutter.graph();
    let mut sets = ValueSets::new(graph);
    for (value, node) in graph.iter() {
        let meaning = cutter.meaning(value);
        for (position, &operand) in node.operands.iter().enumerate() {
            let may_share = meaning.is_view()
                || meaning.held(position).is_some()
                || meaning.overwrites(position);
            if may_share && cutter.is_activation(operand) {
                sets.merge(value, operand);
            }
        }
    }
    sets.into_leaders()
}
