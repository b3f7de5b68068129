//! Whole numbers that a spreadsheet or a script has saved as floats, such as `12.0` or `1.2e1`.
//!
//! They are taken apart as text, since an `f64` would round a large size.

/// A number that is written with a decimal mark, an exponent or both.
pub(super) struct Decimal<'a> {
    sign: &'a str,
    whole: &'a str,
    fraction: &'a str,
    exponent: Option<i8>,
}

impl<'a> Decimal<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let sign_length = usize::from(text.starts_with(['-', '+']));
        let (sign, unsigned) = text.split_at(sign_length);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, Some(exponent.parse().ok()?)),
            None => (unsigned, None),
        };
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let has_mark_or_exponent = whole != unsigned;
        let is_decimal =
            has_mark_or_exponent && !whole.is_empty() && is_digits(whole) && is_digits(fraction);
        is_decimal.then_some(Self { sign, whole, fraction, exponent })
    }

    /// Whether the mark may separate thousands: `1.000` is one in some countries, and a thousand in
    /// others.
    pub(super) fn may_group_thousands(&self) -> bool {
        self.exponent.is_none()
            && self.fraction.len() == 3
            && self.whole.len() <= 3
            && !self.whole.starts_with('0')
    }

    /// The number in plain digits, if it is whole.
    pub(super) fn whole_digits(&self) -> Option<String> {
        let digits = format!("{}{}", self.whole, self.fraction);
        // The exponent moves the decimal point, perhaps past the last digit.
        let point = self.whole.len().saturating_add_signed(self.exponent.unwrap_or(0).into());
        let padded = format!("{digits:0<point$}");
        let (whole, fraction) = padded.split_at(point);
        if fraction.bytes().any(|digit| digit != b'0') {
            return None;
        }
        Some(match whole.trim_start_matches('0') {
            "" => "0".into(),
            whole => format!("{}{whole}", self.sign.trim_start_matches('+')),
        })
    }

    /// Whether it has digits that its exponent only implies, as `1.23E+11` has.
    pub(super) fn implies_digits(&self) -> bool {
        self.exponent.is_some_and(|exponent| isize::from(exponent) > self.fraction.len() as isize)
    }
}
