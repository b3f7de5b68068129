//! The library of C that emitted functions call. A file gets only the definitions that it mentions.
//!
//! The library's files hold definitions with blank lines between. One whose name ends in `_$1`,
//! `_$1_$2` or so is a template, where each number stands for an element type. So a mention of
//! `saturate_f32_i8` makes an instance of `saturate_$1_$2`. Several files may have a template of
//! one name, each for other types of `$1`. [`instantiate`] lists what else a template may say.

use std::collections::BTreeSet;

use tuck_ir::{DType, Scalar};

use crate::names::words;
use crate::scalar::{compute_type, literal};
use crate::stack::StackRoom;

struct SupportFile {
    text: &'static str,
    /// Whether `$1` may be this type in the file's templates.
    accepts: fn(DType) -> bool,
}

const FILES: [SupportFile; 9] = [
    SupportFile { text: include_str!("support/floats.c"), accepts: DType::is_float },
    SupportFile { text: include_str!("support/signed.c"), accepts: is_signed },
    SupportFile { text: include_str!("support/unsigned.c"), accepts: is_unsigned },
    SupportFile { text: include_str!("support/integers.c"), accepts: DType::is_integer },
    SupportFile { text: include_str!("support/fixed_point.c"), accepts: is_signed },
    SupportFile { text: include_str!("support/elements.c"), accepts: |_| true },
    SupportFile { text: include_str!("support/product.c"), accepts: |_| true },
    SupportFile { text: include_str!("support/chain.c"), accepts: DType::is_float },
    SupportFile { text: include_str!("support/sort.c"), accepts: |_| true },
];

/// What only a target with vectors has.
const VECTOR_FILES: [SupportFile; 6] = [
    // Its loads and stores come before the templates for all types, and so win over them.
    SupportFile { text: include_str!("support/vectors/bytes.c"), accepts: DType::is_byte },
    SupportFile { text: include_str!("support/vectors/lanes.c"), accepts: |_| true },
    SupportFile { text: include_str!("support/vectors/arithmetic.c"), accepts: |_| true },
    SupportFile { text: include_str!("support/vectors/codes.c"), accepts: |_| true },
    SupportFile { text: include_str!("support/vectors/product.c"), accepts: |_| true },
    SupportFile { text: include_str!("support/vectors/convolution.c"), accepts: |_| true },
];

fn is_signed(dtype: DType) -> bool {
    dtype.integer_range().is_some_and(|(least, _)| least < 0)
}

fn is_unsigned(dtype: DType) -> bool {
    dtype.integer_range().is_some_and(|(least, _)| least == 0)
}

/// The definitions that these functions need, each after those that it needs itself.
pub(crate) fn support(functions: &[String], room: StackRoom) -> Vec<String> {
    let mut files: Vec<&SupportFile> = FILES.iter().collect();
    if room == StackRoom::Vectors {
        files.extend(&VECTOR_FILES);
    }
    let mut needed = NeededSupport { files, ..NeededSupport::default() };
    for function in functions {
        needed.add_mentioned(function);
    }
    needed.definitions
}

#[derive(Default)]
struct NeededSupport {
    files: Vec<&'static SupportFile>,
    /// The words that have been looked up, whether or not the library defines them.
    seen: BTreeSet<String>,
    definitions: Vec<String>,
}

impl NeededSupport {
    /// It recurses as deep as the library's own calls go.
    fn add_mentioned(&mut self, code: &str) {
        for word in words(code) {
            if self.seen.contains(word) {
                continue;
            }
            self.seen.insert(word.into());

            if let Some(definition) = definition_of(&self.files, word) {
                self.add_mentioned(&definition);
                self.definitions.push(definition);
            }
        }
    }
}

/// The text that defines a word, if the library has one.
fn definition_of(files: &[&SupportFile], word: &str) -> Option<String> {
    let mut stem = word;
    let mut types = Vec::new();
    while let Some((rest, suffix)) = stem.rsplit_once('_')
        && let Some(dtype) = DType::named(suffix)
    {
        types.insert(0, dtype);
        stem = rest;
    }

    let mut template_name = stem.to_string();
    for number in 1..=types.len() {
        template_name += &format!("_${number}");
    }

    // A definition for just these types wins over the template.
    let first_type = types.first().copied();
    let found =
        find(files, word, first_type).or_else(|| find(files, &template_name, first_type))?;
    Some(instantiate(found, &types))
}

fn find(files: &[&SupportFile], name: &str, first_type: Option<DType>) -> Option<&'static str> {
    let files = files.iter().filter(|file| first_type.is_none_or(file.accepts));
    let mut definitions = files.flat_map(|file| file.text.split("\n\n"));
    definitions.find(|definition| defined_name(definition) == Some(name))
}

/// What a definition defines: the word before the first `(` or `{` that follows its comment.
fn defined_name(definition: &str) -> Option<&str> {
    let code = match definition.split_once("*/\n") {
        Some((_, code)) if definition.starts_with("/*") => code,
        _ => definition,
    };
    let head = code.split(['(', '{']).next()?;
    head.split(|it: char| it.is_whitespace() || it == '*').rfind(|word| !word.is_empty())
}

/// Fills in a template for these types.
fn instantiate(template: &str, types: &[DType]) -> String {
    let mut text = format!("{}\n", template.trim_end());
    for (number, &dtype) in (1..).zip(types) {
        let (least, greatest) = dtype.integer_range().unwrap_or_default();
        // Arithmetic in this type wraps, and is not promoted to a signed one.
        let wrapping = if dtype.bytes() == 8 { "u64" } else { "u32" };
        let libm_suffix = if dtype == DType::F32 { "f" } else { "" };

        text = text
            .replace(&format!("$MIN{number}"), &literal(Scalar::Int(least), dtype))
            .replace(&format!("$MAX{number}"), &literal(Scalar::Int(greatest), dtype))
            .replace(&format!("$WRAPPING{number}"), wrapping)
            .replace(&format!("$COMPUTE{number}"), compute_type(dtype).name())
            .replace(&format!("$F{number}"), libm_suffix)
            .replace(&format!("${number}"), dtype.name());
    }
    text
}
