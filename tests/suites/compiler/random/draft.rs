//! A random graph while it is written.
//!
//! tuck itself types each line as it is added, and an ill-typed line is dropped. So a generator may
//! guess at operands and attributes, and needs no shape inference of its own.

use std::fmt::{self, Display};

use fastrand::Rng;
use tuck_ir::syntax::parse_file;
use tuck_ir::{DType, Dimension, Extent, Type, listed};
use tuck_ops::{Oracle, elaborate};

/// A parameter or a result. It prints as its name.
#[derive(Clone)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) ty: Type,
}

impl Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Adds a few lines that read a variable, and gives their result. It gives `None` if it doesn't
/// suit the variable, and any lines that it has added by then stay.
pub(super) type Recipe = fn(&mut Draft<'_>, &Variable) -> Option<Variable>;

/// A recipe, and how likely it is beside the others.
pub(super) struct Weighted {
    pub(super) weight: usize,
    pub(super) recipe: Recipe,
}

/// Repeats each recipe by its weight, so that a uniform choice among them is a weighted one.
pub(super) fn repeat_by_weight(recipes: &[Weighted]) -> Vec<Recipe> {
    recipes.iter().flat_map(|entry| vec![entry.recipe; entry.weight]).collect()
}

pub(super) struct Draft<'a> {
    pub(super) rng: Rng,
    /// The parameters and the results, in the order that they were made.
    pub(super) variables: Vec<Variable>,
    oracle: &'a dyn Oracle,
    /// The lines that declare bounded dimensions.
    dimensions: String,
    parameters: Vec<String>,
    lines: Vec<String>,
    /// A line with a larger result is dropped.
    max_elements: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, seed: u64, max_elements: usize) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            variables: Vec::new(),
            oracle,
            dimensions: String::new(),
            parameters: Vec::new(),
            lines: Vec::new(),
            max_elements,
        }
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    /// One of the words of a list. A word that is listed twice is twice as likely.
    pub(super) fn word(&mut self, words: &'static str) -> &'static str {
        let words: Vec<_> = words.split(' ').collect();
        self.rng.choice(words).unwrap()
    }

    pub(super) fn sizes(&mut self, count: usize, least: usize, most: usize) -> Vec<usize> {
        (0..count).map(|_| self.rng.usize(least..=most)).collect()
    }

    /// A divisor of a number, unless that is zero.
    pub(super) fn divisor(&mut self, number: usize) -> Option<usize> {
        let divisors: Vec<_> = (1..=number).filter(|&it| number.is_multiple_of(it)).collect();
        self.rng.choice(divisors)
    }

    /// One of the variables so far that has a property.
    pub(super) fn find(&mut self, is_wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let wanted: Vec<_> = self.variables.iter().filter(|it| is_wanted(it)).collect();
        self.rng.choice(wanted).cloned()
    }

    pub(super) fn input(&mut self, dtype: DType, shape: &[usize]) -> Variable {
        self.parameter("x", "", Type::new(dtype, shape))
    }

    pub(super) fn weight(&mut self, dtype: DType, shape: &[usize]) -> Variable {
        self.parameter("w", "weight ", Type::new(dtype, shape))
    }

    /// Declares a bounded dimension.
    pub(super) fn dimension(&mut self, name: &str, low: usize, high: usize) -> Extent {
        let dimension = Dimension { name: name.into(), low, high };
        self.dimensions += &format!("dim {dimension}\n");
        dimension.into()
    }

    /// A parameter whose name starts with `letter`, and whose type follows `keyword`.
    pub(super) fn parameter(&mut self, letter: &str, keyword: &str, ty: Type) -> Variable {
        let name = format!("{letter}{}", self.variables.len());
        self.parameters.push(format!("{name}: {keyword}{ty}"));
        let parameter = Variable { name, ty };
        self.variables.push(parameter.clone());
        parameter
    }

    /// Adds a line with one result, unless it is ill-typed or too large.
    pub(super) fn line(&mut self, expression: String) -> Option<Variable> {
        self.results(1, &expression)?.pop()
    }

    /// Adds a line with `count` results, unless it is ill-typed or one of them is too large.
    pub(super) fn results(&mut self, count: usize, expression: &str) -> Option<Vec<Variable>> {
        let first = self.variables.len();
        let names: Vec<_> = (first..first + count).map(|number| format!("v{number}")).collect();
        let line = format!("  {} = {expression}\n", listed(&names));
        let types = self.infer(&line, &names)?;
        if types.iter().any(|ty| ty.elements() > self.max_elements) {
            return None;
        }
        let results: Vec<_> =
            names.into_iter().zip(types).map(|(name, ty)| Variable { name, ty }).collect();
        self.lines.push(line);
        self.variables.extend(results.clone());
        Some(results)
    }

    /// The types of a line's results, in a graph that has every variable so far as a parameter.
    fn infer(&self, line: &str, results: &[String]) -> Option<Vec<Type>> {
        let scope = listed(self.variables.iter().map(|it| format!("{it}: {}", it.ty)));
        let dimensions = &self.dimensions;
        let text =
            format!("{dimensions}graph main({scope}) {{\n{line}return {}\n}}", listed(results));
        let file = "line.tuck".into();
        let (units, errors) = parse_file(&file, &text);
        assert_eq!(errors, [], "{text}");
        let graph = elaborate(self.oracle, &file, &units).ok()?.graph;
        Some(graph.outputs.iter().map(|output| graph[output.value].ty.clone()).collect())
    }

    /// The results that no line reads.
    pub(super) fn unread(&self) -> Vec<Variable> {
        let is_separator = |c: char| !c.is_alphanumeric();
        let words: Vec<_> = self.lines.iter().flat_map(|line| line.split(is_separator)).collect();
        let mentions = |name: &str| words.iter().filter(|word| **word == name).count();
        let results = self.variables.iter().filter(|it| it.name.starts_with('v'));
        // The one mention is the result's definition.
        results.filter(|result| mentions(&result.name) == 1).cloned().collect()
    }

    /// The graph, which returns each of these variables once.
    pub(super) fn finish(self, outputs: &[Variable]) -> String {
        let mut names: Vec<_> = outputs.iter().map(|output| &output.name).collect();
        names.sort();
        names.dedup();
        self.returning(names)
    }

    /// The graph, whose last line returns these entries in this order.
    pub(super) fn returning(self, entries: impl IntoIterator<Item: Display>) -> String {
        let parameters = listed(self.parameters);
        let lines = self.lines.concat();
        let dimensions = self.dimensions;
        format!(
            "{dimensions}graph main({parameters}) {{\n{lines}  return {}\n}}\n",
            listed(entries)
        )
    }
}
