//! The library of C that emitted functions call. A file gets only what it mentions.
//!
//! The library's files hold definitions with blank lines between. One whose name ends in `_$1`,
//! `_$1_$2` or so is a template, where each number stands for an element type, and its file says
//! which types `$1` may be.

use std::collections::BTreeSet;

use tuck_ir::DType;

use crate::names::words;

/// Whether a file's templates hold for a type.
type Takes = fn(DType) -> bool;

const FILES: [(&str, Takes); 7] = [
    (include_str!("support/floats.c"), DType::is_float),
    (include_str!("support/signed.c"), |dtype| {
        dtype.integer_range().is_some_and(|(least, _)| least < 0)
    }),
    (include_str!("support/unsigned.c"), |dtype| {
        dtype.integer_range().is_some_and(|(least, _)| least == 0)
    }),
    (include_str!("support/integers.c"), DType::is_integer),
    (include_str!("support/elements.c"), |_| true),
    (include_str!("support/product.c"), |_| true),
    (include_str!("support/sort.c"), |_| true),
];

/// The definitions that some code needs, each after those that it needs itself.
pub(crate) fn support(code: &[String]) -> Vec<String> {
    let mut library = Library { seen: BTreeSet::new(), needed: Vec::new() };
    code.iter().for_each(|text| library.satisfy(text));
    library.needed
}

struct Library {
    seen: BTreeSet<String>,
    needed: Vec<String>,
}

impl Library {
    /// It nests as deep as the library's own calls do.
    fn satisfy(&mut self, code: &str) {
        for word in words(code) {
            if !self.seen.contains(word)
                && self.seen.insert(word.into())
                && let Some(definition) = definition(word)
            {
                self.satisfy(&definition);
                self.needed.push(definition);
            }
        }
    }
}

/// What a definition defines: the word before the first `(` or `{` outside its comment.
fn defined(definition: &str) -> Option<&str> {
    let code = definition
        .split_once("*/\n")
        .filter(|_| definition.starts_with("/*"))
        .map_or(definition, |parts| parts.1);
    code.split(['(', '{']).next()?.split_whitespace().next_back()
}

fn definition(word: &str) -> Option<String> {
    let (mut stem, mut types) = (word, Vec::new());
    while let Some((rest, dtype)) =
        stem.rsplit_once('_').and_then(|(rest, last)| Some((rest, DType::named(last)?)))
    {
        types.insert(0, dtype);
        stem = rest;
    }
    let template =
        (1..=types.len()).fold(stem.to_string(), |name, number| format!("{name}_${number}"));
    let find = |name: &str| {
        let files =
            FILES.iter().filter(|(_, takes)| types.first().is_none_or(|&first| takes(first)));
        files
            .flat_map(|(text, _)| text.split("\n\n"))
            .find(|definition| defined(definition) == Some(name))
    };
    let mut text = format!("{}\n", find(word).or_else(|| find(&template))?.trim_end());
    for (number, dtype) in (1..).zip(&types) {
        let (least, greatest) = dtype.integer_range().unwrap_or_default();
        let bound = |value| crate::scalar::literal(tuck_ir::Scalar::Int(value), *dtype);
        let meanings = [
            ("MIN", bound(least)),
            ("MAX", bound(greatest)),
            // Arithmetic in this type wraps, and is not promoted to a signed one.
            ("WRAPPING", if dtype.bytes() == 8 { "u64" } else { "u32" }.into()),
            ("LANE", crate::scalar::lane(*dtype).to_string()),
            ("F", if *dtype == DType::F32 { "f" } else { "" }.into()),
            ("", dtype.to_string()),
        ];
        text = meanings
            .iter()
            .fold(text, |text, (what, meaning)| text.replace(&format!("${what}{number}"), meaning));
    }
    Some(text)
}
