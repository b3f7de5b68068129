//! A Program as text: its plan, after the lines that place its buffers.
//!
//! ```text
//! tiles 2
//! layout x, h, y { 0:32 on 0:2 by 32 }
//! buffer x on 0:2 at 0 { 0:128 live start to h }
//! buffer h on 0:2 at 128 { 0:128 live h to y }
//! buffer y on 0:2 at x { 0:128 live y to end }
//! ```
//!
//! `tuck_ir::syntax` parses such lines, and prints the plan. This module turns them into a program
//! and back.

mod print;
mod read;
mod reuse;
