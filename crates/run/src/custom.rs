//! Users' kernels, for the opaque ops that tuck can't compute by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_ir::{Attr, Scalar, Type, counted};
use tuck_kernels::Place;
use tuck_ops::Meaning;

pub(crate) type CustomKernel = Arc<dyn Fn(&mut KernelCall) -> Result<(), String> + Send + Sync>;

/// Kernels for opaque ops, by the op's name.
#[derive(Clone, Default)]
pub struct Kernels {
    by_op: BTreeMap<String, CustomKernel>,
}

impl Kernels {
    /// Makes `kernel` compute the op called `name`. An error that it returns stops the run.
    pub fn register(
        &mut self,
        name: &str,
        kernel: impl Fn(&mut KernelCall) -> Result<(), String> + Send + Sync + 'static,
    ) -> &mut Self {
        self.by_op.insert(name.into(), Arc::new(kernel));
        self
    }

    pub(crate) fn find(&self, name: &str) -> Option<CustomKernel> {
        self.by_op.get(name).cloned()
    }
}

impl std::fmt::Debug for Kernels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.by_op.keys()).finish()
    }
}

/// One call of a user's kernel. Elements are known by their row-major position, whatever their
/// strides.
///
/// Where the op declares that it may write over an operand, writing a position of the result may
/// change the same position of that operand, and no other. So read each position before writing it.
pub struct KernelCall {
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) operands: Vec<Place>,
    pub(crate) result: Place,
}

impl KernelCall {
    /// The value of one of the op's attributes.
    pub fn attribute(&self, name: &str) -> Option<&Attr> {
        self.meaning.op.attribute(name)
    }

    /// The type of each operand.
    pub fn operand_types(&self) -> &[Type] {
        &self.meaning.operands
    }

    /// The type of the result.
    pub fn result_type(&self) -> &Type {
        &self.meaning.result
    }

    /// An element of an operand.
    pub fn read(&self, operand: usize, position: usize) -> Result<Scalar, String> {
        let Some(ty) = self.operand_types().get(operand) else {
            let operands = counted(self.operands.len(), "operand");
            return Err(format!("it read operand {operand}, but has {operands}"));
        };
        check_position(ty, position)?;
        // SAFETY: the position is in range, and a call is lent out only while its executor's memory
        // lives.
        Ok(unsafe { self.operands[operand].get(position) })
    }

    /// Writes an element of the result, converted to its type as by `cast`.
    pub fn write(&mut self, position: usize, value: Scalar) -> Result<(), String> {
        check_position(self.result_type(), position)?;
        // SAFETY: as in `read`, and a result always lies in writable memory.
        unsafe { self.result.set(position, value) };
        Ok(())
    }
}

fn check_position(ty: &Type, position: usize) -> Result<(), String> {
    if position < ty.elements() { Ok(()) } else { Err(format!("{ty} has no position {position}")) }
}
