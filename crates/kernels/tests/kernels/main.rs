//! Every kernel against the reference evaluator, in many layouts, on each instruction set and
//! thread count.

mod accuracy;
mod blocks;
mod buffer;
mod chains;
#[cfg(unix)]
mod edges;
mod epilogues;
#[cfg(unix)]
mod fenced;
mod formulas;
mod geometry;
mod halves;
mod harness;
mod movement;
mod products;
mod quantized;
mod windows;
mod winograd;
