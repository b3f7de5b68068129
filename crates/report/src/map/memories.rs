//! The memories that the page can draw.

use serde::Serialize;
use tuck_ir::Value;
use tuck_program::Program;

use super::rectangles::{self, Rectangle};

/// One range of addresses, and what lies in it over the run.
#[derive(Serialize)]
pub(super) struct Memory {
    name: String,
    bytes: usize,
    rectangles: Vec<Rectangle>,
}

/// The arena of each tile.
pub(super) fn of(program: &Program, steps: &[Value]) -> Vec<Memory> {
    let name = |tile: usize| if program.tiles > 1 { format!("tile {tile}") } else { "arena".into() };
    let tiles = program.tile_bytes().into_iter().zip(rectangles::of(program, steps)).enumerate();
    tiles.map(|(tile, (bytes, rectangles))| Memory { name: name(tile), bytes, rectangles }).collect()
}
