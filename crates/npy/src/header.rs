//! The header of a `.npy` file, in versions 1.0 to 3.0 of NumPy's format.
//!
//! `npyz` has a reader, but it allocates whatever length it is told, recurses as deep as brackets
//! nest, multiplies extents unchecked, and refuses native byte order.

use std::ops::Range;

use serde::Deserialize;
use serde_yaml::Value;
use tuck_ir::{DType, Type};

/// The longest header that is read. NumPy's own limit is as low.
pub const MAX_HEADER_BYTES: u64 = 10_000;

/// What a header says.
pub struct NpyHeader {
    /// The type of the array.
    pub ty: Type,
    /// Where the elements start.
    pub offset: u64,
    /// Whether they are big-endian.
    pub is_swapped: bool,
    /// Whether the first axis varies fastest.
    pub is_column_major: bool,
}

/// The Python dictionary that a header holds.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dictionary {
    /// The element type, as in `<f4`. For an array of records it is a list.
    descr: Value,
    fortran_order: bool,
    /// Each extent is text, since Python 2 put an `L` after it.
    shape: Vec<String>,
}

impl NpyHeader {
    /// Reads the start of a file. A refusal is what to say after the file's name.
    pub(crate) fn parse(start: &[u8]) -> Result<Self, String> {
        let span = find_dictionary(start)?;
        let offset = span.end as u64;
        // With lists for its tuples, a Python dictionary of these fields is YAML.
        let yaml = String::from_utf8_lossy(&start[span]).replace('(', "[").replace(')', "]");
        let Dictionary { descr, fortran_order, shape } =
            serde_yaml::from_str(&yaml).map_err(|why| format!("has a damaged header: {why}"))?;

        let descr = descr.as_str().ok_or("holds records, and not plain numbers")?;
        let without_byte_order = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
        let dtype = element_type(without_byte_order)
            .ok_or_else(|| format!("holds '{descr}', which is not an element type of tuck's"))?;
        let shape = shape.iter().map(|text| parse_extent(text)).collect::<Result<Vec<_>, _>>()?;
        let ty = Type::new(dtype, shape);
        ty.check_size().map_err(|why| format!("is too large: {why}"))?;
        Ok(Self { ty, offset, is_swapped: descr.starts_with('>'), is_column_major: fortran_order })
    }
}

/// Where the dictionary's text lies: after the magic string, the version and its own length.
fn find_dictionary(start: &[u8]) -> Result<Range<usize>, String> {
    const CUT_SHORT: &str = "is cut short within its header";
    let Some(after_magic) = start.strip_prefix(b"\x93NUMPY") else {
        return Err(describe_other_format(start).into());
    };
    // Version 1.0 gives the length in two bytes, and the later ones in four.
    let (length, rest) = match *after_magic {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [major, minor, _, _, _, _, ..] => {
            return Err(format!(
                "is of version {major}.{minor} of the .npy format, and tuck reads 1.0, 2.0 and 3.0"
            ));
        }
        _ => return Err(CUT_SHORT.into()),
    };
    let first = start.len() - rest.len();
    let end = first as u64 + u64::from(length);
    if end <= start.len() as u64 {
        Ok(first..end as usize)
    } else if end > MAX_HEADER_BYTES {
        Err(format!("has a header of {end} bytes, which is over the limit of {MAX_HEADER_BYTES}"))
    } else {
        Err(CUT_SHORT.into())
    }
}

fn describe_other_format(start: &[u8]) -> &'static str {
    if start.starts_with(b"PK") {
        "is a zip archive, such as `numpy.savez` writes"
    } else {
        "is not a .npy file"
    }
}

fn parse_extent(text: &str) -> Result<usize, String> {
    let digits = text.trim_end_matches('L');
    digits.parse().map_err(|_| format!("has a damaged header: `{text}` is not an extent"))
}

/// The type that NumPy writes as its kind and its bytes, as in `f4`.
fn element_type(descr: &str) -> Option<DType> {
    match descr.split_at_checked(1)? {
        ("b", "1") | ("?", "") => Some(DType::Bool),
        // This is how `ml_dtypes` saves one.
        ("V", "2") => Some(DType::BF16),
        (kind @ ("f" | "i" | "u"), bytes) => {
            let bits = 8 * u16::from(bytes.parse::<u8>().ok()?);
            DType::named(&format!("{kind}{bits}"))
        }
        _ => None,
    }
}
