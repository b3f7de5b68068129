//! Applying the gradients that ops declare.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tuck_config::{Arity, Document, OpGradient};
use tuck_ir::{Attr, DType, Diagnostic, Name, OpKind, Site, Type, Value, broadcast};

use crate::infer::{bind_inputs, body_of, with_parameters};
use crate::language::Datum;
use crate::primitive::PRIMITIVES;
use crate::{Builder, Checked, Declaration, Meaning, half};

/// The name of an operand's place among those that one input stands for.
const INDEX: &str = "index";
/// Where the result contains such an operand: the names of the operand, and of the index at which
/// it starts.
const PART: &str = "part";
const CORNER: &str = "corner";

static OF_PRIMITIVES: LazyLock<FxHashMap<Name, OpGradient>> = LazyLock::new(|| {
    let file = Document::parse(&"primitives".into(), include_str!("primitive/gradients.yaml"));
    let file = file.expect("the primitives' gradients are YAML");
    let declared = PRIMITIVES.iter().filter_map(|primitive| {
        let gradient =
            OpGradient::read(&file, &primitive.header).expect("a built-in gradient parses");
        Some((primitive.header.name.clone(), gradient?))
    });
    declared.collect()
});

impl Declaration {
    /// The gradient that the op declares, if it does.
    pub fn gradient(&self) -> Option<&OpGradient> {
        match self {
            Self::Primitive(primitive) => OF_PRIMITIVES.get(&primitive.header.name),
            Self::Yaml(declaration) => {
                Some(&declaration.gradient).filter(|gradient| !gradient.inputs.is_empty())
            }
        }
    }
}

/// What an op declares of one operand's gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gradient {
    /// It is this value, which has the operand's type.
    Value(Value),
    /// It is zero.
    Zero,
    /// Nothing.
    Undeclared,
}

/// One use of an op, with the gradient of its result. The values are those of one builder.
#[derive(Clone, Copy, Debug)]
pub struct Backward<'a> {
    /// What the op means on these operands.
    pub meaning: &'a Meaning,
    /// What it reads.
    pub operands: &'a [Value],
    /// Its result.
    pub result: Value,
    /// The gradient of its result.
    pub gradient: Value,
}

impl Backward<'_> {
    /// Adds the gradient that the op declares for the operand at `position`.
    pub fn declared(&self, builder: &mut Builder<'_>, position: usize) -> Checked<Gradient> {
        let Meaning { operands, result, .. } = self.meaning;
        let is_wide_product = self.meaning.accumulates() && result.dtype == DType::F32;
        let is_composite = self.meaning.body().is_some() && self.meaning.is_repeatable();
        if half::has_half(operands) && (is_wide_product || is_composite) {
            return self.in_f32(builder, position);
        }
        self.as_written(builder, position)
    }

    /// The gradient of an op that computes its f16 operands in f32, computed likewise.
    fn in_f32(&self, builder: &mut Builder<'_>, position: usize) -> Checked<Gradient> {
        let oracle = builder.oracle();
        let count = self.operands.len();
        let reads = [self.operands, &[self.result, self.gradient]].concat();
        let (mut wide, values) = with_parameters(oracle, &half::widened(&builder.types(&reads)));
        let backward = Backward {
            meaning: self.meaning,
            operands: &values[..count],
            result: values[count],
            gradient: values[count + 1],
        };
        let Ok(Gradient::Value(gradient)) = backward.as_written(&mut wide, position) else {
            return self.as_written(builder, position);
        };
        let wide = body_of(wide, gradient);
        if !half::may_widen(oracle, &wide)? {
            return self.as_written(builder, position);
        }
        let dtype = self.meaning.operands[position].dtype;
        half::add_widened(builder, &wide, &reads, dtype).map(Gradient::Value)
    }

    fn as_written(&self, builder: &mut Builder<'_>, position: usize) -> Checked<Gradient> {
        let ty = builder[self.operands[position]].ty.clone();
        if ty.elements() == 0 || builder[self.result].ty.elements() == 0 {
            return Ok(Gradient::Zero);
        }
        let OpKind::Named { name, attributes } = self.meaning.op.kind() else {
            return Ok(Gradient::Undeclared);
        };
        let declaration = builder.oracle().library().get(name)?;
        let header = declaration.header();
        let input = position.min(header.inputs.len() - 1);
        let Some(code) = declaration.gradient().and_then(|gradient| gradient.of(input)) else {
            return Ok(Gradient::Undeclared);
        };
        let mut scope = bind_inputs(header, self.operands);
        attributes.iter().for_each(|attribute| {
            scope.bind(&attribute.name, Datum::Attr(attribute.value.clone()))
        });
        scope.bind(&OpGradient::RESULT.into(), Datum::Tensor(self.result));
        scope.bind(&OpGradient::OF_RESULT.into(), Datum::Tensor(self.gradient));
        scope.bind(&OpGradient::UNDECLARED.into(), Datum::Absent);
        if header.inputs[input].arity == Arity::Many {
            scope.bind(&INDEX.into(), Datum::Attr((position - input).into()));
            if let Some(region) = self.meaning.held(position) {
                scope.bind(
                    &CORNER.into(),
                    Datum::Attr(region.0.iter().map(|range| range.start).collect()),
                );
                scope.bind(&PART.into(), Datum::Tensor(self.operands[position]));
            }
        }
        let gradient = scope.datum(builder, code).and_then(|datum| match datum {
            Datum::Tensor(value) => conformed(builder, value, &ty, &code.site).map(Gradient::Value),
            Datum::Attr(Attr::Scalar(number)) if number.as_f64() == 0.0 => Ok(Gradient::Zero),
            Datum::Absent => Ok(Gradient::Undeclared),
            _ => Err(misfit("it is not a tensor".into(), &code.site)
                .help("compute it from `grad`, or write 0")),
        });
        gradient.map_err(|error| {
            let message = format!(
                "in the gradient of `{name}` for `{}`: {}",
                header.inputs[input].name, error.message
            );
            Diagnostic { message, ..error }
        })
    }
}

fn misfit(why: String, site: &Site) -> Diagnostic {
    Diagnostic::error("bad-gradient", why).at(site.clone(), "declared here")
}

/// A gradient in its operand's shape: summed where the operand was broadcast, and repeated where it
/// is itself.
fn conformed(
    builder: &mut Builder<'_>,
    mut gradient: Value,
    wanted: &Type,
    site: &Site,
) -> Checked<Value> {
    let given = builder[gradient].ty.clone();
    if given.dtype != wanted.dtype || broadcast(&given.shape, &wanted.shape).is_none() {
        return Err(misfit(format!("it is {given}, but the operand is {wanted}"), site).help(
            "give it the operand's element type, and a shape that broadcasts with the operand's",
        ));
    }
    let added = given.rank().saturating_sub(wanted.rank());
    let is_broadcast =
        |axis: usize| axis < added || wanted.shape[axis + wanted.rank() - given.rank()] == 1;
    let axes: Vec<_> =
        (0..given.rank()).filter(|&axis| given.shape[axis] != 1 && is_broadcast(axis)).collect();
    if !axes.is_empty() {
        gradient =
            builder.call("reduce", &[gradient], [("by", "sum".into()), ("axes", axes.into())])?;
    }
    if added > 0 {
        let shape = builder[gradient].ty.shape[added..].to_vec();
        gradient = builder.call("reshape", &[gradient], [("shape", shape.into())])?;
    }
    if builder[gradient].ty != *wanted {
        gradient =
            builder.call("expand", &[gradient], [("shape", wanted.shape.to_vec().into())])?;
    }
    Ok(gradient)
}
