//! The one text syntax: programs, rule patterns, conditions and op bodies.
//!
//! Parsing gives a tree and its errors, and knows no op. `tuck-ops` turns the tree into a graph.
//!
//! The `lexer` gives tokens, and a `cursor` walks them. The parser is recursive descent, with each
//! rule of the grammar a method of the cursor: `unit` reads whole graphs, `statement` and
//! `buffer_grammar` their lines, and `expression` and `phrases` what lies within a line.
//! `dimensions` reads the bounded dimensions, and the extents that name them. The tree
//! is in `ast` and `buffers`. `print` goes the other way, from a graph to text, with the help of
//! `anchors`, `loops` and `wrap`.
//!
//! After an edit, `stretches` finds the text that is unchanged, and `reuse` keeps its trees.

mod anchors;
mod ast;
mod buffer_grammar;
mod buffers;
mod cursor;
mod dimensions;
mod expression;
mod lexer;
mod line;
mod loops;
mod names;
mod parser;
mod phrases;
mod print;
mod reuse;
mod rule_variant;
mod shift;
mod spanned;
mod statement;
mod stretches;
mod unit;
mod unroll;
mod wrap;

pub use ast::*;
pub use buffers::{BlockLine, BufferLine, GroupingNote, MemberLine, ShareRun};
pub use expression::{
    parse_bindings, parse_block, parse_expression, parse_pattern, parse_placement,
};
pub use lexer::{Token, TokenKind, tokens};
pub use line::Line;
pub use loops::fold_loops;
pub use names::{enclosed, is_keyword, quoted, split_piece};
pub use parser::{Parser, parse_file};
pub use print::print_unit;
pub use rule_variant::{split_variant, starts_variant};
pub use spanned::Spanned;
pub use statement::starts_note;
