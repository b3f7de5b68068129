//! Engines from graph to graph.

mod fit;
mod fold;
mod fuse;
mod narrow;

pub use fit::{Fitting, fit};
pub use fold::fold;
pub use fuse::fuse;
pub use narrow::narrow;
