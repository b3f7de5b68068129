//! The proof that a layout holds each element of its buffer exactly once, on tiles that exist.
//!
//! Shares that lie within the buffer, repeat nothing and don't meet hold no element twice. If they
//! also have as many elements as the buffer, they miss none.

use rustc_hash::FxHashSet;
use tuck_ir::{Layout, StorageKind, counted};
use tuck_ops::Checked;

use super::fault;
use super::strided::Strided;
use crate::Program;

pub(super) fn check(program: &Program) -> Checked<()> {
    let (plan, lengths, mut proved) =
        (&program.plan, program.plan.buffer_lengths(), FxHashSet::default());
    for (owner, layout) in program.layouts() {
        let length = lengths[owner];
        if proved.insert((layout, length)) {
            covers(layout, length, program.tiles)
                .map_err(|what| fault(&plan.graph[owner].name, what))?;
        }
    }
    if let Some(&owner) = program
        .weights
        .keys()
        .find(|&&owner| plan[owner].buffer != owner || plan.kind(owner) == StorageKind::Arena)
    {
        return Err(fault(&plan.graph[owner].name, "has a layout, but no buffer in the arena"));
    }
    for buffer in &program.buffers {
        if let Some(block) = buffer.blocks.iter().find(|block| block.tile >= program.tiles) {
            return Err(fault(&plan.graph[buffer.owner].name, absent(block.tile, program.tiles)));
        }
    }
    Ok(())
}

fn absent(tile: usize, tiles: usize) -> String {
    format!("lies on tile {tile}, but the program has {}", counted(tiles, "tile"))
}

pub(super) fn covers(layout: &Layout, length: usize, tiles: usize) -> Result<(), String> {
    let mut shares = Vec::with_capacity(layout.shares().len());
    for share in layout.shares() {
        let span = share.elements.span();
        if share.tile >= tiles {
            return Err(absent(share.tile, tiles));
        } else if span.start < 0 || span.end > length as isize {
            return Err(format!(
                "has a share on tile {} that reaches outside its {}",
                share.tile,
                counted(length, "element")
            ));
        } else if share.elements.repeats() {
            return Err(format!(
                "has a share on tile {} that may hold some element twice",
                share.tile
            ));
        }
        shares.push((span, share.tile, Strided::new(0, &share.elements, 1)));
    }
    shares.sort_by_key(|(span, ..)| span.start);
    for (at, (span, tile, elements)) in shares.iter().enumerate() {
        let mut nearby = shares[at + 1..].iter().take_while(|(later, ..)| later.start < span.end);
        if let Some((_, other, _)) = nearby.find(|(.., others)| others.meets(elements)) {
            return Err(format!("has some element twice, on tiles {tile} and {other}"));
        }
    }
    let held: usize = layout.shares().iter().map(|share| share.elements.elements()).sum();
    if held == length {
        Ok(())
    } else {
        Err(format!("has only {held} of its {} on any tile", counted(length, "element")))
    }
}
