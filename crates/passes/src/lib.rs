//! Engines from graph to graph, and `outline`.

mod autodiff;
mod fit;
mod fold;
mod fuse;
mod inline;
mod integers;
mod narrow;
mod outline;
mod ports;
mod select;
mod shard;
mod training;

pub use autodiff::{Frozen, autodiff, autodiff_except, average_gradients, gradient_name};
pub use fit::{Fitting, Measured, fit};
pub use fold::fold;
pub use fuse::fuse;
pub use inline::{inline, unknown_functions};
pub use integers::narrow_integers;
pub use narrow::narrow;
pub use outline::{Outlining, outline};
pub use ports::quantized_ports;
pub use select::select;
pub use shard::shard;
pub use training::{
    Promotions, Reasons, Start, add_loss, add_optimiser, check_formulas, promote, replaceable,
    statistics,
};
