//! The one text syntax: programs, rule patterns, conditions and op bodies.
//!
//! Parsing gives a tree and its errors, and knows no op. `tuck-ops` turns the tree into a graph.

mod ast;
mod buffers;
mod cursor;
mod expression;
mod lexer;
mod loops;
mod print;
mod reuse;
mod shift;
mod unit;

pub use ast::*;
pub use buffers::{BlockLine, BufferLine, ShareRun};
pub use cursor::is_keyword;
pub use expression::{parse_block, parse_expression, parse_pattern};
pub use lexer::{Token, TokenKind, tokens};
pub use loops::fold_loops;
pub use print::{enclosed, print_unit, quoted, split_piece};
pub use reuse::{Parser, parse_file};
