//! The work of one pass on one segment, as a key that an answer can be remembered under.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use tuck_ops::{Checked, Oracle};

use crate::segment::Content;

/// A segment's content with the settings of a pass. The answer depends on nothing else, apart from
/// what the ops mean.
pub trait Task: Clone + Debug + Eq + Hash {
    /// What the pass makes of the segment.
    type Answer;

    /// The segment.
    fn content(&self) -> &Content;

    /// Does the work.
    fn run(&self, oracle: &dyn Oracle) -> Checked<Self::Answer>;
}

/// Gives the answer to a task, and runs the task only if it has not seen an equal one.
pub type Memo<'a, T> = &'a dyn Fn(&T) -> Checked<Arc<<T as Task>::Answer>>;
