//! Damage to a text. Most of it leaves the text well formed, so as to reach what lies behind the
//! parser.

use std::ops::Range;

use fastrand::Rng;

use super::damage_bytes;

/// Numbers at which arithmetic tends to go wrong.
const EDGES: &str = "0 0 0 1 1 -1 -1 2 3 -2 7 64 255 256 65536 2147483647 2147483648 -2147483649 4294967296 \
                     1099511627776 4611686018427387904 9223372036854775807 -9223372036854775808 18446744073709551615 \
                     18446744073709551616 0.5 -0.0 1e-320 1e39 1e999 inf nan";
const ODDITIES: [&str; 24] = [
    "(", ")", "[", "]", "{", "}", "[]", "{}", ",", ":", "\"", "'", "`", "``", "\"\"", "-", "...",
    "\n", "\r", "#", "é", "\u{feff}", "\u{2028}", "😀",
];

/// A text after one to three edits. `words` are what the format knows, of which any may be put in.
pub(super) fn damage(rng: &mut Rng, text: &str, words: &[String]) -> Vec<u8> {
    let mut text = text.to_string();
    if rng.u8(..12) == 0 {
        return damage_bytes(rng, text.into());
    }
    for _ in 0..rng.choice([1, 1, 1, 2, 2, 3]).unwrap() {
        // An edit that finds nothing to change gives way to another.
        if let Some((span, new)) = (0..8).find_map(|_| edit(rng, &text, words)) {
            text.replace_range(span, &new);
        }
    }
    text.into()
}

/// The words, numbers and signs of a text, outside its comments.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let is_inner = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let is_prose = rest.starts_with("doc:")
            || first == '#' && !rest.lines().next().is_some_and(is_setting);
        let length = match first {
            _ if is_prose => rest.find(['\n', '}']).unwrap_or(rest.len()),
            _ if is_inner(first) => rest.find(|c| !is_inner(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.extend((!is_prose && !first.is_whitespace()).then_some(at..at + length));
        at += length;
    }
    tokens
}

fn is_setting(comment: &str) -> bool {
    ["# set:", "# budget:", "# replicas:", "# pipeline:"].iter().any(|key| comment.starts_with(key))
}

/// Some bytes of the text, and what to put in their place.
fn edit(rng: &mut Rng, text: &str, words: &[String]) -> Option<(Range<usize>, String)> {
    let tokens = tokens(text);
    let any = |rng: &mut Rng, is_wanted: &dyn Fn(usize) -> bool| {
        rng.choice((0..tokens.len()).filter(|&at| is_wanted(at)).collect::<Vec<_>>())
    };
    let spelling = |at: usize| tokens.get(at).map_or("", |span| &text[span.clone()]);
    let is_number = |at| spelling(at).starts_with(|c: char| c.is_ascii_digit());
    let is_word = |at| spelling(at).starts_with(char::is_alphabetic);
    let line = |at: usize| {
        let (start, end) =
            (text[..tokens[at].start].rfind('\n'), text[tokens[at].start..].find('\n'));
        start.map_or(0, |start| start + 1)..end.map_or(text.len(), |end| tokens[at].start + end + 1)
    };
    let (at, other) = (any(rng, &|_| true)?, any(rng, &|_| true)?);
    let replaced = |at: usize, new: &str| Some((tokens[at].clone(), new.to_string()));
    match rng.u8(..20) {
        0..3 => replaced(any(rng, &is_number)?, rng.choice(EDGES.split(' ').collect::<Vec<_>>())?),
        3..6 => {
            let at = any(rng, &is_number)?;
            let old: i64 = spelling(at).parse::<i32>().ok()?.into();
            replaced(
                at,
                &rng.choice([old + 1, old - 1, old * 2, old / 2, -old, old + 4, old + 64])?
                    .to_string(),
            )
        }
        // The same change in every place keeps shapes and types in agreement.
        6..9 => {
            let (at, dtypes) = (
                any(rng, &is_number)?,
                ["f16", "f32", "f64", "i8", "u8", "i32", "i64", "u64", "bool"],
            );
            let (old, new) =
                match any(rng, &|at| dtypes.contains(&spelling(at))).filter(|_| rng.u8(..3) == 0) {
                    Some(typed) => (spelling(typed), rng.choice(dtypes)?),
                    None => (
                        spelling(at),
                        rng.choice(["0", "0", "1", "1", "3", "5", "1048576", "2147483648"])?,
                    ),
                };
            let mut changed = text.to_string();
            let same = tokens.iter().rev().filter(|span| text[(*span).clone()] == *old);
            same.for_each(|span| changed.replace_range(span.clone(), new));
            Some((0..text.len(), changed))
        }
        // A word that stands before the same sign is likely to be of the same kind.
        9..12 => {
            let at = any(rng, &is_word)?;
            let is_like = |like| {
                is_word(like)
                    && spelling(like) != spelling(at)
                    && spelling(like + 1) == spelling(at + 1)
            };
            replaced(at, spelling(any(rng, &is_like)?))
        }
        12 => replaced(any(rng, &|at| is_word(at) && spelling(at + 1) == "(")?, rng.choice(words)?),
        13 => replaced(any(rng, &|at| is_word(at) || is_number(at))?, rng.choice(words)?),
        // An item of a list is dropped, or stands twice.
        14 | 15 => {
            let comma = any(rng, &|at| spelling(at) == "," && at + 1 < tokens.len())?;
            let item = tokens[comma].start..tokens[comma + 1].end;
            Some((item.clone(), text[item].repeat(rng.choice([0, 2])?)))
        }
        16 => Some((line(at), text[line(at)].repeat(rng.choice([0, 0, 2])?))),
        17 => {
            let (first, second) = (line(at.min(other)), line(at.max(other)));
            let swapped =
                [&text[second.clone()], text.get(first.end..second.start)?, &text[first.clone()]]
                    .concat();
            Some((first.start..second.end, swapped))
        }
        18 => {
            let end = line(at).start + text[line(at)].trim_end().len();
            Some((end..end, format!(" {} {}", rng.choice(words)?, spelling(other))))
        }
        _ => {
            let oddity = rng.choice(ODDITIES)?;
            replaced(
                at,
                rng.choice(["", oddity, spelling(other), &format!("{oddity}{}", spelling(at))])?,
            )
        }
    }
}
