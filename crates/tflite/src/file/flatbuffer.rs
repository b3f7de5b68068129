//! Reading the tables of a flatbuffer from a file that may be damaged.
//!
//! Each table and field goes through the `flatbuffers` verifier just before it is read. So nothing
//! is read unverified, and the parts of a file that tuck has no use for can't get it refused.
//!
//! Tables may share their contents, so a small file can stand for a huge one. One verifier serves
//! the whole file, and stops when the bytes that it has visited are many times those that exist.

use std::cell::RefCell;
use std::ops::Range;

use flatbuffers::{
    InvalidFlatbuffer, SIZE_UOFFSET, Verifier, VerifierOptions, field_index_to_field_offset,
};
use tuck_ir::{Diagnostic, Limit};
use tuck_ops::Checked;

use crate::errors::malformed;

/// No field that tuck reads has a higher number.
const FIELDS: usize = 12;

/// How many times over the verifier may visit a file's bytes. An honest file takes about two.
const MAX_VISITS: usize = 16;

/// A number as a flatbuffer stores it.
pub(super) trait Number: Copy {
    /// The number that these little-endian bytes start with.
    fn read(bytes: &[u8]) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(*bytes.first_chunk().expect("the verifier checked the range"))
            }
        }
    )*};
}

numbers!(u8, i8, u32, i32, u64, i64, f32);

/// The bounds on verifying a file of this length.
pub(super) fn bounds(length: usize) -> VerifierOptions {
    VerifierOptions {
        max_tables: Limit::TFLITE_TABLES.most,
        max_apparent_size: length.saturating_mul(MAX_VISITS),
        ..VerifierOptions::default()
    }
}

/// A file's bytes, with their verifier.
pub(super) struct Flatbuffer<'f> {
    bytes: &'f [u8],
    verifier: RefCell<Verifier<'f, 'f>>,
}

impl<'f> Flatbuffer<'f> {
    pub(super) fn new(bytes: &'f [u8], bounds: &'f VerifierOptions) -> Self {
        Self { bytes, verifier: RefCell::new(Verifier::new(bounds, bytes)) }
    }

    pub(super) fn root(&'f self) -> Checked<Table<'f>> {
        self.table_behind(0)
    }

    /// The position that the offset at this position leads to.
    fn follow(&self, position: usize) -> Checked<usize> {
        let offset = self.verifier.borrow_mut().get_uoffset(position).map_err(refusal)?;
        Ok(position.saturating_add(offset as usize))
    }

    /// The table that the offset at this position leads to.
    fn table_behind(&'f self, position: usize) -> Checked<Table<'f>> {
        let position = self.follow(position)?;
        let mut verifier = self.verifier.borrow_mut();
        let mut table = verifier.visit_table(position).map_err(refusal)?;
        let mut fields = [None; FIELDS];
        for (number, field) in (0..).zip(&mut fields) {
            *field = table.deref(field_index_to_field_offset(number)).map_err(refusal)?;
        }
        table.finish();
        Ok(Table { file: self, fields })
    }

    /// The bytes of the vector that the offset at this position leads to.
    ///
    /// Its items need not be aligned. Some converters misalign 64-bit zero points, and TensorFlow
    /// Lite takes their files.
    fn vector_behind(&self, position: usize, item_bytes: usize) -> Checked<Range<usize>> {
        let position = self.follow(position)?;
        let mut verifier = self.verifier.borrow_mut();
        let items = verifier.get_uoffset(position).map_err(refusal)? as usize;
        let start = position + SIZE_UOFFSET;
        let length = items.saturating_mul(item_bytes);
        verifier.range_in_buffer(start, length).map_err(refusal)?;
        Ok(start..start + length)
    }
}

/// A table, whose fields go by their numbers in the schema. A vector that is left out is empty.
pub(super) struct Table<'f> {
    file: &'f Flatbuffer<'f>,
    /// Where each field lies, unless it is left out.
    fields: [Option<usize>; FIELDS],
}

impl<'f> Table<'f> {
    pub(super) fn has(&self, field: usize) -> bool {
        self.fields[field].is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fields.iter().all(Option::is_none)
    }

    /// A table that leaves out every field.
    pub(super) fn emptied(&self) -> Self {
        Self { file: self.file, fields: [None; FIELDS] }
    }

    pub(super) fn number<T: Number>(&self, field: usize, default: T) -> Checked<T> {
        let Some(position) = self.fields[field] else { return Ok(default) };
        self.file.verifier.borrow_mut().in_buffer::<T>(position).map_err(refusal)?;
        Ok(T::read(&self.file.bytes[position..]))
    }

    pub(super) fn numbers<T: Number>(&self, field: usize) -> Checked<Vec<T>> {
        let bytes = &self.file.bytes[self.vector(field, size_of::<T>())?];
        Ok(bytes.chunks_exact(size_of::<T>()).map(T::read).collect())
    }

    /// Where a vector of bytes lies in the file.
    pub(super) fn byte_range(&self, field: usize) -> Checked<Range<usize>> {
        self.vector(field, 1)
    }

    pub(super) fn text(&self, field: usize) -> Checked<String> {
        Ok(String::from_utf8_lossy(&self.file.bytes[self.byte_range(field)?]).into_owned())
    }

    pub(super) fn table(&self, field: usize) -> Checked<Option<Self>> {
        self.fields[field].map(|position| self.file.table_behind(position)).transpose()
    }

    /// Decodes each table of a vector. An error says which `kind` of table it arose in.
    pub(super) fn tables<T>(
        &self,
        field: usize,
        kind: &str,
        mut decode: impl FnMut(&Self) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        let positions = self.vector(field, SIZE_UOFFSET)?.step_by(SIZE_UOFFSET);
        let decode_at = |(index, position)| {
            let decoded = self.file.table_behind(position).and_then(|table| decode(&table));
            decoded.map_err(|error| Diagnostic {
                message: format!("in {kind} {index}: {error}"),
                ..error
            })
        };
        positions.enumerate().map(decode_at).collect()
    }

    fn vector(&self, field: usize, item_bytes: usize) -> Checked<Range<usize>> {
        match self.fields[field] {
            Some(position) => self.file.vector_behind(position, item_bytes),
            None => Ok(0..0),
        }
    }
}

fn refusal(fault: InvalidFlatbuffer) -> Diagnostic {
    match fault {
        InvalidFlatbuffer::TooManyTables => Limit::TFLITE_TABLES.refusal("the model"),
        InvalidFlatbuffer::RangeOutOfBounds { range, .. } => {
            malformed(format!("it points to byte {}, past the end of the file", range.end - 1))
        }
        InvalidFlatbuffer::SignedOffsetOutOfBounds { position, .. } => {
            malformed(format!("the table at byte {position} points outside the file"))
        }
        InvalidFlatbuffer::Unaligned { position, .. } => {
            malformed(format!("it points to byte {position}, where no such field can start"))
        }
        InvalidFlatbuffer::ApparentSizeTooLarge => {
            malformed("its tables point to the same bytes over and over")
        }
        other => malformed(other.to_string().trim_end()),
    }
}
