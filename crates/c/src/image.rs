//! The layout of the weights in one block of memory.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use tuck_ir::Value;
use tuck_program::Program;

use crate::Prefix;

/// What a weight of at least this size is aligned to. A smaller one is aligned as the widest
/// element is.
pub(crate) const LINE: usize = 64;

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
            let start =
                image.bytes.next_multiple_of(if bytes < LINE { size_of::<u64>() } else { LINE });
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
        self.runs(bytes_of).try_for_each(|run| file.write_all(run))
    }

    /// Writes a C file that defines the image as the `const` array `NAME_weights`.
    pub fn write_array<'a>(
        &self,
        file: &mut dyn Write,
        prefix: &Prefix,
        bytes_of: impl Fn(Value) -> &'a [u8],
    ) -> io::Result<()> {
        file.write_all(prefix.apply(include_str!("support/array.c")).as_bytes())?;
        for line in self.runs(bytes_of).flat_map(|run| run.chunks(LINE / 2)) {
            line.iter().try_for_each(|byte| write!(file, "{byte},"))?;
            writeln!(file)?;
        }
        // C has no empty array.
        writeln!(file, "0}};")
    }

    /// Each buffer's bytes, after the zeros that come before it.
    fn runs<'a>(&self, bytes_of: impl Fn(Value) -> &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut end = 0;
        self.starts.iter().flat_map(move |(&owner, &start)| {
            let runs = [&[0; LINE][..start - end], bytes_of(owner)];
            end = start + runs[1].len();
            runs
        })
    }
}
