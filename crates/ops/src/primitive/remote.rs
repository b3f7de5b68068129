//! Transfers to and from the rows of remote buffers.

use tuck_ir::{DType, Type};

use super::{FIX_ATTRIBUTES, FIX_DTYPES, Semantics, Typed, no_result, require};
use crate::{Direction, Exchange, Resource};

primitive! {
    /// Writes `x` to a row of a remote buffer. `offset` is the row's number, as an `i32`; without
    /// it, the row is 0.
    RemoteStore = "remote_store"("x, offset?") {
        /// The buffer's number. With -1, the compiler assigns the buffer and its rows.
        buffer: i64 as Int = "-1",
        /// Declares how many rows the buffer has. A buffer that no op declares has one.
        rows: usize as Size = "0",
    }
}

primitive! {
    /// Reads a row of a remote buffer, which has the type of `like`. It may write over `like`, and
    /// never reads it.
    RemoteLoad = "remote_load"("like, offset?") {
        /// The buffer's number. With -1, the compiler assigns the buffer and its rows.
        buffer: i64 as Int = "-1",
        /// Declares how many rows the buffer has. A buffer that no op declares has one.
        rows: usize as Size = "0",
    }
}

/// Checks what loads and stores both ask of their operands, and gives the type of a row.
fn row_type(buffer: i64, operands: &[Type]) -> Typed {
    require(buffer >= -1, "a buffer's number is 0 or more", FIX_ATTRIBUTES)?;
    let is_data = matches!(
        operands[0].dtype,
        DType::F32 | DType::F16 | DType::BF16 | DType::I32 | DType::U32
    );
    require(is_data, "a remote buffer holds f32, f16, bf16, i32 or u32", FIX_DTYPES)?;
    let is_offset = |ty: &Type| ty.dtype == DType::I32 && (ty.elements() == 1 || *ty.shape == [2]);
    require(
        operands.get(1).is_none_or(is_offset),
        "the offset must be one i32, or an i32 pair [start, size]",
        "convert it with `cast(offset, to=i32)`, or write a constant such as `i32[] {1}`",
    )?;
    Ok(operands[0].clone())
}

/// An op whose buffer is not assigned yet is no exchange.
fn exchange(direction: Direction, buffer: i64) -> Option<Exchange> {
    Some(Exchange { direction, resource: Resource::Buffer(usize::try_from(buffer).ok()?) })
}

impl Semantics for RemoteStore {
    fn check(&mut self, operands: &[Type]) -> Typed {
        row_type(self.buffer, operands)?;
        Ok(no_result())
    }

    fn exchange(&self) -> Option<Exchange> {
        exchange(Direction::Store, self.buffer)
    }

    fn has_effects() -> bool {
        true
    }
}

impl Semantics for RemoteLoad {
    fn check(&mut self, operands: &[Type]) -> Typed {
        row_type(self.buffer, operands)
    }

    fn updates(&self) -> bool {
        true
    }

    fn reads(&self, operand: usize) -> bool {
        operand > 0
    }

    fn exchange(&self) -> Option<Exchange> {
        exchange(Direction::Load, self.buffer)
    }

    fn has_effects() -> bool {
        true
    }
}
