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

/// A program has one memory, its arena.
pub(super) fn of(program: &Program, steps: &[Value]) -> Vec<Memory> {
    let rectangles = rectangles::of(program, steps, &program.buffers);
    vec![Memory { name: "arena".into(), bytes: program.arena_bytes(), rectangles }]
}
