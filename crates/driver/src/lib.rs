//! The salsa database of queries and stages.
