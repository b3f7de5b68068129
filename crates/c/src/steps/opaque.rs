//! Calls of the kernels that the user supplies for opaque ops, and for target kernels with no
//! C function. `support/ops.h` declares the
//! structs that are filled in here.

use tuck_ir::{Attr, DType};
use tuck_ops::Meaning;

use crate::array::Array;
use crate::code::CCode;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::names::string;
use crate::scalar::{literal, type_enumerator};

pub(super) fn call(
    meaning: &Meaning,
    operands: &[FixedPlace],
    result: &FixedPlace,
    scratch: Option<&FixedPlace>,
) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(result);
    let result = tensor(&mut draft.code, 0, &result);

    let mut tensors = Vec::new();
    for (number, operand) in (1..).zip(operands) {
        let array = draft.reads(operand);
        tensors.push(tensor(&mut draft.code, number, &array));
    }

    let scratch = scratch.map_or("NULL".into(), |place| draft.scratch(place));

    // A piece of a target kernel is a call with attributes of its own.
    let called = meaning.target_kernel.as_ref().map_or(&meaning.op, |kernel| &kernel.call);
    let code = &mut draft.code;
    let mut attributes = Vec::new();
    for (number, own) in called.attributes().iter().enumerate() {
        attributes.push(attribute(code, number, &own.name, &own.value));
    }

    let counts = format!("{}, {}", tensors.len(), attributes.len());
    code.line(format_args!("const @model_call call = {{{result}, {counts},"));
    code.line(format_args!("    {},", array_literal("tensor", &tensors)));
    code.line(format_args!("    {}, {scratch}}};", array_literal("attribute", &attributes)));

    // An op's name is an identifier in C too.
    let op = meaning.op.label();
    code.line(format_args!("if (@model_op_{op}(arena, &call)) return @MODEL_HOOK_FAILED;"));
    draft
}

fn array_literal(ty: &str, items: &[String]) -> String {
    if items.is_empty() {
        return "NULL".into();
    }
    format!("(const @model_{ty}[]){{{}}}", items.join(", "))
}

/// Defines a tensor's tables, and gives its initialiser.
fn tensor(code: &mut CCode, number: usize, array: &Array) -> String {
    let strides = array.view.axes().iter().map(|(_, stride)| stride);
    code.table("idx", &format!("shape{number}"), array.view.shape());
    code.table("idx", &format!("strides{number}"), strides);

    let ty = type_enumerator(array.dtype);
    format!("{{(void *){}, {ty}, {}, shape{number}, strides{number}}}", array.name, array.rank())
}

/// Defines the table of an attribute's numbers, and gives its initialiser.
fn attribute(code: &mut CCode, number: usize, name: &str, value: &Attr) -> String {
    let items = value.as_list().unwrap_or(std::slice::from_ref(value));
    let scalars = items.iter().filter_map(Attr::as_scalar);
    let numbers: Vec<String> = scalars.map(|scalar| literal(scalar, DType::F64)).collect();
    code.table("f64", &format!("numbers{number}"), &numbers);

    let text = match value {
        // Printing the attribute would put it in quotes.
        Attr::Text(text) => text.to_string(),
        _ => value.to_string(),
    };
    format!("{{{}, {}, {}, numbers{number}}}", string(name), string(&text), numbers.len())
}
