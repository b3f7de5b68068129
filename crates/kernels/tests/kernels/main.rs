//! Every kernel against the reference evaluator, in many layouts, on each instruction set and
//! thread count.

mod accuracy;
mod blocks;
mod buffer;
mod chains;
mod epilogues;
mod formulas;
mod geometry;
mod harness;
mod movement;
mod products;
mod quantized;
mod windows;
mod winograd;
