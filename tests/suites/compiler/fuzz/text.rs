//! Damage to a text. Most of it leaves the text well formed, so as to reach what lies behind the
//! parser.

use std::ops::Range;

use fastrand::Rng;

use super::damage_bytes;

/// Numbers at which arithmetic tends to go wrong.
const EDGES: &str = "0 0 0 1 1 -1 -1 2 3 -2 7 64 255 256 65536 2147483647 2147483648 -2147483649 \
                     4294967296 1099511627776 4611686018427387904 9223372036854775807 \
                     -9223372036854775808 18446744073709551615 18446744073709551616 0.5 -0.0 \
                     1e-320 1e39 1e999 inf nan";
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
        if let Some(Edit { span, new }) = (0..8).find_map(|_| edit(rng, &text, words)) {
            text.replace_range(span, &new);
        }
    }
    text.into()
}

/// The words, numbers and signs of a text, outside its comments.
fn token_spans(text: &str) -> Vec<Range<usize>> {
    let is_inner = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let is_prose = rest.starts_with("doc:")
            || first == '#' && !rest.lines().next().is_some_and(is_setting);
        let length = match first {
            _ if is_prose => rest.find(['\n', '}']).unwrap_or(rest.len()),
            _ if is_inner(first) => rest.find(|c| !is_inner(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        if !is_prose && !first.is_whitespace() {
            tokens.push(at..at + length);
        }
        at += length;
    }
    tokens
}

fn is_setting(comment: &str) -> bool {
    ["# set:", "# budget:", "# replicas:", "# pipeline:"].iter().any(|key| comment.starts_with(key))
}

/// Some bytes of the text, and what to put in their place.
struct Edit {
    span: Range<usize>,
    new: String,
}

/// A random edit, unless the text has nothing for the chosen kind of edit to change.
fn edit(rng: &mut Rng, text: &str, words: &[String]) -> Option<Edit> {
    let tokens = Tokens { text, spans: token_spans(text) };
    let at = tokens.choose(rng, |_| true)?;
    let other = tokens.choose(rng, |_| true)?;
    match rng.u8(..20) {
        0..3 => edge_number(rng, &tokens),
        3..6 => nearby_number(rng, &tokens),
        6..9 => change_everywhere(rng, &tokens),
        9..12 => similar_word(rng, &tokens),
        12 => {
            let callee =
                tokens.choose(rng, |at| tokens.is_word(at) && tokens.get(at + 1) == "(")?;
            Some(tokens.replace(callee, rng.choice(words)?))
        }
        13 => {
            let atom = tokens.choose(rng, |at| tokens.is_word(at) || tokens.is_number(at))?;
            Some(tokens.replace(atom, rng.choice(words)?))
        }
        14 | 15 => drop_or_double_item(rng, &tokens),
        // A line is dropped, or stands twice.
        16 => {
            let span = tokens.line(at);
            let new = text[span.clone()].repeat(rng.choice([0, 0, 2])?);
            Some(Edit { span, new })
        }
        17 => swap_lines(&tokens, at.min(other), at.max(other)),
        // A line ends with a clause of the shape of `over x`.
        18 => {
            let line = tokens.line(at);
            let end = line.start + text[line].trim_end().len();
            let new = format!(" {} {}", rng.choice(words)?, tokens.get(other));
            Some(Edit { span: end..end, new })
        }
        _ => {
            let oddity = rng.choice(ODDITIES)?;
            let prefixed = format!("{oddity}{}", tokens.get(at));
            Some(tokens.replace(at, rng.choice(["", oddity, tokens.get(other), &prefixed])?))
        }
    }
}

fn edge_number(rng: &mut Rng, tokens: &Tokens<'_>) -> Option<Edit> {
    let at = tokens.choose(rng, |at| tokens.is_number(at))?;
    let edges: Vec<_> = EDGES.split(' ').collect();
    Some(tokens.replace(at, rng.choice(edges)?))
}

fn nearby_number(rng: &mut Rng, tokens: &Tokens<'_>) -> Option<Edit> {
    let at = tokens.choose(rng, |at| tokens.is_number(at))?;
    let old: i64 = tokens.get(at).parse::<i32>().ok()?.into();
    let new = rng.choice([old + 1, old - 1, old * 2, old / 2, -old, old + 4, old + 64])?;
    Some(tokens.replace(at, &new.to_string()))
}

/// Changes a number or an element type in every place, which keeps shapes and types in agreement.
fn change_everywhere(rng: &mut Rng, tokens: &Tokens<'_>) -> Option<Edit> {
    let dtypes = ["f16", "f32", "f64", "i8", "u8", "i32", "i64", "u64", "bool"];
    let sizes = ["0", "0", "1", "1", "3", "5", "1048576", "2147483648"];
    let number = tokens.choose(rng, |at| tokens.is_number(at))?;
    let (old, new) = match tokens.choose(rng, |at| dtypes.contains(&tokens.get(at))) {
        Some(dtype) if rng.u8(..3) == 0 => (tokens.get(dtype), rng.choice(dtypes)?),
        _ => (tokens.get(number), rng.choice(sizes)?),
    };
    let mut changed = tokens.text.to_string();
    // Going from the back leaves the earlier spans right.
    for span in tokens.spans.iter().rev() {
        if tokens.text[span.clone()] == *old {
            changed.replace_range(span.clone(), new);
        }
    }
    Some(Edit { span: 0..tokens.text.len(), new: changed })
}

/// Replaces a word by another that stands before the same sign, and so is likely to be of its kind.
fn similar_word(rng: &mut Rng, tokens: &Tokens<'_>) -> Option<Edit> {
    let at = tokens.choose(rng, |at| tokens.is_word(at))?;
    let similar = tokens.choose(rng, |other| {
        tokens.is_word(other)
            && tokens.get(other) != tokens.get(at)
            && tokens.get(other + 1) == tokens.get(at + 1)
    })?;
    Some(tokens.replace(at, tokens.get(similar)))
}

/// Drops an item of a list, or has it stand twice.
fn drop_or_double_item(rng: &mut Rng, tokens: &Tokens<'_>) -> Option<Edit> {
    let comma = tokens.choose(rng, |at| tokens.get(at) == "," && at + 1 < tokens.spans.len())?;
    let span = tokens.spans[comma].start..tokens.spans[comma + 1].end;
    let new = tokens.text[span.clone()].repeat(rng.choice([0, 2])?);
    Some(Edit { span, new })
}

/// Swaps the lines of two tokens, unless they are on the same one.
fn swap_lines(tokens: &Tokens<'_>, earlier: usize, later: usize) -> Option<Edit> {
    let first = tokens.line(earlier);
    let second = tokens.line(later);
    let between = tokens.text.get(first.end..second.start)?;
    let span = first.start..second.end;
    Some(Edit { span, new: [&tokens.text[second], between, &tokens.text[first]].concat() })
}

/// A text and its tokens, which are known by their positions.
struct Tokens<'a> {
    text: &'a str,
    spans: Vec<Range<usize>>,
}

impl Tokens<'_> {
    /// A token's text. Past the last token, it is empty.
    fn get(&self, at: usize) -> &str {
        self.spans.get(at).map_or("", |span| &self.text[span.clone()])
    }

    fn is_number(&self, at: usize) -> bool {
        self.get(at).starts_with(|c: char| c.is_ascii_digit())
    }

    fn is_word(&self, at: usize) -> bool {
        self.get(at).starts_with(char::is_alphabetic)
    }

    /// Any of the tokens that are wanted.
    fn choose(&self, rng: &mut Rng, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let wanted: Vec<_> = (0..self.spans.len()).filter(|&at| is_wanted(at)).collect();
        rng.choice(wanted)
    }

    /// The bytes of the line that a token is on, with its line break.
    fn line(&self, at: usize) -> Range<usize> {
        let token = self.spans[at].start;
        let start = self.text[..token].rfind('\n').map_or(0, |before| before + 1);
        let end = self.text[token..].find('\n').map_or(self.text.len(), |rest| token + rest + 1);
        start..end
    }

    fn replace(&self, at: usize, new: &str) -> Edit {
        Edit { span: self.spans[at].clone(), new: new.to_string() }
    }
}
