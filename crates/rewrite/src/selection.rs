//! One form for each class, and the graph that this makes.
//!
//! Reference counts say which classes are computed, so a change of form is priced exactly, sharing
//! included.

use std::collections::BTreeSet;

use tuck_ir::{Graph, Names, Node, Operands, Origin, Output, Provenance, Value};

use crate::choices::{Choices, Cost, Form};
use crate::egraph::Maker;

#[derive(Clone)]
pub(crate) struct Selection<'a> {
    pub(crate) choices: &'a Choices<'a>,
    chosen: Vec<usize>,
    readers: Vec<u32>,
    /// Classes that are computed once for each of their readers.
    pub(crate) unshared: BTreeSet<usize>,
}

impl<'a> Selection<'a> {
    /// Each class in its oldest form.
    pub(crate) fn new(choices: &'a Choices<'a>) -> Self {
        let count = choices.classes.len();
        let mut selection = Self {
            choices,
            chosen: vec![0; count],
            readers: vec![0; count],
            unshared: BTreeSet::new(),
        };
        selection.count(&choices.roots, true);
        selection
    }

    pub(crate) fn chosen(&self, class: usize) -> usize {
        self.chosen[class]
    }

    pub(crate) fn form(&self, class: usize) -> &'a Form {
        &self.choices.classes[class].forms[self.chosen[class]]
    }

    /// The class's form, if anything needs it.
    pub(crate) fn computed(&self, class: usize) -> Option<&'a Form> {
        (self.readers[class] > 0).then(|| self.form(class))
    }

    /// Adds or removes one reader of each class, and gives the cost of those that this makes or
    /// stops being computed.
    pub(crate) fn count(&mut self, classes: &[usize], adds: bool) -> Cost {
        let (mut pending, mut cost) = (classes.to_vec(), Cost::default());
        while let Some(class) = pending.pop() {
            self.readers[class] =
                if adds { self.readers[class] + 1 } else { self.readers[class] - 1 };
            if self.readers[class] == u32::from(adds) {
                cost += self.form(class).cost;
                pending.extend(&self.form(class).operands);
            }
        }
        cost
    }

    /// Gives a class another form, and says what that adds to the cost.
    pub(crate) fn switch(&mut self, class: usize, form: usize) -> Cost {
        let old = self.form(class);
        self.chosen[class] = form;
        let mut change = Cost::default();
        if let Some(new) = self.computed(class) {
            change += new.cost;
            change += self.count(&new.operands, true);
            change -= old.cost;
            change -= self.count(&old.operands, false);
        }
        change
    }

    /// The graph, in the order of the source, and the class of each of its values.
    pub(crate) fn graph(&self) -> (Graph, Vec<usize>) {
        let Choices { graph: source, class_of, classes, .. } = self.choices;
        let mut writer = Writer {
            selection: self,
            graph: Graph::default(),
            classes: Vec::new(),
            values: vec![None; classes.len()],
            names: None,
            absorbed: self.absorbed(),
        };
        for (value, node) in source.iter() {
            let class = class_of[value];
            if node.op.is_parameter() {
                writer.values[class].get_or_insert(value);
                writer.push(class, node.clone());
            } else if self.readers[class] > 0
                && (!self.unshared.contains(&class) || self.choices.roots.contains(&class))
            {
                writer.emit(class, value);
            }
        }
        let output =
            |output: &Output| Some(output.moved_to(writer.values[class_of[output.value]]?));
        writer.graph.outputs = source.outputs.iter().filter_map(output).collect();
        (writer.graph, writer.classes)
    }

    /// For each class, the values that are no longer computed because its form does their work.
    fn absorbed(&self) -> Vec<Operands> {
        let Choices { graph, class_of, classes, .. } = self.choices;
        let (mut absorbed, mut heirs) =
            (vec![Operands::new(); classes.len()], vec![None; graph.nodes.len()]);
        for (value, node) in graph.iter().rev().filter(|(_, node)| !node.op.is_source()) {
            let class = class_of[value];
            let heir = if self.readers[class] > 0 { Some(class) } else { heirs[value] };
            heir.filter(|&heir| heir != class)
                .into_iter()
                .for_each(|heir| absorbed[heir].push(value));
            node.operands.iter().for_each(|operand| heirs[*operand] = heir.or(heirs[*operand]));
        }
        absorbed
    }
}

struct Writer<'s, 'a> {
    selection: &'s Selection<'a>,
    graph: Graph,
    classes: Vec<usize>,
    /// The latest value made for each class.
    values: Vec<Option<Value>>,
    names: Option<Names>,
    absorbed: Vec<Operands>,
}

impl Writer<'_, '_> {
    fn push(&mut self, class: usize, node: Node) -> Value {
        self.graph.nodes.push(node);
        self.classes.push(class);
        Value::at(self.classes.len() - 1)
    }

    /// Writes a class after whatever it needs. New values are named after `cause`.
    fn emit(&mut self, class: usize, cause: Value) {
        let selection = self.selection;
        let mut pending = vec![(class, Operands::new())];
        let mut made = self.values[class];
        while let Some((class, mut operands)) =
            pending.pop().filter(|top| self.values[class].is_none() || top.0 != class)
        {
            operands.extend(made.take());
            match selection.form(class).operands.get(operands.len()) {
                Some(&next) => {
                    pending.push((class, operands));
                    made = self.values[next].filter(|_| !selection.unshared.contains(&next));
                    pending.extend(made.is_none().then(|| (next, Operands::new())));
                }
                None => {
                    let node = self.node(class, operands, cause);
                    made = Some(self.push(class, node));
                    self.values[class] = made;
                }
            }
        }
    }

    fn node(&mut self, class: usize, operands: Operands, cause: Value) -> Node {
        let (choices, form) = (self.selection.choices, self.selection.form(class));
        let (source, sources) = (choices.graph, &choices.classes[class].sources);
        let own = match form.maker {
            Maker::Source(value) => Some(value),
            _ => sources.first().copied(),
        };
        let name = match own.filter(|_| self.values[class].is_none()) {
            Some(value) => source[value].name.clone(),
            None => self
                .names
                .get_or_insert_with(|| tuck_ops::taken_names(source))
                .fresh(&source[own.unwrap_or(cause)].name),
        };
        let is_shared = |value: Value| {
            sources.iter().any(|&other| other != value && source[other].op == source[value].op)
                && !source[value].op.is_source()
        };
        let by = match form.maker {
            Maker::Source(value) if is_shared(value) && form.cost.flops > 0 => {
                Some(Provenance::Sharing)
            }
            Maker::Source(value) => source[value].origin.by.clone(),
            Maker::Body(value) => source[value]
                .origin
                .by
                .clone()
                .or_else(|| Some(Provenance::Named(source[value].op.label().into()))),
            Maker::Rule(rule) => Some(Provenance::Named(choices.rules.name(rule).clone())),
        };
        let stands_for = self.absorbed[class]
            .iter()
            .rev()
            .chain(sources)
            .filter(|_| !form.meaning.op.is_source());
        let sources = stands_for
            .flat_map(|&value| source[value].known_as())
            .filter(|&other| *other != name)
            .cloned()
            .collect();
        let placement = match form.maker {
            Maker::Source(value) | Maker::Body(value) => source[value].origin.placement,
            Maker::Rule(_) => own.and_then(|value| source[value].origin.placement),
        };
        Node {
            name,
            op: form.meaning.op.clone(),
            operands,
            ty: form.meaning.result.clone(),
            origin: Origin { sources, by, placement },
        }
    }
}
