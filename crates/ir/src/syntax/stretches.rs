//! Finding the stretches of lines that two versions of a text have in common.

use rustc_hash::FxHashMap;

use crate::Span;

/// How many bytes are compared at once. Comparing slices is far quicker than a loop over bytes.
const BLOCK: usize = 256;

/// Whole lines of the old text that are also in the new one.
pub(super) struct Stretch {
    /// Its bytes in the old text.
    pub(super) old: Span,
    /// How much further on it lies in the new text.
    pub(super) distance: isize,
}

/// The stretches that make up as much of `new` as `old` can supply, in the order of `new`.
///
/// It takes linear time, however the texts differ. A line that occurs twice may be matched with the
/// wrong one, which only makes for a shorter stretch.
pub(super) fn common_stretches(old: &str, new: &str) -> Vec<Stretch> {
    let head = common_lines(old, new);
    let tail = common_last_lines(&old[head..], &new[head..]);
    let old_end = old.len() - tail;
    let new_end = new.len() - tail;

    let mut starts = FxHashMap::default();
    let mut start = head;
    for line in old[head..old_end].split_inclusive('\n') {
        starts.entry(line).or_insert(start);
        start += line.len();
    }

    let mut stretches = Vec::new();
    let mut add = |old_start: usize, new_start: usize, length: usize| {
        let distance = new_start as isize - old_start as isize;
        stretches.push(Stretch { old: old_start..old_start + length, distance });
    };
    add(0, 0, head);
    let mut at = head;
    while !starts.is_empty()
        && let Some(line) = new[at..new_end].split_inclusive('\n').next()
    {
        let Some(&start) = starts.get(line) else {
            at += line.len();
            continue;
        };
        let length = common_lines(&old[start..old_end], &new[at..new_end]).max(line.len());
        add(start, at, length);
        at += length;
    }
    add(old_end, new_end, tail);
    stretches
}

/// The length of the whole lines that both texts start with.
fn common_lines(old: &str, new: &str) -> usize {
    let old = old.as_bytes();
    let new = new.as_bytes();
    let blocks = old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK));
    let mut length = BLOCK * blocks.take_while(|(old, new)| old == new).count();
    length += old[length..].iter().zip(&new[length..]).take_while(|(old, new)| old == new).count();
    old[..length].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1)
}

/// The length of the whole lines that both texts end with.
fn common_last_lines(old: &str, new: &str) -> usize {
    let old = old.as_bytes();
    let new = new.as_bytes();
    let blocks = old.rchunks_exact(BLOCK).zip(new.rchunks_exact(BLOCK));
    let mut length = BLOCK * blocks.take_while(|(old, new)| old == new).count();
    let bytes = old.iter().rev().zip(new.iter().rev()).skip(length);
    length += bytes.take_while(|(old, new)| old == new).count();

    let starts_line = |text: &[u8]| length == text.len() || text[text.len() - length - 1] == b'\n';
    if starts_line(old) && starts_line(new) {
        return length;
    }
    let shared = &old[old.len() - length..];
    shared.iter().position(|&byte| byte == b'\n').map_or(0, |at| length - at - 1)
}
