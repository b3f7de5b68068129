//! A random graph while it is written. Each line is typed by tuck itself, so a generator may guess.

use fastrand::Rng;
use tuck_ir::syntax::parse_file;
use tuck_ir::{DType, Type, listed};
use tuck_ops::{Oracle, elaborate};

/// A parameter or a result.
#[derive(Clone)]
pub(super) struct Known {
    pub(super) name: String,
    pub(super) ty: Type,
}

impl std::fmt::Display for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

pub(super) struct Draft<'a> {
    pub(super) rng: Rng,
    /// The parameters and the results, in the order that they were made.
    pub(super) values: Vec<Known>,
    oracle: &'a dyn Oracle,
    parameters: Vec<String>,
    lines: Vec<String>,
    max_elements: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, seed: u64, max_elements: usize) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            values: vec![],
            oracle,
            parameters: vec![],
            lines: vec![],
            max_elements,
        }
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    pub(super) fn word(&mut self, words: &'static str) -> &'static str {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
    }

    pub(super) fn sizes(&mut self, count: usize, least: usize, most: usize) -> Vec<usize> {
        (0..count).map(|_| self.rng.usize(least..=most)).collect()
    }

    /// One of the values so far that has a property.
    pub(super) fn find(&mut self, is_wanted: impl Fn(&Known) -> bool) -> Option<Known> {
        self.rng
            .choice(self.values.iter().filter(|value| is_wanted(value)).collect::<Vec<_>>())
            .cloned()
    }

    pub(super) fn input(&mut self, dtype: DType, shape: &[usize]) -> Known {
        self.parameter("x", "", Type::new(dtype, shape))
    }

    pub(super) fn weight(&mut self, dtype: DType, shape: &[usize]) -> Known {
        self.parameter("w", "weight ", Type::new(dtype, shape))
    }

    fn parameter(&mut self, letter: &str, kind: &str, ty: Type) -> Known {
        let name = format!("{letter}{}", self.values.len());
        self.parameters.push(format!("{name}: {kind}{ty}"));
        self.values.push(Known { name, ty });
        self.values[self.values.len() - 1].clone()
    }

    /// Adds a line with one result, unless it is ill-typed or too large.
    pub(super) fn line(&mut self, expression: String) -> Option<Known> {
        self.results(1, &expression)?.pop()
    }

    pub(super) fn results(&mut self, count: usize, expression: &str) -> Option<Vec<Known>> {
        let names: Vec<_> =
            (0..count).map(|result| format!("v{}", self.values.len() + result)).collect();
        let line = format!("  {} = {expression}\n", listed(&names));
        let scope = listed(self.values.iter().map(|value| format!("{value}: {}", value.ty)));
        let (file, text) = (
            "line.tuck".into(),
            format!("graph main({scope}) {{\n{line}return {}\n}}", listed(&names)),
        );
        let (units, errors) = parse_file(&file, &text);
        assert_eq!(errors, [], "{text}");
        let graph = elaborate(self.oracle, &file, &units).ok()?.graph;
        let types = graph.outputs.iter().map(|output| graph[output.value].ty.clone());
        let results: Vec<_> =
            names.into_iter().zip(types).map(|(name, ty)| Known { name, ty }).collect();
        results.iter().all(|result| result.ty.elements() <= self.max_elements).then(|| {
            self.lines.push(line);
            self.values.extend(results.clone());
            results
        })
    }

    /// The results that no line reads.
    pub(super) fn unread(&self) -> Vec<Known> {
        let words: Vec<_> =
            self.lines.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric())).collect();
        let is_unread =
            |value: &&Known| words.iter().filter(|word| **word == value.name).count() == 1;
        self.values
            .iter()
            .filter(|value| value.name.starts_with('v'))
            .filter(is_unread)
            .cloned()
            .collect()
    }

    pub(super) fn finish(self, outputs: &[Known]) -> String {
        let mut names: Vec<_> = outputs.iter().map(|output| &output.name).collect();
        names.sort();
        names.dedup();
        self.returning(names)
    }

    /// The graph, whose last line returns these entries in this order.
    pub(super) fn returning(self, entries: impl IntoIterator<Item: std::fmt::Display>) -> String {
        format!(
            "graph main({}) {{\n{}  return {}\n}}\n",
            listed(self.parameters),
            self.lines.concat(),
            listed(entries)
        )
    }
}
