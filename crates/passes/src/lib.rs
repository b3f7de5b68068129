//! Engines from graph to graph.

mod fold;
mod fuse;

pub use fold::fold;
pub use fuse::fuse;
