//! Applying the gradients that ops declare.
//!
//! An op declares one expression for each input, over its inputs, its attributes, its result and
//! the result's gradient. A primitive's are in `primitive/gradients.yaml`. An expression may ignore
//! broadcasting, since its value is summed or expanded to the operand's shape afterwards.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tuck_config::{Arity, Code, Document, OpGradient, OpHeader};
use tuck_ir::syntax::Block;
use tuck_ir::{Attr, DType, Diagnostic, Name, OpKind, Region, Site, Type, Value, broadcast};

use crate::body::{body_of, with_parameters};
use crate::language::{Datum, Scope};
use crate::primitive::{PRIMITIVES, Slice, UpdateSlice, index_from_start};
use crate::{Builder, Checked, Declaration, Meaning, Primitive, half};

// The gradient of a variadic input is evaluated for each of its operands, and can read these names.
/// The operand's position among those of the input.
const INDEX: &str = "index";
/// The operand itself, if the result contains it.
const PART: &str = "part";
/// The index of the result at which that operand starts.
const CORNER: &str = "corner";

static PRIMITIVE_GRADIENTS: LazyLock<FxHashMap<Name, OpGradient>> = LazyLock::new(|| {
    let file = Document::parse(&"primitives".into(), include_str!("primitive/gradients.yaml"));
    let file = file.expect("the primitives' gradients are YAML");
    let mut gradients = FxHashMap::default();
    for primitive in PRIMITIVES.iter() {
        let read = OpGradient::read(&file, &primitive.header).expect("a built-in gradient parses");
        if let Some(gradient) = read {
            gradients.insert(primitive.header.name.clone(), gradient);
        }
    }
    gradients
});

