//! The call of a target kernel's C function, with its arguments worked out.
//!
//! Arguments may read strides, which are settled only in the lowered program. So they are no part
//! of the op's meaning, and are evaluated when the C is written.

use tuck_config::{CDeclaration, KernelDeclaration};
use tuck_ir::{Attr, DType, Diagnostic, Name, Site, Sweep, SweepDirection, Type, View};

use crate::body::with_parameters;
use crate::language::{Datum, Scope};
use crate::{Checked, Meaning, Oracle};

/// One argument of a kernel's C function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CArgument {
    /// The address of the operand at this position.
    Operand(usize),
    /// The address of the result.
    Result,
    /// The address of the scratch.
    Scratch,
    /// An optional input that was left out.
    Absent,
    /// A size that the step's function takes as a parameter.
    Variable(usize),
    /// A value that is known while compiling.
    Known {
        /// The value.
        value: Attr,
        /// The expression that gave it.
        site: Site,
    },
}

/// What one step calls.
#[derive(Clone, Debug)]
pub struct KernelCCall<'a> {
    /// The function and its file.
    pub declared: &'a CDeclaration,
    /// The arguments, in order.
    pub arguments: Vec<CArgument>,
}

impl Meaning {
    /// The call of the op's C function on tensors with these views, if it has such a function.
    /// `sweep` is the order that the step must keep, if its result overlaps an operand.
    pub fn c_call<'a>(
        &self,
        oracle: &'a dyn Oracle,
        operands: &[&View],
        result: &View,
        sweep: Option<Sweep>,
    ) -> Checked<Option<KernelCCall<'a>>> {
        let Some(kernel) = &self.target_kernel else { return Ok(None) };
        let op = oracle.library().get(&kernel.call.label())?;
        let Some(declaration) = op.yaml().and_then(|op| op.kernel.as_ref()) else {
            return Ok(None);
        };
        let Some(declared) = &declaration.c else { return Ok(None) };

        let (mut builder, inputs) = with_parameters(oracle, &self.operands);
        let mut scope = Scope::of_inputs(op.header(), &inputs);
        for attribute in kernel.call.attributes() {
            scope.bind(&attribute.name, Datum::Attr(attribute.value.clone()));
        }
        if declaration.has_both_orders() {
            let is_backward = sweep.is_some_and(|it| it.direction == SweepDirection::Backward);
            scope.bind(&KernelDeclaration::IS_BACKWARD.into(), Datum::Attr(is_backward.into()));
        }
        let mut bind_tensor = |name: Name, ty: Type| {
            let value = builder.input(&name, ty);
            scope.bind(&name, Datum::Tensor(value));
            value
        };
        let out = bind_tensor(KernelDeclaration::RESULT.into(), self.result.clone());
        let bytes = Type::new(DType::U8, [kernel.scratch_bytes]);
        let scratch = bind_tensor(KernelDeclaration::SCRATCH.into(), bytes);
        for (&tensor, view) in inputs.iter().zip(operands).chain([(&out, &result)]) {
            scope.set_strides(tensor, view);
        }

        let mut arguments = Vec::new();
        for code in &declared.arguments {
            arguments.push(match scope.evaluate(&mut builder, code)? {
                Datum::Attr(value) => CArgument::Known { value, site: code.site.clone() },
                Datum::Absent => CArgument::Absent,
                Datum::Tensor(tensor) if tensor == out => CArgument::Result,
                Datum::Tensor(tensor) if tensor == scratch => CArgument::Scratch,
                Datum::Tensor(tensor) if inputs.contains(&tensor) => {
                    CArgument::Operand(tensor.index())
                }
                _ => return Err(computes_tensor(&code.site)),
            });
        }
        for code in &declared.variables {
            arguments.push(CArgument::Variable(scope.size(&mut builder, code)?));
        }
        Ok(Some(KernelCCall { declared, arguments }))
    }
}

fn computes_tensor(site: &Site) -> Diagnostic {
    Diagnostic::misuse("bad-kernel", "an argument of a C function can't compute a tensor")
        .at(site.clone(), "this would be a new one")
        .help("give the op one more input, and compute the tensor in the rule that selects it")
}
