//! tuck compiles a tensor graph into a program that runs in as little memory as possible.

#[doc(hidden)]
pub mod cli;
mod commands;
mod disk;
mod npy;
mod problem;
mod project;
mod reference;
mod render;
mod report;
mod weights;
