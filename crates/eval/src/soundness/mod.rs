//! Testing rules, and the bodies of ops, on seeded instances.
//!
//! A pattern is itself an expression. Once its variables have values, both sides of a rule are
//! graphs, and the reference evaluator's primitives say whether they agree. This shares no code
//! with the matcher that applies rules.
//!
//! `rules` is the place to start. It runs a `survey`, in which `search` finds well-typed instances,
//! `values` fills them, and `agreement` compares the two `sides`. A `counterexample` is made small
//! by `shrink`. `ops` and `gradients` use the same search to test an op's declaration.

mod agreement;
mod arithmetic;
mod choose;
mod conditions;
mod counterexample;
mod gradients;
mod instance;
mod landmarks;
mod ops;
mod rules;
mod search;
mod shrink;
mod sides;
mod survey;
mod values;
mod variants;

pub use gradients::test_gradient;
pub use ops::test_op;
pub use rules::{RuleFault, test_rule};
