//! The e-graph, which is egg's with tuck's ops as its language.
//!
//! An e-node is a [`Term`]: an op on some classes. A term is small, since egg hashes and copies it
//! often. All else that is known of it lies in the tables of the [`GraphAnalysis`].

mod analysis;
mod clock;
mod load;
mod log;
mod runner;
mod term;
mod variants;

pub(crate) use analysis::{AddedBy, EGraph, GraphAnalysis, TermFacts};
pub(crate) use clock::rebuild;
pub(crate) use load::{Added, Duplicates, Loaded, add_graph, is_never_shared, load};
pub(crate) use log::{Application, Claim, ENode, MatchKey, Move, RuleLog};
pub(crate) use runner::{ClassSearch, RunLimits, run_rewrites};
pub(crate) use term::Term;
pub(crate) use variants::add_variants;
