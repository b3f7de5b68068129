//! Applying an op to tensors of symbols.
//!
//! Only elementwise ops and reductions need rules. An op that just moves elements is run by the
//! reference evaluator, on the positions of the symbols in place of their values.

use std::rc::Rc;

use tuck_ir::{DType, Graph, Op, Scalar, Tensor, Type, ValueMap};
use tuck_ops::primitive::{Binary, Combine, Reduction};
use tuck_ops::{Definition, Meaning, Oracle, Primitive};

use super::symbol::Symbol;

/// A tensor of more elements than this is data, and no shape or list of pads.
const MAX_ELEMENTS: usize = 64;

/// The position of the indices among the operands of every gather and scatter.
const INDICES: usize = 1;

/// Whether the elements of a value of this type are worth following.
pub(super) fn is_small(ty: &Type) -> bool {
    !ty.is_bounded() && ty.elements() <= MAX_ELEMENTS
}

/// A tensor of a static shape, whose elements may depend on the sizes of a run.
#[derive(Clone)]
pub(super) struct SymbolicTensor {
    pub ty: Type,
    /// In row-major order.
    pub elements: Rc<[Symbol]>,
}

impl SymbolicTensor {
    /// The tensor, if every element is a plain number.
    pub(super) fn constant(&self) -> Option<Tensor> {
        let numbers: Vec<Scalar> =
            self.elements.iter().map(Symbol::number).collect::<Option<_>>()?;
        Some(Tensor::from_fn(self.ty.clone(), |position| numbers[position]))
    }
}

impl From<&Tensor> for SymbolicTensor {
    fn from(tensor: &Tensor) -> Self {
        Self { ty: tensor.ty().clone(), elements: tensor.iter().map(Symbol::Number).collect() }
    }
}

/// The elements of an op's result, unless the op is of a kind that is not followed. It recurses
/// only as deep as ops are defined.
pub(super) fn propagate(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    operands: &[SymbolicTensor],
) -> Option<Vec<Symbol>> {
    if meaning.is_pinned || meaning.op.is_bounded() || !is_small(&meaning.result) {
        return None;
    }
    let primitive = match &meaning.definition {
        Definition::Source => {
            return Some(meaning.op.constant()?.iter().map(Symbol::Number).collect());
        }
        Definition::Body(body) => return through_body(oracle, body, operands),
        Definition::Primitive(primitive) => primitive,
        Definition::Opaque | Definition::Call => return None,
    };
    let op = &meaning.op;
    match primitive {
        Primitive::Unary(_) | Primitive::Binary(_) | Primitive::Cast(_) | Primitive::Where(_) => {
            elementwise(oracle, meaning, primitive, operands)
        }
        Primitive::Reduce(reduce) if meaning.result.elements() == 1 => {
            Some(vec![reduced(reduce.by, &operands[0])?])
        }
        Primitive::Identity(_) | Primitive::Reshape(_) => Some(operands[0].elements.to_vec()),
        Primitive::Transpose(_)
        | Primitive::Slice(_)
        | Primitive::Expand(_)
        | Primitive::Concat(_) => moved(oracle, op, operands, None),
        Primitive::Gather(_) | Primitive::GatherElements(_) | Primitive::GatherNd(_) => {
            moved(oracle, op, operands, Some(INDICES))
        }
        Primitive::ScatterElements(scatter) if scatter.reduction == Combine::Replace => {
            moved(oracle, op, operands, Some(INDICES))
        }
        Primitive::ScatterNd(scatter) if scatter.reduction == Combine::Replace => {
            moved(oracle, op, operands, Some(INDICES))
        }
        _ => None,
    }
}

