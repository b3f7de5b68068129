//! Finding the words that changed, where some lines replace others.
//!
//! Lines come, go and change places within such a block, so the nth old line need not have become
//! the nth new one. Lines are paired by the words that they share, the most alike first, and each
//! pair is then compared word by word. A line that is like no other is wholly old or new, and none
//! of its words is singled out.

use std::collections::{BTreeSet, HashMap};

use similar::{Algorithm, DiffTag, capture_diff_slices};
use tuck_ir::Span;

/// Each of these is a word of its own, and ends the one before it.
const PUNCTUATION: &str = "()[]{},:;=@";
/// Two lines are compared only if they share a word that at most this many of the new lines have.
/// That is usually a value's name, and it keeps the work linear in the number of lines.
const MAX_LINES_OF_RARE_WORD: usize = 8;
/// The least share of their words that two lines must have in common to be a pair.
const MIN_LIKENESS: f64 = 0.5;

/// For each line on each side, the bytes of its changed words, in order.
pub(super) struct ChangedWords {
    pub(super) old: Vec<Vec<Span>>,
    pub(super) new: Vec<Vec<Span>>,
}

pub(super) fn changed_words(old: &[&str], new: &[&str]) -> ChangedWords {
    let old: Vec<Line<'_>> = old.iter().map(|text| Line::new(text)).collect();
    let new: Vec<Line<'_>> = new.iter().map(|text| Line::new(text)).collect();
    let mut changed =
        ChangedWords { old: vec![Vec::new(); old.len()], new: vec![Vec::new(); new.len()] };
    for pair in pairs(&old, &new) {
        let before = &old[pair.old];
        let after = &new[pair.new];
        for edit in capture_diff_slices(Algorithm::Myers, &before.words, &after.words) {
            if edit.tag() != DiffTag::Equal {
                changed.old[pair.old].extend(covering(&before.spans[edit.old_range()]));
                changed.new[pair.new].extend(covering(&after.spans[edit.new_range()]));
            }
        }
    }
    changed
}

/// The bytes from the first of some words to the last, if there are any.
fn covering(words: &[Span]) -> Option<Span> {
    Some(words.first()?.start..words.last()?.end)
}

/// A line, split into words.
struct Line<'a> {
    words: Vec<&'a str>,
    /// The bytes of each word.
    spans: Vec<Span>,
    /// The words without the punctuation, which all lines have much the same of.
    vocabulary: BTreeSet<&'a str>,
}

impl<'a> Line<'a> {
    fn new(text: &'a str) -> Self {
        let mut spans: Vec<Span> = Vec::new();
        let mut is_in_word = false;
        for (start, c) in text.char_indices() {
            let end = start + c.len_utf8();
            let is_letter = !c.is_whitespace() && !PUNCTUATION.contains(c);
            match spans.last_mut() {
                Some(word) if is_in_word && is_letter => word.end = end,
                _ if c.is_whitespace() => {}
                _ => spans.push(start..end),
            }
            is_in_word = is_letter;
        }
        let words: Vec<&str> = spans.iter().map(|span| &text[span.clone()]).collect();
        let vocabulary = words.iter().copied().filter(|word| !PUNCTUATION.contains(word)).collect();
        Self { words, spans, vocabulary }
    }

    /// From 0 for no word in common, to 1 for all.
    fn likeness(&self, other: &Self) -> f64 {
        let shared = self.vocabulary.intersection(&other.vocabulary).count();
        (2 * shared) as f64 / (self.vocabulary.len() + other.vocabulary.len()) as f64
    }
}

/// An old line and a new one, by their positions.
struct Pair {
    old: usize,
    new: usize,
    likeness: f64,
}

/// Which new line each old one became. No line is in two pairs.
fn pairs(old: &[Line<'_>], new: &[Line<'_>]) -> Vec<Pair> {
    let mut candidates = candidates(old, new);
    // The sort is stable, so lines that are equally alike pair up in their order.
    candidates.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));

    let mut is_old_taken = vec![false; old.len()];
    let mut is_new_taken = vec![false; new.len()];
    let mut pairs = Vec::new();
    for pair in candidates {
        if !is_old_taken[pair.old] && !is_new_taken[pair.new] {
            is_old_taken[pair.old] = true;
            is_new_taken[pair.new] = true;
            pairs.push(pair);
        }
    }
    pairs
}

/// The pairs that share a rare word and are alike enough, in the order of their lines.
fn candidates(old: &[Line<'_>], new: &[Line<'_>]) -> Vec<Pair> {
    let mut lines_of_word: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, line) in new.iter().enumerate() {
        for word in &line.vocabulary {
            lines_of_word.entry(word).or_default().push(position);
        }
    }
    lines_of_word.retain(|_, lines| lines.len() <= MAX_LINES_OF_RARE_WORD);

    let mut candidates = Vec::new();
    for (position, line) in old.iter().enumerate() {
        let sharing = line.vocabulary.iter().filter_map(|word| lines_of_word.get(word));
        let others: BTreeSet<usize> = sharing.flatten().copied().collect();
        for other in others {
            let likeness = line.likeness(&new[other]);
            if likeness >= MIN_LIKENESS {
                candidates.push(Pair { old: position, new: other, likeness });
            }
        }
    }
    candidates
}
