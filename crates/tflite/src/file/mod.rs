//! A `.tflite` file as plain data.
//!
//! Decoding checks every index in the file against what it indexes, so the rest of the crate may
//! use them freely. The numbers of the fields are those of TensorFlow Lite's `schema.fbs`.

mod builtins;
mod conversions;
mod flatbuffer;
mod names;
mod options;
mod tensor;

use std::fmt::Display;
use std::ops::Range;

use bytes::Bytes;
use tuck_ir::{Cause, Diagnostic, Name, counted};
use tuck_ops::Checked;

pub(crate) use self::builtins::builtin_names;
use self::flatbuffer::{Flatbuffer, Table};
pub(crate) use self::options::Options;
pub(crate) use self::tensor::TensorInfo;
use crate::errors::malformed;

/// The version of the schema, which has not changed since TensorFlow Lite was released.
const SCHEMA_VERSION: u32 = 3;

/// What converters write at [`IDENTIFIER_BYTES`]. Runtimes don't need it, and some tools omit it.
const IDENTIFIER: &[u8] = b"TFL3";
const IDENTIFIER_BYTES: Range<usize> = 4..8;

/// A decoded TensorFlow Lite file. Its weights stay in the file's bytes.
pub struct Model {
    /// There is at least one. The first is the model, and control flow calls the others.
    pub(crate) subgraphs: Vec<Subgraph>,
    pub(crate) bytes: Bytes,
}

/// Operators in the order that they run. They name tensors by their indices in `tensors`.
pub(crate) struct Subgraph {
    pub tensors: Vec<TensorInfo>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator>,
}

pub(crate) struct Operator {
    pub code: OperatorCode,
    /// An optional input that is left out is `None`.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub options: Options,
}

/// Which operator a node runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct OperatorCode {
    /// As in `CONV_2D`.
    pub name: Name,
    pub is_custom: bool,
}

impl Operator {
    /// Its name, unless it is a custom operator, which may go by any name.
    pub(crate) fn builtin(&self) -> Option<&str> {
        (!self.code.is_custom).then_some(&*self.code.name)
    }
}

impl Model {
    /// Decodes the bytes of `file`, which is named only in diagnostics.
    pub fn decode(file: &Name, bytes: Bytes) -> Checked<Self> {
        let mut subgraphs = subgraphs(&bytes).map_err(|error| unreadable(file, &bytes, error))?;
        names::make_unique(&mut subgraphs);
        Ok(Self { subgraphs, bytes })
    }

    pub(crate) fn main(&self) -> &Subgraph {
        &self.subgraphs[0]
    }
}

fn unreadable(file: &Name, bytes: &[u8], error: Diagnostic) -> Diagnostic {
    if error.cause != Cause::Other {
        return error;
    }
    if bytes.get(IDENTIFIER_BYTES) == Some(IDENTIFIER) {
        return malformed(format!("`{file}` is cut short or damaged: {error}"));
    }
    let error = malformed(format!("`{file}` is not a TensorFlow Lite model"));
    if bytes.starts_with(b"version https://git-lfs") {
        return error.help("this is a Git LFS pointer; fetch the model with `git lfs pull`");
    }
    error.help("give the file that the converter wrote, which has `TFL3` in its first 8 bytes")
}

fn subgraphs(bytes: &[u8]) -> Checked<Vec<Subgraph>> {
    const VERSION: usize = 0;
    const OPERATOR_CODES: usize = 1;
    const SUBGRAPHS: usize = 2;
    const BUFFERS: usize = 4;

    let bounds = flatbuffer::bounds(bytes.len());
    let file = Flatbuffer::new(bytes, &bounds);
    let model = file.root()?;
    let version = model.number(VERSION, 0u32)?;
    if version != SCHEMA_VERSION {
        return Err(malformed(format!("its schema has version {version}, not {SCHEMA_VERSION}")));
    }
    let codes = model.tables(OPERATOR_CODES, "operator code", operator_code)?;
    let buffers = model.tables(BUFFERS, "buffer", |table| buffer(table, bytes.len()))?;
    let subgraphs = model.tables(SUBGRAPHS, "subgraph", |it| subgraph(it, &codes, &buffers))?;
    if subgraphs.is_empty() {
        return Err(malformed("it has no subgraph"));
    }
    Ok(subgraphs)
}

