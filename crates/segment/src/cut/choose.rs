//! Choosing cuts among the points that allow one, by content-defined chunking.
//!
//! Each point has a hash of the few nodes before it, and a cut is made where that hash is the
//! lowest within some distance. So a cut depends only on the nodes near it, and equal layers are
//! cut at the same places.
//!
//! Layers that have the same ops and shapes are told apart by their constants. If those are equal
//! too, the first point wins, and each cut depends on the one before it. An edit may then move the
//! cuts of a whole run of layers, but its segments are all the same task wherever they start.

use std::ops::Range;

use tuck_ir::{Value, ValueMap};

use crate::digest::{Digest, mix};

/// The fewest computed nodes in a segment, and the distance within which points compete. The mean
/// length of a segment is about twice this.
const MIN_NODES: usize = 32;
/// The same for cuts that break a loose tie. They cost something, so they are far apart.
const MIN_NODES_IF_LOOSE: usize = 128;
/// How many bits older nodes are shifted by in the rolling hash. Eight nodes fill it.
const SHIFT_PER_NODE: u32 = 8;

/// A point at which a cut is allowed.
pub(super) struct Candidate {
    pub(super) after: Value,
    pub(super) breaks_loose_tie: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    after: Value,
    /// How many computed nodes come before it.
    position: usize,
    hash: PointHash,
}

/// The fields are compared in order, so a changed constant can move a cut only among equal points.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PointHash {
    of_ops: u64,
    of_constants: u64,
}

/// The nodes after which the graph is cut, in order.
pub(super) fn cuts(points: &ValueMap<Point>, candidates: &[Candidate]) -> Vec<Value> {
    let length = points.last().map_or(0, |point| point.position);
    let mut free = Vec::new();
    let mut costly = Vec::new();
    for candidate in candidates {
        let list = if candidate.breaks_loose_tie { &mut costly } else { &mut free };
        list.push(points[candidate.after]);
    }

    // A long stretch that has no free cut falls back on the costly ones.
    let mut cuts = Vec::new();
    let mut start = 0;
    for cut in local_minima(&free, 0..length, MIN_NODES) {
        cuts.extend(local_minima(&costly, start..cut.position, MIN_NODES_IF_LOOSE));
        cuts.push(cut);
        start = cut.position;
    }
    cuts.extend(local_minima(&costly, start..length, MIN_NODES_IF_LOOSE));
    cuts.into_iter().map(|cut| cut.after).collect()
}

/// The points of a stretch that have the lowest hash within `distance`, and that are at least that
/// far from each other and from its ends.
fn local_minima(points: &[Point], stretch: Range<usize>, distance: usize) -> Vec<Point> {
    let from = points.partition_point(|point| point.position < stretch.start + distance);
    let to = points.partition_point(|point| point.position + distance <= stretch.end);
    let points = points.get(from..to).unwrap_or_default();

    let mut minima: Vec<Point> = Vec::new();
    for (index, &point) in points.iter().enumerate() {
        let is_near = |other: &&Point| other.position.abs_diff(point.position) < distance;
        // Short equal layers all have the same hash, and so a cut could follow every one of them.
        if minima.last().as_ref().is_some_and(is_near) {
            continue;
        }
        let before = points[..index].iter().rev().take_while(is_near);
        let after = points[index + 1..].iter().take_while(is_near);
        if before.chain(after).all(|other| other.hash >= point.hash) {
            minima.push(point);
        }
    }
    minima
}

/// The point after each node.
pub(super) fn points(digest: &Digest) -> ValueMap<Point> {
    let graph = digest.graph();
    let mut points = ValueMap::with_capacity(graph.nodes.len());
    let mut position = 0;
    let mut ops: u64 = 0;
    let mut constants: u64 = 0;
    for after in graph.values() {
        if !digest.class(after).is_source() {
            position += 1;
            ops = (ops << SHIFT_PER_NODE).wrapping_add(digest.signature(after).fingerprint);
            constants = (constants << SHIFT_PER_NODE).wrapping_add(digest.constants_hash(after));
        }
        let hash = PointHash { of_ops: mix(ops, 0), of_constants: mix(constants, 0) };
        points.push(Point { after, position, hash });
    }
    points
}
