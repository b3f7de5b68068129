//! The bytes of a `.npy` file as a tensor. This crate opens no file.

mod header;

pub use header::{MAX_HEADER_BYTES, NpyHeader};
use tuck_ir::{DType, Diagnostic, Tensor, Type};

/// The header of the file at `path`, given its first bytes and its whole length.
pub fn header(path: &str, start: &[u8], length: u64) -> Result<NpyHeader, Diagnostic> {
    let bad = |why: String| {
        Diagnostic::error("bad-npy", format!("`{path}` {why}"))
            .help("save a plain array of numbers with `numpy.save`")
    };
    let header = NpyHeader::parse(start).map_err(bad)?;
    let ty = &header.ty;
    let held = length.saturating_sub(header.offset);
    let needed = ty.bytes();
    if held < needed as u64 {
        return Err(bad(format!("is cut short: {ty} takes {needed} bytes, but it holds {held}")));
    }
    Ok(header)
}

/// The tensor that the file at `path` holds, given all its bytes.
pub fn decode(path: &str, file: &[u8]) -> Result<Tensor, Diagnostic> {
    let start = &file[..file.len().min(MAX_HEADER_BYTES as usize)];
    let NpyHeader { ty, offset, is_swapped, is_column_major } =
        header(path, start, file.len() as u64)?;
    let mut bytes = file[offset as usize..][..ty.bytes()].to_vec();
    if is_swapped {
        swap_bytes(&mut bytes, ty.dtype);
    }
    let stored = Tensor::from_bytes(Type::new(ty.dtype, [ty.elements()]), bytes)
        .ok_or_else(|| Diagnostic::bug("a file's elements don't fill its type"))?;
    // Going element by element also makes each bool 0 or 1, where NumPy takes any byte.
    Ok(Tensor::from_fn(ty.clone(), |position| {
        let place = if is_column_major { column_major(&ty.shape, position) } else { position };
        stored.get(place)
    }))
}

/// Makes big-endian elements little-endian.
pub fn swap_bytes(bytes: &mut [u8], dtype: DType) {
    for element in bytes.chunks_exact_mut(dtype.bytes()) {
        element.reverse();
    }
}

/// Where the element at a row-major position lies in column-major order.
pub fn column_major(shape: &[usize], position: usize) -> usize {
    let mut rest = position;
    let mut place = 0;
    // The last axis is the least significant in one order, and the most significant in the other.
    for extent in shape.iter().rev() {
        place = place * extent + rest % extent;
        rest /= extent;
    }
    place
}
