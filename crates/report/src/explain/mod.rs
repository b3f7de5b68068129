//! Why a program is as it is: its peak, and each of its tensors.
//!
//! An [`Explainer`] indexes a program once, by name (`lookup`), by decision (`decisions`) and by
//! address (`sharing`). `peak` and `tensor` then each write one kind of [`Explanation`] from those
//! indexes, so that the memory map can ask about every tensor in less than quadratic time.

mod decisions;
mod explainer;
mod explanation;
mod history;
mod intervals;
mod lookup;
mod peak;
mod sharing;
mod storage;
mod tensor;

pub use decisions::is_refusal;
pub use explainer::Explainer;
pub use explanation::{Explanation, Section};
pub(crate) use sharing::tile_ranges;
