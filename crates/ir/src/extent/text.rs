//! An extent as text, in the language of expressions: `2 * n + int((n + 1) / 2) - 1`.

use std::fmt;

use super::{Extent, Factor};
use crate::syntax::quoted;

impl Extent {
    /// The sum of products as both tuck and C write it, given the text of each factor.
    pub fn text_with(&self, factor: impl Fn(&Factor) -> String) -> String {
        let mut text = String::new();
        for term in &self.terms {
            text += match (text.is_empty(), term.coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            let magnitude = term.coefficient.unsigned_abs();
            let number = (magnitude != 1 || term.factors.is_empty()).then(|| magnitude.to_string());
            let parts: Vec<_> =
                number.into_iter().chain(term.factors.iter().map(&factor)).collect();
            text += &parts.join(" * ");
        }
        if text.is_empty() { "0".into() } else { text }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_with(Factor::to_string))
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dimension(dimension) => write!(f, "{}", quoted(&dimension.name)),
            Self::Quotient { dividend, divisor } => match dividend.as_factor() {
                Some(factor) => write!(f, "int({factor} / {divisor})"),
                None => write!(f, "int(({dividend}) / {divisor})"),
            },
            Self::Clamped { value, most } => match (value.least() < 0, value.at_bound() > *most) {
                (true, true) => write!(f, "min(max({value}, 0), {most})"),
                (true, false) => write!(f, "max({value}, 0)"),
                (false, _) => write!(f, "min({value}, {most})"),
            },
        }
    }
}
