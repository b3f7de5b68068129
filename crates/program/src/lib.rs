//! The lowered Program, its text and its checker.
