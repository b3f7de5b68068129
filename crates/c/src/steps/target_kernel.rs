//! Calls of the C functions that a target's kernels declare.

use tuck_ir::{Attr, DType, Diagnostic, Scalar, Site};
use tuck_ops::{CArgument, Checked, KernelCCall};

use crate::code::CCode;
use crate::function::FunctionDraft;
use crate::hooks::Probes;
use crate::memory::FixedPlace;
use crate::names::string;
use crate::scalar::{literal, type_enumerator};

const NULL: &str = "NULL";

pub(super) fn call(
    call: &KernelCCall<'_>,
    operands: &[FixedPlace],
    result: &FixedPlace,
    scratch: Option<&FixedPlace>,
    probes: Probes,
) -> Checked<FunctionDraft> {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(result).name;

    let mut arguments = Vec::new();
    for (number, argument) in call.arguments.iter().enumerate() {
        arguments.push(match (argument, scratch) {
            (CArgument::Operand(position), _) => draft.reads(&operands[*position]).name,
            (CArgument::Result, _) => result.clone(),
            (CArgument::Scratch, Some(place)) => draft.scratch(place),
            (CArgument::Scratch | CArgument::Absent, _) => NULL.into(),
            (CArgument::Variable(size), _) => draft.variable(*size),
            (CArgument::Known { value, site }, _) => known(&mut draft.code, number, value, site)?,
        });
    }
    probe(&mut draft.code, probes);
    // A kernel reads and writes through types of its own, which may not alias tuck's.
    draft.code.line("FENCE();");
    draft.code.line(format_args!("{}({});", call.declared.function, arguments.join(", ")));
    draft.code.line("FENCE();");
    probe(&mut draft.code, probes);
    Ok(draft)
}

fn probe(code: &mut CCode, probes: Probes) {
    if probes == Probes::AroundKernels {
        code.line("@model_probe(arena);");
    }
}

/// A value as a literal. A list is a table of constants, which this defines.
fn known(code: &mut CCode, number: usize, value: &Attr, site: &Site) -> Checked<String> {
    let items = match value {
        Attr::Scalar(scalar) => return Ok(literal(*scalar, type_of_literal(*scalar))),
        Attr::Text(text) => return Ok(string(text)),
        Attr::DType(dtype) => return Ok(type_enumerator(*dtype)),
        Attr::Extent(_) => return Err(Diagnostic::bug("a target kernel has a bounded attribute")),
        Attr::List(items) if items.is_empty() => return Ok(NULL.into()),
        Attr::List(items) => items,
    };

    let scalars: Vec<Scalar> = items.iter().filter_map(Attr::as_scalar).collect();
    let has_type = |dtype| scalars.iter().any(|&scalar| type_of_literal(scalar) == dtype);
    if scalars.len() < items.len() || has_type(DType::I64) {
        let message = format!("{value} can't be passed to a C function");
        return Err(Diagnostic::error("emit-c", message)
            .at(site.clone(), "this argument")
            .help("a list must hold floats, or integers of 32 bits; pass other items one by one"));
    }
    let dtype = if has_type(DType::F64) { DType::F32 } else { DType::I32 };
    let name = format!("list{number}");
    code.table(dtype.name(), &name, scalars.iter().map(|&scalar| literal(scalar, dtype)));
    Ok(name)
}

/// The type that holds a number exactly. The function's prototype converts it while compiling.
fn type_of_literal(number: Scalar) -> DType {
    match number {
        Scalar::Float(_) => DType::F64,
        whole if i32::try_from(whole.as_int()).is_ok() => DType::I32,
        _ => DType::I64,
    }
}
