//! Running a pass on a graph one **segment** at a time.
//!
//! A segment is a stretch of some dozens of consecutive nodes. A pass that works by segments has
//! three steps:
//!
//! 1. It cuts the graph with a [`Cutter`], having first tied together the nodes that it must see at
//!    once. Cuts are chosen by the content near them, so an edit moves no distant one.
//! 2. It makes a [`Task`] of each [`Segment`], and gets the answer from a [`Memo`]. A task holds no
//!    name and no position. So equal layers are one task, and an edit makes only a few new ones.
//! 3. It puts the answers together with a [`Joiner`], which gives the values their names back.
//!
//! ```text
//! h = matmul(x, w0)            graph(v0: input, v1: weight) {
//! a = relu(h)           ──►      v2 = matmul(v0, v1)            both halves are this one task
//! ─────── cut ───────            v3 = relu(v2)
//! g = matmul(a, w1)     ──►      return v3
//! b = relu(g)                  }
//! ```
//!
//! A fresh compile goes through the same steps with an empty memo, so it gives the same result as
//! an incremental one. A small graph is one segment.
//!
//! The first and the last step go over the whole graph, and take what they can from the pass's
//! [`History`]. Cutting reads the graph's [`Digest`], and joining copies its nodes.

mod carving;
mod cut;
mod digest;
mod history;
mod join;
mod peaks;
mod placeholder;
mod segment;
mod task;

pub use cut::{Cutter, MAX_COPIED_BYTES};
pub use digest::{BySignature, Digest, HasGraph};
pub use history::{History, Recall};
pub use join::Joiner;
pub use peaks::search_highest_peaks;
pub use segment::{Content, Exit, Segment};
pub use task::{Memo, Task};
