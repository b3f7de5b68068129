//! Short forms of long tensor names, for text that is read in a terminal.
//!
//! Exporters name a tensor by its whole path through the model, which can take hundreds of
//! characters. A short form keeps the name's start and end, with `…` between. Where to cut is
//! chosen for each name so that no other name of the model fits the same start and end. A short
//! form therefore stands for one tensor, and can be given back to `tuck explain`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::syntax::split_piece;
use tuck_program::Program;

use crate::figures::names_of;

/// A name of up to this many characters is left whole.
const LONGEST_WHOLE: usize = 48;

/// How many characters a short form keeps. Each later figure is for the names that the one before
/// can't tell apart.
const KEPT: [usize; 3] = [40, 48, 56];

/// The short form of each long name of one model.
pub struct ShortNames {
    /// By whole name, without the number of a piece.
    short: FxHashMap<String, String>,
    /// The most backticks that one of those names holds.
    most_backticks: usize,
}

impl ShortNames {
    /// Covers the names of the model as it was read, and those of its program.
    pub fn of(compilation: &Compilation<'_>, program: &Program) -> Outcome<Self> {
        let source = compilation.model()?.ir.graph();
        let graph = &program.plan.graph;
        let nodes = source.nodes.iter().chain(&graph.nodes);
        let values = nodes.flat_map(names_of);
        let outputs = graph.outputs.iter().map(|output| &output.name);
        Ok(Self::new(values.chain(outputs).map(|name| &**name)))
    }

    /// Covers just these names.
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        // The pieces of a value share its short form, and each keeps its own number.
        let mut stems = BTreeSet::new();
        for name in names {
            let (stem, _) = split_piece(name);
            if stem.len() > KEPT[0] {
                stems.insert(stem);
            }
        }

        let stems: Vec<Vec<char>> = stems.into_iter().map(|stem| stem.chars().collect()).collect();
        let short = short_forms(&stems);
        let most_backticks = short.keys().map(|name| name.matches('`').count()).max().unwrap_or(0);
        Self { short, most_backticks }
    }

    /// The short form of a name, or the name itself if it needs none.
    pub fn shorten(&self, name: &str) -> String {
        self.short_form(name).unwrap_or_else(|| name.into())
    }

    fn short_form(&self, name: &str) -> Option<String> {
        let (stem, piece) = split_piece(name);
        Some(format!("{}{piece}", self.short.get(stem)?))
    }

    /// The name that a short form stands for. Any other name is given back as it is.
    pub fn expand(&self, name: &str) -> String {
        let (stem, piece) = split_piece(name);
        match self.short.iter().find(|(_, short)| *short == stem) {
            Some((whole, _)) => format!("{whole}{piece}"),
            None => name.into(),
        }
    }

    /// Shortens each name that stands between backticks in a text.
    pub(crate) fn shorten_within(&self, text: &str) -> String {
        let mut shortened = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('`') {
            shortened += before;
            shortened += "`";
            rest = after;
            // A name may itself hold backticks, so the next one needn't be the one that ends it.
            for (end, _) in after.match_indices('`').take(self.most_backticks + 1) {
                if let Some(short) = self.short_form(&after[..end]) {
                    shortened += &short;
                    rest = &after[end..];
                    break;
                }
            }
        }
        shortened + rest
    }
}

/// How many characters to keep from each end of a name.
#[derive(Clone, Copy)]
struct Elision {
    head: usize,
    tail: usize,
}

impl Elision {
    /// Every way to keep `kept` characters, the most even first.
    fn keeping(kept: usize) -> Vec<Self> {
        let mut elisions: Vec<_> =
            (0..=kept).step_by(2).map(|head| Self { head, tail: kept - head }).collect();
        elisions.sort_by_key(|elision| elision.head.abs_diff(elision.tail));
        elisions
    }

    /// The name with `gap` in place of its middle, unless nothing would be left out.
    fn apply(self, name: &[char], gap: &str) -> Option<String> {
        if name.len() <= self.head + self.tail {
            return None;
        }
        let head = String::from_iter(&name[..self.head]);
        let tail = String::from_iter(&name[name.len() - self.tail..]);
        Some(format!("{head}{gap}{tail}"))
    }
}

/// A distinct short form for each of these distinct names that gains from one.
fn short_forms(names: &[Vec<char>]) -> FxHashMap<String, String> {
    let mut forms = FxHashMap::default();
    let mut pending: Vec<_> = names.iter().filter(|name| name.len() > LONGEST_WHOLE).collect();

    for kept in KEPT {
        // To lose only a character or two is not worth the `…`.
        pending.retain(|name| name.len() > kept + 4);
        for elision in Elision::keeping(kept) {
            if pending.is_empty() {
                return forms;
            }
            // Names that already have a form are counted too, or this one could be misread as them.
            let mut matches = FxHashMap::<String, usize>::default();
            for form in names.iter().filter_map(|name| elision.apply(name, "…")) {
                *matches.entry(form).or_default() += 1;
            }
            pending.retain(|name| {
                let unique = elision.apply(name, "…").filter(|form| matches[form] == 1);
                let Some(form) = unique else { return true };
                forms.insert(String::from_iter(*name), form);
                false
            });
        }
    }

    // What is left differs only far from both ends, so a number has to tell it apart.
    let even = Elision { head: KEPT[0] / 2, tail: KEPT[0] / 2 };
    for (name, number) in pending.into_iter().zip(1..) {
        if let Some(form) = even.apply(name, &format!("…#{number}…")) {
            forms.insert(String::from_iter(name), form);
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_forms_are_distinct_and_lead_back_wherever_the_names_differ() {
        let base = ['é'; 200];
        let mut names = Vec::new();
        for at in 0..base.len() {
            let mut name = base;
            name[at] = if at % 2 == 0 { 'x' } else { '`' };
            names.push(String::from_iter(name));
        }
        names.push(format!("{}~3", names[0]));

        let table = ShortNames::new(names.iter().map(String::as_str));
        let forms: BTreeSet<_> = names.iter().map(|name| table.shorten(name)).collect();
        assert_eq!(forms.len(), names.len());
        for name in &names {
            let form = table.shorten(name);
            assert!(form.chars().count() < 60, "{form}");
            assert_eq!(table.expand(&form), *name);
            assert_eq!(
                table.shorten_within(&format!("`y` reads `{name}`.")),
                format!("`y` reads `{form}`.")
            );
        }
    }

    #[test]
    fn the_cut_keeps_what_tells_two_names_apart() {
        let name = |layer| format!("/model/encoder/layers.{layer}/attention/query/MatMul_output_0");
        let names = [name(1), name(2), "x".into()];
        let table = ShortNames::new(names.iter().map(String::as_str));
        assert_eq!(table.shorten(&names[0]), "/model/encoder/layers.1/…/MatMul_output_0");
        assert_eq!(table.shorten("x"), "x");
    }
}
