//! The proof that a layout holds each element of its buffer exactly once, on tiles that exist.
//!
//! Shares that lie within the buffer, repeat nothing and don't meet hold no element twice. If they
//! also have as many elements as the buffer, they miss none.

use std::ops::Range;

use rustc_hash::FxHashSet;
use tuck_ir::{Layout, Share, StorageKind, counted};
use tuck_ops::Checked;

use super::fault::{fault, require};
use super::strided::StridedBytes;
use crate::Program;

pub(super) fn check(program: &Program) -> Checked<()> {
    let plan = &program.plan;
    let lengths = plan.buffer_lengths();

    // Many buffers have the same layout.
    let mut proved = FxHashSet::default();
    for (owner, layout) in program.layouts() {
        let length = lengths[owner];
        if proved.insert((layout, length)) {
            check_cover(layout, length, program.arena_count())
                .map_err(|what| fault(&plan.graph[owner].name, what))?;
        }
    }

    for &owner in program.weights.keys() {
        let is_weight = plan[owner].buffer == owner && plan.kind(owner) != StorageKind::Arena;
        require(is_weight, &plan.graph[owner].name, "has a layout, but no buffer in the arena")?;
    }

    for buffer in &program.buffers {
        if let Some(block) = buffer.blocks.iter().find(|block| block.tile >= program.arena_count())
        {
            let what = no_such_tile(block.tile, program.arena_count());
            return Err(fault(&plan.graph[buffer.owner].name, what));
        }
    }
    Ok(())
}

fn no_such_tile(tile: usize, tiles: usize) -> String {
    format!("lies on tile {tile}, but the program has {}", counted(tiles, "tile"))
}

/// Says what is wrong, unless a layout holds each of `length` elements exactly once.
pub(super) fn check_cover(layout: &Layout, length: usize, tiles: usize) -> Result<(), String> {
    for Share { tile, elements, .. } in layout.shares() {
        if *tile >= tiles {
            return Err(no_such_tile(*tile, tiles));
        }
        let span = elements.span();
        if span.start < 0 || span.end > length as isize {
            let length = counted(length, "element");
            return Err(format!("has a share on tile {tile} that reaches outside its {length}"));
        }
        if elements.repeats() {
            return Err(format!("has a share on tile {tile} that may hold some element twice"));
        }
    }
    check_disjoint(layout.shares())?;

    let held: usize = layout.shares().iter().map(|share| share.elements.elements()).sum();
    if held != length {
        return Err(format!("has only {held} of its {} on any tile", counted(length, "element")));
    }
    Ok(())
}

/// A share, in the form that can be tested for overlap. Each element counts as one byte.
struct SweptShare {
    tile: usize,
    span: Range<isize>,
    elements: StridedBytes,
}

fn check_disjoint(shares: &[Share]) -> Result<(), String> {
    let mut swept = Vec::with_capacity(shares.len());
    for Share { tile, elements, .. } in shares {
        let span = elements.span();
        swept.push(SweptShare { tile: *tile, span, elements: StridedBytes::new(0, elements, 1) });
    }
    swept.sort_by_key(|share| share.span.start);

    // Only a share that starts within another's span can meet it.
    for (position, share) in swept.iter().enumerate() {
        let later = swept[position + 1..].iter();
        let mut nearby = later.take_while(|other| other.span.start < share.span.end);
        if let Some(other) = nearby.find(|other| other.elements.meets(&share.elements)) {
            return Err(format!(
                "has some element twice, on tiles {} and {}",
                share.tile, other.tile
            ));
        }
    }
    Ok(())
}
