//! Getting a graph back out of the e-graph.
//!
//! The finished e-graph is first put in tables, as [`Choices`]. A [`Selection`] takes one form for
//! each class from those, and any selection is a valid graph. So a pass is free to search among
//! selections for the one that it likes best. Only `cheapest` also takes forms that read later
//! classes, and sees to it itself that they close no cycle.

mod cheapest;
mod choices;
mod emit;
mod history;
mod lost;
mod rank;
mod selection;
mod variants;

pub(crate) use cheapest::cheapest_selection;
pub(crate) use choices::{Choices, Form, FormCost};
pub(crate) use emit::{Extracted, extract_graph};
pub(crate) use lost::lost_matches;
pub(crate) use selection::Selection;
