//! Finding the equal stretches of every length.
//!
//! Stretches that are alike form a class. Each grows by a node, and the class divides by what they
//! gain; a class ends when no two of its stretches lie apart. An operand is known by how far back
//! it was last named, or as new if that was before the stretch, so equal wiring is equal text
//! whatever the names.

use std::hash::{DefaultHasher, Hash, Hasher};

use tuck_config::options::Outline;
use tuck_ops::Oracle;

use super::steps::Steps;

/// The stretches of one length that could be calls of one function, by their starts, in rising
/// order.
pub(super) type Repeat = Vec<usize>;

#[derive(Clone, Copy)]
struct Window {
    start: usize,
    /// A hash of the node that it gained last, with that node's wiring.
    gained: u64,
    /// A hash of the set of its nodes that are read after it, which is 0 for none.
    results: u64,
}

/// The repeats of one node, of two, and so on, until there are none or the effort is spent.
pub(super) fn find(oracle: &dyn Oracle, steps: &Steps, options: &Outline) -> Vec<Vec<Repeat>> {
    let windows = (0..steps.all.len()).map(|start| Window { start, gained: 0, results: 0 });
    let (mut classes, mut by_length, mut spent) = (vec![Vec::from_iter(windows)], Vec::new(), 0);
    while !classes.is_empty() && spent < options.effort {
        oracle.poll();
        let length = by_length.len() + 1;
        let recurs = |class: &&[Window]| class[class.len() - 1].start - class[0].start >= length;
        let (mut longer, mut repeats) = (Vec::new(), Vec::new());
        for class in &classes {
            spent += class.len() as u64;
            let mut grown: Vec<_> =
                class.iter().filter_map(|&window| grow(steps, window, length)).collect();
            grown.sort_by_key(|window| window.gained);
            longer.extend(
                grown.chunk_by(|a, b| a.gained == b.gained).filter(recurs).map(<[_]>::to_vec),
            );
        }
        for class in &longer {
            // A function must return something.
            let mut class: Vec<_> =
                class.iter().copied().filter(|window| window.results != 0).collect();
            class.sort_by_key(|window| window.results);
            let alike = class.chunk_by(|a, b| a.results == b.results).filter(recurs);
            repeats.extend(
                alike.map(|windows| Repeat::from_iter(windows.iter().map(|window| window.start))),
            );
        }
        repeats.sort_by_key(|repeat| repeat[0]);
        by_length.push(repeats);
        classes = longer;
    }
    by_length
}

/// The window with one more node, which gives it this length, if that node may join it.
fn grow(steps: &Steps, Window { start, mut results, .. }: Window, length: usize) -> Option<Window> {
    let position = start + length - 1;
    let step = steps
        .all
        .get(position)
        .filter(|step| step.is_recomputed == steps.all[start].is_recomputed)?;
    let (mut gained, operands) = (DefaultHasher::new(), &steps.graph.nodes.raw[position].operands);
    step.kind?.hash(&mut gained);
    for (&(node, place), operand) in step.mentions.iter().zip(operands) {
        (node >= start).then(|| (position - node, place)).hash(&mut gained);
        let (operand, is_first_here) = (operand.index(), node < position);
        if is_first_here && operand >= start && steps.all[operand].last_read == Some(position) {
            results ^= mark(operand - start);
        }
    }
    if step.last_read.is_some() {
        results ^= mark(length - 1);
    }
    Some(Window { start, gained: gained.finish(), results })
}

/// Marks are added to a set's hash, and taken from it, by exclusive or.
fn mark(offset: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    offset.hash(&mut hasher);
    hasher.finish()
}