impl Declaration {
    /// The gradient that the op declares, if it does.
    pub fn gradient(&self) -> Option<&OpGradient> {
        match self {
            Self::Primitive(primitive) => PRIMITIVE_GRADIENTS.get(&primitive.header.name),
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
    /// The op declares none, so it must be derived from the op's body, if there is one.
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

    /// If the op takes a slice of its first operand, adds its gradient to just that slice of `sum`,
    /// which is the operand's gradient so far. So many slices cost no more than their own elements,
    /// and can all go into one buffer.
    pub fn added_to_slice(&self, builder: &mut Builder<'_>, sum: Value) -> Checked<Option<Value>> {
        let Some(slice) = self.slice_taken(builder) else { return Ok(None) };
        let before = builder.add(&Primitive::Slice(slice.clone()).op(), &[sum])?;
        let mut term = self.gradient;
        if builder[term].ty != builder[before].ty {
            let shape = builder[before].ty.shape.to_vec();
            term = builder.call("reshape", &[term], [("shape", shape.into())])?;
        }
        let after = builder.call("add", &[before, term], [])?;
        builder.add(&Primitive::UpdateSlice(UpdateSlice::of(slice)).op(), &[sum, after]).map(Some)
    }

    /// The slice that the op takes. An unrolled loop takes each step's by a gather of one index.
    fn slice_taken(&self, builder: &Builder<'_>) -> Option<Slice> {
        match self.meaning.primitive().filter(|_| self.meaning.result.elements() > 0)? {
            Primitive::Slice(slice) => Some(slice.clone()),
            Primitive::Gather(gather) => {
                let index = builder[self.operands[1]].op.constant()?.only()?.as_int();
                let extent = self.meaning.operands[0].shape[gather.axis];
                let start = index_from_start(index, extent).ok()? as i64;
                let axes = vec![gather.axis];
                Some(Slice { starts: vec![start], ends: vec![start + 1], axes, steps: vec![1] })
            }
            _ => None,
        }
    }

    /// The gradient of an op that computes in f32 on f16 operands. It is computed in f32 too,
    /// unless its expression insists on f16.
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

    /// The declared expression, on the operands as they are.
    fn as_written(&self, builder: &mut Builder<'_>, position: usize) -> Checked<Gradient> {
        let ty = builder[self.operands[position]].ty.clone();
        if ty.elements() == 0 || builder[self.result].ty.elements() == 0 {
            return Ok(Gradient::Zero);
        }
        let OpKind::Named { name, .. } = self.meaning.op.kind() else {
            return Ok(Gradient::Undeclared);
        };
        let declaration = builder.oracle().library().get(name)?;
        let header = declaration.header();
        // A variadic input is the last, and takes all the remaining operands.
        let input = position.min(header.inputs.len() - 1);
        let Some(code) = declaration.gradient().and_then(|gradient| gradient.of(input)) else {
            return Ok(Gradient::Undeclared);
        };

        let mut scope = self.scope(header, input, position);
        evaluate(builder, &mut scope, code, &ty).map_err(|error| {
            let input = &header.inputs[input].name;
            let message = format!("in the gradient of `{name}` for `{input}`: {}", error.message);
            Diagnostic { message, ..error }
        })
    }

    /// The names that the gradient of an `input` can read, for its operand at `position`.
    fn scope(&self, header: &OpHeader, input: usize, position: usize) -> Scope {
        let mut scope = Scope::of_inputs(header, self.operands);
        for attribute in self.meaning.op.attributes() {
            scope.bind(&attribute.name, Datum::Attr(attribute.value.clone()));
        }
        scope.bind(&OpGradient::RESULT.into(), Datum::Tensor(self.result));
        scope.bind(&OpGradient::OF_RESULT.into(), Datum::Tensor(self.gradient));
        scope.bind(&OpGradient::UNDECLARED.into(), Datum::Absent);

        if header.inputs[input].arity == Arity::Many {
            scope.bind(&INDEX.into(), Datum::Attr((position - input).into()));
            if let Some(Region(ranges)) = self.meaning.held(position) {
                let corner = ranges.iter().map(|range| range.start).collect();
                scope.bind(&CORNER.into(), Datum::Attr(corner));
                scope.bind(&PART.into(), Datum::Tensor(self.operands[position]));
            }
        }
        scope
    }
}

/// Evaluates the gradient of an operand of type `ty`.
fn evaluate(
    builder: &mut Builder<'_>,
    scope: &mut Scope,
    code: &Code<Block>,
    ty: &Type,
) -> Checked<Gradient> {
    match scope.datum(builder, code)? {
        Datum::Tensor(value) => unbroadcast(builder, value, ty, &code.site).map(Gradient::Value),
        Datum::Attr(Attr::Scalar(number)) if number.as_f64() == 0.0 => Ok(Gradient::Zero),
        Datum::Absent => Ok(Gradient::Undeclared),
        _ => {
            let help = "compute it from `grad`, or write 0";
            Err(misfit("it is not a tensor".into(), &code.site).help(help))
        }
    }
}

fn misfit(why: String, site: &Site) -> Diagnostic {
    Diagnostic::error("bad-gradient", why).at(site.clone(), "declared here")
}

/// A gradient in its operand's shape. It is summed over the axes on which the operand was
/// broadcast, and expanded over those on which it is broadcast itself.
fn unbroadcast(
    builder: &mut Builder<'_>,
    mut gradient: Value,
    wanted: &Type,
    site: &Site,
) -> Checked<Value> {
    let given = builder[gradient].ty.clone();
    if given.dtype != wanted.dtype || broadcast(&given.shape, &wanted.shape).is_none() {
        let why = format!("it is {given}, but the operand is {wanted}");
        let help = "give it the operand's element type, and a shape that broadcasts with the \
                    operand's";
        return Err(misfit(why, site).help(help));
    }

    // Shapes line up at their last axes, so the axes that the operand lacks come first.
    let extra_axes = given.rank().saturating_sub(wanted.rank());
    let was_broadcast =
        |axis: usize| axis < extra_axes || wanted.shape[axis + wanted.rank() - given.rank()] == 1;
    let axes: Vec<_> =
        (0..given.rank()).filter(|&axis| given.shape[axis] != 1 && was_broadcast(axis)).collect();
    if !axes.is_empty() {
        let attributes = [("by", "sum".into()), ("axes", axes.into())];
        gradient = builder.call("reduce", &[gradient], attributes)?;
    }
    if extra_axes > 0 {
        let shape = builder[gradient].ty.shape[extra_axes..].to_vec();
        gradient = builder.call("reshape", &[gradient], [("shape", shape.into())])?;
    }
    if builder[gradient].ty != *wanted {
        let shape = wanted.shape.to_vec();
        gradient = builder.call("expand", &[gradient], [("shape", shape.into())])?;
    }
    Ok(gradient)
}
