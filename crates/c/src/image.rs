//! How the image of the weights reaches the C.

use std::io::{self, Write};

use tuck_ir::Value;
use tuck_program::Image;

use crate::names::SymbolPrefix;

/// How many bytes a line of the C array has.
const BYTES_PER_LINE: usize = 32;

/// How the weights reach the program that runs the C.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WeightsForm {
    /// It loads the file that [`Image::write`] makes.
    #[default]
    File,
    /// It is linked with the array that [`write_weights_array`] defines. The header declares that.
    ConstArray,
}

/// Writes a C file that defines an image as the `const` array `NAME_weights`.
pub fn write_weights_array<'a>(
    image: &Image,
    file: &mut dyn Write,
    prefix: &SymbolPrefix,
    bytes_of: impl Fn(Value) -> &'a [u8],
) -> io::Result<()> {
    let head = include_str!("support/array.c").replace("$ALIGNMENT", &image.alignment.to_string());
    file.write_all(prefix.apply(&head).as_bytes())?;
    for stretch in image.stretches(bytes_of) {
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
