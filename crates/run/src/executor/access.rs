//! What a caller does between runs: choosing sizes, filling inputs, and reading outputs and state.
//!
//! The caller always sees dense, row-major bytes. It fills a bounded input from the start of its
//! buffer, and the run first moves the rows apart, to the strides of the bound.

use std::borrow::Cow;

use tuck_ir::{DType, Dimension, Name, Sizes, Tensor, Type};
use tuck_ops::Checked;

use super::Executor;
use crate::boxes::BoxRows;
use crate::poison::POISON;

impl Executor {
    /// The program's bounded dimensions.
    pub fn dimensions(&self) -> &[Dimension] {
        self.sizing.dimensions()
    }

    /// The sizes of the next run. They are those of the last, except where the state has grown. At
    /// first, each dimension that no state settles is at its bound.
    pub fn sizes(&self) -> &Sizes {
        &self.sizing.next
    }

    /// The sizes that follow from the state and from the shapes of a run's inputs. `shape_of` is
    /// asked for the shape of each bounded input.
    pub fn sizes_for(
        &self,
        shape_of: &mut dyn FnMut(&Name) -> Checked<Vec<usize>>,
    ) -> Checked<Sizes> {
        self.sizing.sizes_for(shape_of)
    }

    /// The `wanted` sizes, except for the dimensions that the state settles.
    pub fn sizes_near(&self, wanted: &Sizes) -> Sizes {
        self.sizing.with_state(wanted)
    }

    /// Chooses the sizes of the next run, whose inputs must be filled afterwards. It refuses sizes
    /// that are out of range, disagree with the state, or would overfill it.
    pub fn set_sizes(&mut self, sizes: Sizes) -> Checked<()> {
        self.sizing.check(&sizes)?;
        self.sizing.next = sizes;
        Ok(())
    }

    /// The row-major bytes of an input, at the [sizes](Self::sizes) of the next run. A run may reuse
    /// them, so fill them before each.
    pub fn input_mut(&mut self, name: &str) -> Option<&mut [u8]> {
        let bytes = self.ports.input(name)?;
        let bounded = self.sizing.input_boxes().find(|(input, _)| ***input == *name);
        let length = bounded.map_or(bytes.length, |(_, rows)| rows.dense_bytes());
        // SAFETY: the bytes lie in memory that `self` owns, and lends to nothing else meanwhile.
        let buffer = unsafe { std::slice::from_raw_parts_mut(bytes.start, bytes.length) };
        buffer.get_mut(..length)
    }

    /// Moves each bounded input from the start of its buffer into its box.
    pub(super) fn spread_inputs(&mut self) {
        // What lies outside a box is as dead as any other memory.
        let filler = self.poison.is_some().then_some(POISON);
        for (name, rows) in self.sizing.input_boxes() {
            let Some(bytes) = self.ports.input(name) else { continue };
            // SAFETY: as in `input_mut`.
            rows.spread(
                unsafe { std::slice::from_raw_parts_mut(bytes.start, bytes.length) },
                filler,
            );
        }
    }

    /// The element type in which the program takes an input. A target may narrow the model's.
    pub fn input_dtype(&self, name: &str) -> Option<DType> {
        self.ports.input_dtype(name)
    }

    /// The element type in which the program gives an output.
    pub fn output_dtype(&self, name: &str) -> Option<DType> {
        self.ports.output_dtype(name)
    }

    /// The static type of all of an output, whose type in the model is `declared`, as it lies now.
    pub fn output_type(&self, name: &str, declared: &Type) -> Type {
        match self.sizing.output_box(name) {
            Some((ty, _)) => ty.with_dtype(declared.dtype),
            None => declared.whole(),
        }
    }

    /// The row-major bytes of an output, as the last run left them. Filling an input may overwrite
    /// them.
    ///
    /// An update's bytes are its weight's, so it has them even before the first run. They are a copy
    /// if they lie in remote memory, or in a box that has gaps.
    pub fn output(&self, name: &str) -> Checked<Cow<'_, [u8]>> {
        if let Some(refusal) = &self.spoilt {
            return Err(refusal.clone());
        }
        // SAFETY: `self` owns the memory, and only `&mut self` writes it.
        let buffer = unsafe { self.ports.output(name) }?;
        let Some((ty, bound)) = self.sizing.output_box(name) else { return Ok(buffer) };
        let rows = BoxRows::new(&ty, bound);
        Ok(match buffer {
            Cow::Borrowed(buffer) if rows.is_dense() => Cow::Borrowed(&buffer[..ty.bytes()]),
            _ => Cow::Owned(rows.gather(&buffer)),
        })
    }

    /// Starts every state afresh.
    pub fn reset_state(&mut self) {
        // SAFETY: `self` owns the state's memory, and `&mut self` shows that none of it is lent out.
        unsafe { self.state.reset() }
        self.sizing.reset();
    }

    /// Gives some states new values, which their types must [admit](Type::admits). If a length is
    /// out of range, none changes.
    pub fn set_state(&mut self, values: &[(Name, Tensor)]) -> Checked<()> {
        for (name, value) in values {
            self.sizing.check_state(name, value.ty())?;
        }
        for (name, value) in values {
            let rows = self.sizing.set_state(name, value.ty());
            let fill = |buffer: &mut [u8]| {
                buffer[..value.bytes().len()].copy_from_slice(value.bytes());
                if let Some(rows) = rows {
                    rows.spread(buffer, None);
                }
            };
            // SAFETY: as in `reset_state`.
            unsafe { self.state.set(name, fill)? };
        }
        Ok(())
    }

    /// Refuses state that a failed run has overwritten. Until then, each state can be read between
    /// runs as the [output](Self::output) that goes into it.
    pub fn check_state(&self) -> Checked<()> {
        self.state.check()
    }
}