fn through_body(
    oracle: &dyn Oracle,
    body: &Graph,
    operands: &[SymbolicTensor],
) -> Option<Vec<Symbol>> {
    let mut tensors: ValueMap<SymbolicTensor> = operands.iter().cloned().collect();
    for (value, node) in body.iter().skip(operands.len()) {
        let read: Vec<_> = node.operands.iter().map(|&it| tensors[it].clone()).collect();
        let elements = propagate(oracle, &*oracle.meaning(body, value).ok()?, &read)?;
        tensors.push(SymbolicTensor { ty: node.ty.clone(), elements: elements.into() });
    }
    Some(tensors[body.outputs[0].value].elements.to_vec())
}

/// The result of an op that only moves elements. The operand at `indices` says where to, and must
/// be plain numbers.
fn moved(
    oracle: &dyn Oracle,
    op: &Op,
    operands: &[SymbolicTensor],
    indices: Option<usize>,
) -> Option<Vec<Symbol>> {
    let mut symbols: Vec<&Symbol> = Vec::new();
    let mut stand_ins = Vec::new();
    for (index, operand) in operands.iter().enumerate() {
        if Some(index) == indices {
            stand_ins.push(operand.constant()?);
            continue;
        }
        let first = symbols.len();
        let position = |offset: usize| Scalar::Int((first + offset) as i128);
        stand_ins.push(Tensor::from_fn(operand.ty.with_dtype(DType::I64), position));
        symbols.extend(operand.elements.iter());
    }
    let positions = tuck_eval::apply(oracle, op, &stand_ins).ok()?;
    Some(positions.iter().map(|position| symbols[position.as_int() as usize].clone()).collect())
}

fn elementwise(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    primitive: &Primitive,
    operands: &[SymbolicTensor],
) -> Option<Vec<Symbol>> {
    let expand = Op::named("expand", [("shape", meaning.result.shape.to_vec().into())]);
    let mut broadcast = Vec::new();
    for operand in operands {
        broadcast.push(moved(oracle, &expand, std::slice::from_ref(operand), None)?);
    }
    let dtype = meaning.result.dtype;
    let element = |position: usize| {
        let symbols: Vec<&Symbol> = broadcast.iter().map(|operand| &operand[position]).collect();
        if let Some(number) = on_numbers(oracle, meaning, &symbols) {
            return Symbol::Number(number);
        }
        let result = match (primitive, &symbols[..]) {
            (Primitive::Unary(op), [x]) => x.unary(*op, dtype),
            (Primitive::Binary(op), [a, b]) => a.binary(*op, b, dtype),
            (Primitive::Cast(_), [x]) => x.cast(dtype),
            (Primitive::Where(_), [condition, a, b]) => condition.choose(a, b),
            _ => None,
        };
        result.unwrap_or(Symbol::Unknown)
    };
    Some((0..meaning.result.elements()).map(element).collect())
}

/// One element of an elementwise op, if those of its operands are all plain numbers.
fn on_numbers(oracle: &dyn Oracle, meaning: &Meaning, symbols: &[&Symbol]) -> Option<Scalar> {
    let mut scalars = Vec::new();
    for (symbol, ty) in symbols.iter().zip(&meaning.operands) {
        scalars.push(Tensor::scalar(ty.dtype, symbol.number()?));
    }
    tuck_eval::apply(oracle, &meaning.op, &scalars).ok()?.only()
}

/// All the elements of a tensor, combined into one.
fn reduced(by: Reduction, tensor: &SymbolicTensor) -> Option<Symbol> {
    let is_bool = tensor.ty.dtype == DType::Bool;
    let op = match by {
        Reduction::Max if is_bool => Binary::Or,
        Reduction::Min if is_bool => Binary::And,
        Reduction::Max => Binary::Max,
        Reduction::Min => Binary::Min,
        Reduction::Sum => Binary::Add,
        Reduction::Product => Binary::Mul,
        Reduction::Mean => return None,
    };
    let (first, others) = tensor.elements.split_first()?;
    let combined = |total: Symbol, next: &Symbol| {
        total.binary(op, next, tensor.ty.dtype).unwrap_or(Symbol::Unknown)
    };
    Some(others.iter().fold(first.clone(), combined))
}
