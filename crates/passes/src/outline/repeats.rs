//! Finding the equal stretches of every length.
//!
//! This is partition refinement. At first the empty stretches at all positions form one class. In
//! each round every stretch grows by a node, and each class is divided by the nodes that its
//! stretches have gained. A class is dropped once no two of its stretches lie apart.
//!
//! Equal stretches must also be wired alike. So an operand is described by how far back it was last
//! mentioned, or as new if that was before the stretch. Names then make no difference.

use std::hash::{DefaultHasher, Hash, Hasher};

use tuck_ir::Value;
use tuck_ops::Oracle;

use super::sequence::Sequence;

/// The starts, in rising order, of stretches of one length that could be calls of one function.
pub(super) type RepeatStarts = Vec<usize>;

/// A stretch whose length is that of the current round.
#[derive(Clone, Copy)]
struct GrowingStretch {
    start: usize,
    /// A hash of the node that it gained last, with that node's wiring.
    gained: u64,
    /// A hash of the set of its nodes that are read after it. It is 0 for the empty set.
    results: u64,
}

/// The repeats of one node, of two, and so on, until there are none or the `effort` is spent.
pub(super) fn find(
    oracle: &dyn Oracle,
    sequence: &Sequence,
    effort: u64,
) -> Vec<Vec<RepeatStarts>> {
    let empty = (0..sequence.len()).map(|start| GrowingStretch { start, gained: 0, results: 0 });
    let mut classes = vec![Vec::from_iter(empty)];
    let mut by_length = Vec::new();
    let mut spent = 0;
    while !classes.is_empty() && spent < effort {
        oracle.poll();
        let length = by_length.len() + 1;
        let mut refined = Vec::new();
        for class in &classes {
            spent += class.len() as u64;
            let mut grown: Vec<_> =
                class.iter().filter_map(|&stretch| grow(sequence, stretch, length)).collect();
            grown.sort_by_key(|stretch| stretch.gained);
            let alike = grown.chunk_by(|a, b| a.gained == b.gained);
            refined.extend(alike.filter(|class| has_two_apart(class, length)).map(<[_]>::to_vec));
        }
        by_length.push(repeats_in(&refined, length));
        classes = refined;
    }
    by_length
}

/// Whether the first and the last of these stretches don't overlap.
fn has_two_apart(class: &[GrowingStretch], length: usize) -> bool {
    class[class.len() - 1].start - class[0].start >= length
}

/// Divides the classes further by their results, since all the calls of a function return the same.
fn repeats_in(classes: &[Vec<GrowingStretch>], length: usize) -> Vec<RepeatStarts> {
    let mut repeats: Vec<RepeatStarts> = Vec::new();
    for class in classes {
        // A function must return something.
        let mut class: Vec<_> =
            class.iter().copied().filter(|stretch| stretch.results != 0).collect();
        class.sort_by_key(|stretch| stretch.results);
        for alike in class.chunk_by(|a, b| a.results == b.results) {
            if has_two_apart(alike, length) {
                repeats.push(alike.iter().map(|stretch| stretch.start).collect());
            }
        }
    }
    // So far their order has depended on hashes.
    repeats.sort_by_key(|starts| starts[0]);
    repeats
}

/// The stretch with one more node, which gives it this `length`, if that node may join it.
fn grow(sequence: &Sequence, stretch: GrowingStretch, length: usize) -> Option<GrowingStretch> {
    let GrowingStretch { start, mut results, .. } = stretch;
    let position = start + length - 1;
    let value = Value::at(position);
    let letter = sequence.letters.get(value)?;
    if letter.is_recomputed != sequence.letters[Value::at(start)].is_recomputed {
        return None;
    }

    let mut gained = DefaultHasher::new();
    letter.kind?.hash(&mut gained);
    for (mention, &operand) in letter.mentions.iter().zip(&sequence.graph[value].operands) {
        let is_new = mention.position < start;
        let wiring =
            if is_new { None } else { Some((position - mention.position, mention.operand)) };
        wiring.hash(&mut gained);

        // A result whose last reader has now joined is no result any longer. If this node reads it
        // twice, only the first read takes it out.
        let is_last_read =
            operand.index() >= start && sequence.letters[operand].last_read == Some(position);
        if is_last_read && mention.position < position {
            results ^= hash_of_result(operand.index() - start);
        }
    }
    if letter.last_read.is_some() {
        results ^= hash_of_result(length - 1);
    }
    Some(GrowingStretch { start, gained: gained.finish(), results })
}

/// What to combine with a set's hash, by exclusive or, to add or remove the node at this offset.
fn hash_of_result(offset: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    offset.hash(&mut hasher);
    hasher.finish()
}
