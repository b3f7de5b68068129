//! The working space of a target kernel.

use tuck_ir::{DType, Type};

use super::{Semantics, Typed};

primitive! {
    /// Bytes of the arena for one step's own use. Lowering adds it for a `kernel` that declares
    /// `scratch`. It is never set, and no op reads it.
    Scratch = "kernel_scratch" ("") {
        /// How many bytes.
        bytes: usize as Size,
    }
}

impl Semantics for Scratch {
    fn check(&mut self, _: &[Type]) -> Typed {
        Ok(Type::new(DType::U8, [self.bytes]))
    }
}