fn operator_code(table: &Table) -> Checked<OperatorCode> {
    const NARROW_CODE: usize = 0;
    const CUSTOM_NAME: usize = 1;
    const WIDE_CODE: usize = 3;

    // Old files have only the narrow field. New ones have both, and cap the narrow one at 127.
    let code = table.number(WIDE_CODE, 0i32)?.max(table.number(NARROW_CODE, 0i8)?.into());
    Ok(match builtins::name_of(code) {
        Some("CUSTOM") => OperatorCode { name: table.text(CUSTOM_NAME)?.into(), is_custom: true },
        Some(name) => OperatorCode { name: name.into(), is_custom: false },
        None => OperatorCode { name: format!("BUILTIN_{code}").into(), is_custom: false },
    })
}

/// Where a buffer's bytes lie in the file.
fn buffer(table: &Table, file_length: usize) -> Checked<Range<usize>> {
    const DATA: usize = 0;
    const OFFSET: usize = 1;
    const SIZE: usize = 2;

    // An offset of 0 or 1 is a placeholder. Any other leads to bytes after the flatbuffer.
    let offset = table.number(OFFSET, 0u64)?;
    if offset <= 1 {
        return table.byte_range(DATA);
    }
    let end = offset.saturating_add(table.number(SIZE, 0u64)?);
    if end > file_length as u64 {
        return Err(malformed(format!("it ends at byte {end}, past the end of the file")));
    }
    Ok(offset as usize..end as usize)
}

fn subgraph(table: &Table, codes: &[OperatorCode], buffers: &[Range<usize>]) -> Checked<Subgraph> {
    const TENSORS: usize = 0;
    const INPUTS: usize = 1;
    const OUTPUTS: usize = 2;
    const OPERATORS: usize = 3;

    let tensors = table.tables(TENSORS, "tensor", |it| TensorInfo::decode(it, buffers))?;
    let count = tensors.len();
    Ok(Subgraph {
        inputs: tensor_indices(table, INPUTS, count)?,
        outputs: tensor_indices(table, OUTPUTS, count)?,
        operators: table.tables(OPERATORS, "operator", |it| operator(it, codes, count))?,
        tensors,
    })
}

fn operator(table: &Table, codes: &[OperatorCode], tensors: usize) -> Checked<Operator> {
    const CODE: usize = 0;
    const INPUTS: usize = 1;
    const OUTPUTS: usize = 2;
    const LEFT_OUT: i32 = -1;

    let code = &codes[checked_index(table.number(CODE, 0u32)?, "operator code", codes.len())?];
    let input = |index| match index {
        LEFT_OUT => Ok(None),
        _ => checked_index(index, "tensor", tensors).map(Some),
    };
    Ok(Operator {
        code: code.clone(),
        inputs: table.numbers(INPUTS)?.into_iter().map(input).collect::<Checked<_>>()?,
        outputs: tensor_indices(table, OUTPUTS, tensors)?,
        options: Options::decode(table, code)?,
    })
}

fn tensor_indices(table: &Table, field: usize, tensors: usize) -> Checked<Vec<usize>> {
    let indices: Vec<i32> = table.numbers(field)?;
    indices.into_iter().map(|index| checked_index(index, "tensor", tensors)).collect()
}

/// An index among `count` things of one `kind`.
pub(crate) fn checked_index<I>(index: I, kind: &str, count: usize) -> Checked<usize>
where
    I: Copy + Display + TryInto<usize>,
{
    index.try_into().ok().filter(|&index| index < count).ok_or_else(|| {
        malformed(format!("it names {kind} {index}, out of {}", counted(count, kind)))
    })
}
