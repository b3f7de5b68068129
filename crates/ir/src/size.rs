//! Sizes in bytes, as people read and write them.

use std::fmt;
use std::str::FromStr;

/// A number of bytes. It parses from `4096`, `512KiB` or `1.5MB`, and prints in a binary unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub usize);

const UNITS: [(&str, usize); 7] = [
    ("B", 1),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
];

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS[1..4].iter().rfind(|unit| self.0 >= unit.1) {
            Some((name, bytes)) => f.pad(&format!("{:.2} {name}", self.0 as f64 / *bytes as f64)),
            None => f.pad(&format!("{} B", self.0)),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let Some(&(_, scale)) =
            UNITS.iter().find(|known| unit.is_empty() || known.0.eq_ignore_ascii_case(unit))
        else {
            return Err(format!(
                "`{unit}` is not a unit of size; use one of {}",
                crate::listed(UNITS.map(|u| u.0))
            ));
        };
        let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
        let bytes = format!("{whole}{fraction}").parse::<u64>().ok().and_then(|digits| {
            let scaled =
                u128::from(digits) * scale as u128 / 10u128.checked_pow(fraction.len() as u32)?;
            usize::try_from(scaled).ok()
        });
        bytes
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a size; write it like 4096, 512KiB or 1.5MB"))
    }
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
