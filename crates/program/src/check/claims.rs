//! The proof that an op's body agrees with a variant that the op declares.
//!
//! `view` and `idle` both say that the result is an operand, unchanged. A body shows that if it
//! leads back to the operand through steps that each change nothing, such as a product with 1.

use tuck_ir::{Diagnostic, Plan, Value, Variant, View};
use tuck_ops::primitive::Binary;
use tuck_ops::{Checked, FlatBody, Kernel, KernelStep, Meaning, Oracle, Primitive, Work};

use super::{Meanings, bodies};

/// Checks the variants of target kernels, and points at the declaration of one that is wrong.
pub(super) fn check_target_kernels(
    oracle: &dyn Oracle,
    plan: &Plan,
    meanings: &Meanings,
) -> Checked<()> {
    for (value, meaning) in meanings.iter_enumerated() {
        if meaning.target_kernel.is_some()
            && let Err(error) = check(plan, value, meaning)
        {
            let declaration = oracle.library().get(&meaning.op.label())?.yaml();
            return Err(match declaration {
                Some(op) => error.at(op.site.key("variants"), "declared here"),
                None => error,
            });
        }
    }
    Ok(())
}

pub(super) fn check(plan: &Plan, value: Value, meaning: &Meaning) -> Checked<()> {
    let variant = &plan[value].variant;
    let Some(declared) = meaning.declared(variant) else { return Ok(()) };
    let body = meaning.target_kernel.as_ref().and_then(|kernel| kernel.body.as_ref());
    let key = match (variant, body) {
        (Variant::View, _) => "view",
        _ if declared.is_idle => "idle",
        (_, Some(body)) => return check_write_over(plan, value, meaning, body),
        _ => return Ok(()),
    };
    let unchanged = match (&meaning.kernel, body) {
        (Some(kernel), _) => unchanged_operand(kernel),
        (None, Some(body)) => bodies::unchanged_operand(body),
        // An op without a body has nothing to check its declaration against.
        (None, None) => return Ok(()),
    };
    if unchanged == Some(variant.operand()) {
        return Ok(());
    }

    let node = &plan.graph[value];
    let op = meaning.op.label();
    let operand = &plan.graph[node.operands[variant.operand()]].name;
    let message = format!(
        "`{}` would run nothing, as `{op}` declares, but the body of `{op}` may change `{operand}`",
        node.name
    );
    let help = format!(
        "take the variant with `{key}` out of `{op}`, or give it a `when` under which the body \
         gives its input unchanged"
    );
    Err(Diagnostic::misuse("bad-op", message).at_value(&node.name, "here").help(help))
}

/// Refuses a target kernel's `over` that its body could not allow in any layout. The fault is then
/// the declaration's, and not the planner's.
fn check_write_over(plan: &Plan, value: Value, meaning: &Meaning, body: &FlatBody) -> Checked<()> {
    let position = plan[value].variant.operand();
    let operand = View::dense(&meaning.operands[position].shape);
    if bodies::reads_before_writing(body, position, &operand, &View::dense(&meaning.result.shape)) {
        return Ok(());
    }
    let node = &plan.graph[value];
    let op = meaning.op.label();
    let operand = &plan.graph[node.operands[position]].name;
    let message = format!(
        "`{}` would be written over `{operand}`, as `{op}` declares, but the body of `{op}` reads \
         other elements of `{operand}` than the one that it writes over",
        node.name
    );
    let help = format!(
        "take the variant with `over` out of `{op}`; a kernel that writes behind where it reads \
         declares `overlap` instead"
    );
    Err(Diagnostic::misuse("bad-op", message).at_value(&node.name, "here").help(help))
}

/// The operand that a kernel's result is, if the kernel changes nothing of it.
fn unchanged_operand(kernel: &Kernel) -> Option<usize> {
    let mut step = kernel.steps.last()?;
    loop {
        if let Work::Operand(position) = step.work {
            return Some(position);
        }
        let source = &kernel.steps[passed_on(kernel, step)?];
        // This is what makes a cast, or a reduction, change nothing.
        if source.ty.dtype != step.ty.dtype || source.ty.elements() != step.ty.elements() {
            return None;
        }
        step = source;
    }
}

/// The step whose elements this one passes on, provided that both have one type and size.
fn passed_on(kernel: &Kernel, step: &KernelStep) -> Option<usize> {
    let literal = |step: usize| match kernel.steps[step].work {
        Work::Literal(scalar) => Some(scalar.as_f64()),
        _ => None,
    };
    let Work::Apply(primitive) = &step.work else { return None };
    match (primitive, &step.operands[..]) {
        (Primitive::Cast(_) | Primitive::Reduce(_), &[source]) => Some(source),
        (Primitive::Where(_), &[condition, chosen, other]) => match literal(condition) {
            Some(0.0) => Some(other),
            Some(_) => Some(chosen),
            None => (chosen == other).then_some(chosen),
        },
        (Primitive::Binary(op), &[left, right]) => match (op, literal(left), literal(right)) {
            (Binary::Max | Binary::Min, ..) if left == right => Some(left),
            (Binary::Add | Binary::Sub, _, Some(0.0)) => Some(left),
            (Binary::Mul | Binary::Div | Binary::Pow, _, Some(1.0)) => Some(left),
            (Binary::Add, Some(0.0), _) | (Binary::Mul, Some(1.0), _) => Some(right),
            _ => None,
        },
        _ => None,
    }
}
