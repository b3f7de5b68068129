//! Folders of trained weights and optimiser state, which `--save` writes and `--weights` reads.

mod checkpoint;
mod contents;
mod load;

pub(crate) use checkpoint::Checkpoint;
pub(crate) use load::{SavedWeights, allow_saving_over, bind_weights};
