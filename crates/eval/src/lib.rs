//! Constant folding and the reference evaluator.
