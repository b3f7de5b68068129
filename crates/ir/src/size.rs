//! Sizes in bytes, as people read and write them.

use std::fmt;
use std::str::FromStr;

use crate::listed;

/// A number of bytes. It parses from `4096`, `512KiB` or `1.5MB`, and prints in a binary unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub usize);

struct SizeUnit {
    name: &'static str,
    bytes: usize,
}

const UNITS: [SizeUnit; 7] = [
    SizeUnit { name: "B", bytes: 1 },
    SizeUnit { name: "KiB", bytes: 1 << 10 },
    SizeUnit { name: "MiB", bytes: 1 << 20 },
    SizeUnit { name: "GiB", bytes: 1 << 30 },
    SizeUnit { name: "kB", bytes: 1_000 },
    SizeUnit { name: "MB", bytes: 1_000_000 },
    SizeUnit { name: "GB", bytes: 1_000_000_000 },
];

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(bytes) = *self;
        let mut binary = UNITS.iter().filter(|unit| unit.bytes > 1 && unit.bytes.is_power_of_two());
        match binary.rfind(|unit| bytes >= unit.bytes) {
            Some(unit) => f.pad(&format!("{:.2} {}", bytes as f64 / unit.bytes as f64, unit.name)),
            None => f.pad(&format!("{bytes} B")),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = if unit.is_empty() { "B" } else { unit };
        let Some(unit) = UNITS.iter().find(|known| known.name.eq_ignore_ascii_case(unit)) else {
            let known = listed(UNITS.map(|unit| unit.name));
            return Err(format!("`{unit}` is not a unit of size; use one of {known}"));
        };
        match scaled(number.trim(), unit.bytes) {
            Some(bytes) => Ok(Self(bytes)),
            None => Err(format!("`{text}` is not a size; write it like 4096, 512KiB or 1.5MB")),
        }
    }
}

/// A decimal number times `scale`, rounded down. It uses no floats, so that `0.1kB` is exactly 100.
fn scaled(number: &str, scale: usize) -> Option<usize> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u64 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len() as u32)?;
    usize::try_from(u128::from(digits) * scale as u128 / divisor).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary_or_decimal() {
        assert_eq!("512KiB".parse(), Ok(Size(524_288)));
        assert_eq!("1.5 MB".parse(), Ok(Size(1_500_000)));
        assert_eq!("17".parse(), Ok(Size(17)));
        assert!("2MiBs".parse::<Size>().unwrap_err().contains("`MiBs` is not a unit"));
        assert!("-1".parse::<Size>().is_err());
    }
}
