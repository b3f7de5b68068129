//! The executor of lowered programs.
