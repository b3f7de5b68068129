//! Arithmetic on shapes that depend on the sizes of a run.
//!
//! An exporter reads a shape as a tensor, computes with it, and hands the result to an operator
//! such as `Reshape`. Those ops enter the graph like any others, so they are right if a run needs
//! them as data. Beside them, each element of such a tensor is followed as a [`Symbol`]:
//!
//! - If an operator wants the elements as an attribute, it gets them as [`Extent`]s.
//! - If they turn out to be the same at every size, the tensor is an ordinary constant. So a
//!   comparison that the bounds decide can choose a branch.
//! - If an element can't be followed, nothing is refused until an attribute needs that tensor.

mod propagate;
mod symbol;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tuck_ir::{DType, Extent, Scalar, Tensor, Type, Value};
use tuck_ops::{Builder, Checked};

use self::propagate::{SymbolicTensor, is_small, propagate};
use self::symbol::Symbol;
use crate::dependence::not_known;
use crate::statics::StaticValues;

/// The elements of the small tensors that are computed from bounded shapes.
#[derive(Default)]
pub(crate) struct Symbols {
    elements: FxHashMap<Value, Rc<[Symbol]>>,
    /// How many of the graph's nodes have been looked at.
    nodes_seen: usize,
}

impl StaticValues<'_> {
    /// Adds the i64 vector whose elements are these extents of axes.
    pub fn add_shape(&mut self, builder: &mut Builder, extents: &[Extent]) -> Checked<Value> {
        let mut parts = Vec::new();
        // Static neighbours share one constant.
        for run in extents.chunk_by(|a, b| !a.is_bounded() && !b.is_bounded()) {
            parts.push(if run[0].is_bounded() {
                let number = builder.number(&run[0], DType::I64)?;
                builder.call("reshape", &[number], [("shape", vec![1].into())])?
            } else {
                builder.add(&constant_shape(run).into(), &[])?
            });
        }
        let shape = match parts[..] {
            [] => builder.add(&constant_shape(&[]).into(), &[])?,
            [only] => only,
            _ => builder.call("concat", &parts, [("axis", 0.into())])?,
        };
        if extents.iter().any(Extent::is_bounded) {
            let symbols = extents.iter().map(|it| Symbol::whole(it.clone(), DType::I64));
            self.symbols.elements.insert(shape, symbols.collect());
        }
        Ok(shape)
    }

    /// The elements of a value that is computed from bounded shapes, if they are nevertheless the
    /// same at every size.
    pub fn same_at_every_size(&mut self, builder: &Builder, value: Value) -> Option<Tensor> {
        let elements = self.symbols_of(builder, value)?;
        SymbolicTensor { ty: builder[value].ty.clone(), elements }.constant()
    }

    /// The elements of a value that depends on the sizes of a run, or nothing if it doesn't.
    /// `purpose` is what the operator calls it, such as `shape`.
    pub fn bounded_elements(
        &mut self,
        builder: &Builder,
        value: Value,
        purpose: &str,
    ) -> Checked<Option<Vec<Extent>>> {
        let dependence = self.dependence(builder.graph(), value);
        if !dependence.on_size {
            return Ok(None);
        }
        let symbols = self.symbols_of(builder, value);
        match symbols.and_then(|symbols| symbols.iter().map(Symbol::extent).collect()) {
            Some(extents) => Ok(Some(extents)),
            None => Err(not_known(builder.graph(), value, dependence, purpose)),
        }
    }

    fn symbols_of(&mut self, builder: &Builder, wanted: Value) -> Option<Rc<[Symbol]>> {
        // A model with no bounded shape pays nothing.
        if self.symbols.elements.is_empty() {
            return None;
        }
        while self.symbols.nodes_seen <= wanted.index() {
            let value = Value::at(self.symbols.nodes_seen);
            self.symbols.nodes_seen += 1;
            if let Some(elements) = self.follow(builder, value) {
                self.symbols.elements.insert(value, elements.into());
            }
        }
        self.symbols.elements.get(&wanted).cloned()
    }

    /// The elements of a node that reads symbols, if its other operands are plain numbers.
    fn follow(&mut self, builder: &Builder, value: Value) -> Option<Vec<Symbol>> {
        let node = &builder[value];
        let reads_symbols = node.operands.iter().any(|it| self.symbols.elements.contains_key(it));
        if !reads_symbols || !is_small(&node.ty) {
            return None;
        }
        let operands: Option<Vec<SymbolicTensor>> =
            node.operands.iter().map(|&operand| self.operand(builder, operand)).collect();
        let meaning = builder.oracle().meaning(builder.graph(), value).ok()?;
        propagate(builder.oracle(), &meaning, &operands?)
    }

    fn operand(&mut self, builder: &Builder, value: Value) -> Option<SymbolicTensor> {
        let ty = &builder[value].ty;
        if let Some(elements) = self.symbols.elements.get(&value) {
            return Some(SymbolicTensor { ty: ty.clone(), elements: elements.clone() });
        }
        // Evaluating would tie the plan to an input's elements, or make a constant of a weight.
        let dependence = self.dependence(builder.graph(), value);
        if dependence.on_input || dependence.on_weight || dependence.on_size || !is_small(ty) {
            return None;
        }
        self.evaluate(builder, value, "shape").ok().as_ref().map(SymbolicTensor::from)
    }
}

fn constant_shape(extents: &[Extent]) -> Tensor {
    let ty = Type::new(DType::I64, [extents.len()]);
    Tensor::from_fn(ty, |axis| Scalar::Int(extents[axis].at_bound().into()))
}
