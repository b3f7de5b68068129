//! The layout of the weights in one block of memory.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use tuck_ir::Value;
use tuck_program::Program;

use crate::names::SymbolPrefix;

/// What a weight of at least this size is aligned to.
pub(crate) const CACHE_LINE: usize = 64;
/// What a smaller weight is aligned to, which suits the widest element.
const SMALL_ALIGNMENT: usize = size_of::<u64>();
/// How many bytes a line of the C array has.
const BYTES_PER_LINE: usize = 32;

/// How the weights reach the program that runs the C.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WeightsForm {
    /// It loads the file that [`Image::write`] makes.
    #[default]
    File,
    /// It is linked with the array that [`Image::write_array`] defines. The header declares that.
    ConstArray,
}

/// Weights and constants, one after another with zeros between.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// The first byte of each one's buffer, by its owner. They lie in this order.
    pub starts: BTreeMap<Value, usize>,
    /// The size of the whole.
    pub bytes: usize,
}

impl Image {
    pub(crate) fn of(program: &Program, owners: BTreeSet<Value>) -> Self {
        let mut image = Self::default();
        for owner in owners {
            let bytes = program.plan.graph[owner].ty.bytes();
            let alignment = if bytes < CACHE_LINE { SMALL_ALIGNMENT } else { CACHE_LINE };
            let start = image.bytes.next_multiple_of(alignment);
            image.starts.insert(owner, start);
            image.bytes = start + bytes;
        }
        image
    }

    /// Writes the image, given each owner's bytes.
    pub fn write<'a>(
        &self,
        file: &mut dyn Write,
        bytes_of: impl Fn(Value) -> &'a [u8],
    ) -> io::Result<()> {
        for stretch in self.stretches(bytes_of) {
            file.write_all(stretch)?;
        }
        Ok(())
    }

    /// Writes a C file that defines the image as the `const` array `NAME_weights`.
    pub fn write_array<'a>(
        &self,
        file: &mut dyn Write,
        prefix: &SymbolPrefix,
        bytes_of: impl Fn(Value) -> &'a [u8],
    ) -> io::Result<()> {
        file.write_all(prefix.apply(include_str!("support/array.c")).as_bytes())?;
        for stretch in self.stretches(bytes_of) {
            for line in stretch.chunks(BYTES_PER_LINE) {
                for byte in line {
                    write!(file, "{byte},")?;
                }
                writeln!(file)?;
            }
        }
        // C has no empty array, so there is always one more byte.
        writeln!(file, "0}};")
    }

    /// The whole image: each buffer's bytes, after the zeros that align it.
    fn stretches<'a>(&self, bytes_of: impl Fn(Value) -> &'a [u8]) -> Vec<&'a [u8]> {
        let mut stretches: Vec<&[u8]> = Vec::new();
        let mut end = 0;
        for (&owner, &start) in &self.starts {
            let bytes = bytes_of(owner);
            stretches.push(&[0; CACHE_LINE][..start - end]);
            stretches.push(bytes);
            end = start + bytes.len();
        }
        stretches
    }
}
