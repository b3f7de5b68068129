//! Calls of the kernels that the user supplies for opaque ops.

use tuck_ir::{Attr, DType, listed};
use tuck_ops::Meaning;

use crate::array::Array;
use crate::code::Code;
use crate::function::Draft;
use crate::header::type_code;
use crate::memory::Place;
use crate::names::string;
use crate::scalar::literal;

/// The op's name, which is an identifier in C too, and the function that calls its hook.
pub(super) fn call(meaning: &Meaning, operands: &[Place], result: &Place) -> (String, Draft) {
    let (mut draft, op) = (Draft::default(), meaning.op.label());
    let mut arrays = vec![draft.writes(result)];
    arrays.extend(operands.iter().map(|operand| draft.reads(operand)));
    let code = &mut draft.code;
    let tensors: Vec<_> =
        arrays.iter().enumerate().map(|(number, array)| tensor(code, number, array)).collect();
    let attributes = meaning.op.attributes().iter().enumerate();
    let attributes: Vec<_> =
        attributes.map(|(number, own)| attribute(code, number, &own.name, &own.value)).collect();
    let list = |ty: &str, items: &[String]| match items {
        [] => "NULL".into(),
        _ => format!("(const @model_{ty}[]){{{}}}", items.join(", ")),
    };
    code.line(format_args!(
        "const @model_call call = {{{}, {}, {},",
        tensors[0],
        operands.len(),
        attributes.len()
    ));
    code.line(format_args!("    {},", list("tensor", &tensors[1..])));
    code.line(format_args!("    {}}};", list("attribute", &attributes)));
    code.line(format_args!("if (@model_op_{op}(arena, &call)) return @MODEL_HOOK_FAILED;"));
    (op, draft)
}

fn tensor(code: &mut Code, number: usize, Array { name, dtype, view, .. }: &Array) -> String {
    code.table("idx", &format!("shape{number}"), view.shape());
    code.table("idx", &format!("strides{number}"), view.axes().iter().map(|axis| axis.1));
    let fields = [format!("(void *){name}"), type_code(*dtype), view.axes().len().to_string()];
    format!("{{{}, shape{number}, strides{number}}}", listed(fields))
}

fn attribute(code: &mut Code, number: usize, name: &str, value: &Attr) -> String {
    let numbers =
        value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Attr::as_scalar);
    code.table(
        "f64",
        &format!("numbers{number}"),
        numbers.clone().map(|number| literal(number, DType::F64)),
    );
    let text = if let Attr::Text(text) = value { text.to_string() } else { value.to_string() };
    format!("{{{}, {}, {}, numbers{number}}}", string(name), string(&text), numbers.count())
}
