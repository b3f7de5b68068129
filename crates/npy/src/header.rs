//! The header of a `.npy` file, in versions 1.0 to 3.0 of NumPy's format.
//!
//! `npyz` has a reader, but it allocates whatever length it is told, recurses as deep as brackets
//! nest, multiplies extents unchecked, and refuses native byte order.

use serde::Deserialize;
use serde_yaml::Value;
use tuck_ir::{DType, Type};

/// The longest header that is read. NumPy's own limit is as low.
pub const MAX_HEADER_BYTES: u64 = 10_000;

/// What a header says.
pub struct Header {
    /// The type of the array.
    pub ty: Type,
    /// Where the elements start.
    pub offset: u64,
    /// Whether they are big-endian.
    pub is_swapped: bool,
    /// Whether the first axis varies fastest.
    pub is_column_major: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    descr: Value,
    fortran_order: bool,
    /// Each is text, since Python 2 put an `L` after it.
    shape: Vec<String>,
}

impl Header {
    /// Reads the start of a file. A refusal is what to say after the file's name.
    pub(crate) fn parse(start: &[u8]) -> Result<Self, String> {
        let (text, offset) = dictionary(start)?;
        // With lists for its tuples, a Python dictionary of these fields is YAML.
        let yaml = String::from_utf8_lossy(text).replace('(', "[").replace(')', "]");
        let Fields { descr, fortran_order, shape } =
            serde_yaml::from_str(&yaml).map_err(|why| format!("has a damaged header: {why}"))?;
        let descr = descr.as_str().ok_or("holds records, and not plain numbers")?;
        let dtype = element_type(descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr))
            .ok_or_else(|| format!("holds '{descr}', which is not an element type of tuck's"))?;
        let extent = |text: &String| {
            text.trim_end_matches('L')
                .parse()
                .map_err(|_| format!("has a damaged header: `{text}` is not an extent"))
        };
        let ty = Type::new(dtype, shape.iter().map(extent).collect::<Result<Vec<usize>, _>>()?);
        ty.check_size().map_err(|why| format!("is too large: {why}"))?;
        Ok(Self { ty, offset, is_swapped: descr.starts_with('>'), is_column_major: fortran_order })
    }
}

/// The text of the header's fields, and where it ends.
fn dictionary(start: &[u8]) -> Result<(&[u8], u64), String> {
    let (length, rest) = match *start.strip_prefix(b"\x93NUMPY").ok_or_else(|| stranger(start))? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [major, minor, _, _, _, _, ..] => {
            return Err(format!(
                "is of version {major}.{minor} of the .npy format, and tuck reads 1.0, 2.0 and 3.0"
            ));
        }
        _ => return Err("is cut short within its header".into()),
    };
    let end = (start.len() - rest.len()) as u64 + u64::from(length);
    match rest.get(..length as usize) {
        Some(text) => Ok((text, end)),
        None if end > MAX_HEADER_BYTES => {
            let limit = MAX_HEADER_BYTES;
            Err(format!("has a header of {end} bytes, which is over the limit of {limit}"))
        }
        None => Err("is cut short within its header".into()),
    }
}

fn stranger(start: &[u8]) -> &'static str {
    if start.starts_with(b"PK") {
        "is a zip archive, such as `numpy.savez` writes"
    } else {
        "is not a .npy file"
    }
}

/// The type that NumPy spells as its kind and its bytes, as in `f4`.
fn element_type(descr: &str) -> Option<DType> {
    match descr.split_at_checked(1)? {
        ("b", "1") | ("?", "") => Some(DType::Bool),
        (kind @ ("f" | "i" | "u"), bytes) => {
            DType::named(&format!("{kind}{}", 8 * u16::from(bytes.parse::<u8>().ok()?)))
        }
        _ => None,
    }
}
