//! Plans to programs.
