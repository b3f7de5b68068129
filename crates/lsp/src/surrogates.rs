//! Halves of UTF-16 surrogate pairs, which an editor's text may hold and Rust's may not.
//!
//! To refuse the message would lose an edit, and put every later one in the wrong place. So each
//! lone half becomes U+FFFD, which is as wide in every encoding of positions.

use std::ops::RangeInclusive;

const LEADING: RangeInclusive<u32> = 0xd800..=0xdbff;
const TRAILING: RangeInclusive<u32> = 0xdc00..=0xdfff;
/// The length of an escape such as `\ud83d`.
const ESCAPE: usize = 6;

/// Replaces each lone surrogate in a JSON text, whether it is escaped or encoded as if in UTF-8.
pub(crate) fn replace_lone(json: &mut [u8]) {
    let mut at = 0;
    while at < json.len() {
        let rest = &mut json[at..];
        at += match escaped_unit(rest) {
            Some(unit) if LEADING.contains(&unit) && starts_with_trailing(&rest[ESCAPE..]) => {
                2 * ESCAPE
            }
            Some(unit) if LEADING.contains(&unit) || TRAILING.contains(&unit) => {
                overwrite(rest, br"\ufffd")
            }
            _ => match rest {
                // The backslash may escape another, which then starts no escape.
                [b'\\', ..] => 2,
                [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => overwrite(rest, "\u{fffd}".as_bytes()),
                _ => 1,
            },
        };
    }
}

/// The code unit of the `\u` escape that the bytes start with.
fn escaped_unit(json: &[u8]) -> Option<u32> {
    let digits = json.get(..ESCAPE)?.strip_prefix(br"\u")?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
}

fn starts_with_trailing(json: &[u8]) -> bool {
    escaped_unit(json).is_some_and(|unit| TRAILING.contains(&unit))
}

/// Writes over the first bytes, and gives their count.
fn overwrite(json: &mut [u8], replacement: &[u8]) -> usize {
    json[..replacement.len()].copy_from_slice(replacement);
    replacement.len()
}
