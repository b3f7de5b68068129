//! Graphs and plans as text that parses back.

use std::collections::BTreeSet;
use std::fmt;

use rustc_hash::FxHashSet;

use super::anchors::Anchors;
use super::ast::Form;
use super::loops::fold_loops;
use super::names::{enclosed, quoted};
use super::wrap::{LINE_WIDTH, NOTE_BREAK, push_wrapped};
use crate::{
    Body, BodyOperand, Graph, Name, Names, Op, OpKind, Plan, Provenance, Storage, Value, ValueMap,
    Variant, Whole, listed,
};

/// What follows `by`. A rule or a function that is called `lower` must not read back as the pass.
fn print_provenance(provenance: &Provenance) -> String {
    match provenance {
        Provenance::Named(name) if Provenance::from_keyword(name).is_some() => enclosed(name, '`'),
        _ => quoted(provenance.as_str()),
    }
}

/// An op applied to operands that are already text.
fn print_expression(op: &Op, operands: &[String]) -> String {
    match op.kind() {
        OpKind::Input | OpKind::Weight => op.label(),
        OpKind::Constant(tensor) => tensor.to_string(),
        OpKind::Named { name, attributes } => {
            let given = attributes.iter().filter(|attribute| !attribute.implied);
            let given = given.map(|attribute| format!("{}={}", attribute.name, attribute.value));
            format!("{name}({})", listed(operands.iter().cloned().chain(given)))
        }
        OpKind::Fused(body) => format!("fused {{ {} }}", print_body(body, operands)),
        OpKind::Piece(piece) => {
            format!("piece {}{}({})", quoted(&piece.whole.name), piece.region, listed(operands))
        }
        OpKind::Call(call) => {
            let mut arguments = operands.to_vec();
            if call.function.graph().outputs.len() > 1 {
                arguments.push(format!("result={}", call.result));
            }
            format!("{}({})", quoted(&call.function.name), listed(arguments))
        }
    }
}

/// A body as one expression, after a binding for each step that is read more than once.
fn print_body(body: &Body, outer: &[String]) -> String {
    // A binding must not hide an operand.
    let taken: Vec<Name> = outer.iter().map(|name| name.as_str().into()).collect();
    let mut names: Names = taken.iter().collect();

    let mut bindings = String::new();
    // What a later step writes to read each step: its binding's name, or else its whole expression.
    let mut texts: Vec<String> = Vec::new();
    for (index, step) in body.steps().iter().enumerate() {
        let operands = step.operands.iter().map(|operand| match operand {
            BodyOperand::Outer(position) => outer[*position].clone(),
            BodyOperand::Step(earlier) => texts[*earlier].clone(),
            BodyOperand::Literal(tensor) => tensor.to_string(),
        });
        let text = print_expression(&step.op, &operands.collect::<Vec<_>>());

        let all_reads = body.steps().iter().flat_map(|step| &step.operands);
        if all_reads.filter(|read| **read == BodyOperand::Step(index)).count() > 1 {
            let name = names.fresh(&"t".into());
            bindings += &format!("{name} = {text}; ");
            texts.push(name.to_string());
        } else {
            texts.push(text);
        }
    }
    bindings + texts.last().map_or("", String::as_str)
}

/// `whole y(x: f32[8]) = add(x, x)`
fn print_whole(whole: &Whole) -> String {
    let mut operands = Vec::new();
    let mut parameters = Vec::new();
    for (name, ty) in &whole.operands {
        let name = quoted(name);
        if !operands.contains(&name) {
            parameters.push(format!("{name}: {ty}"));
        }
        operands.push(name);
    }
    let definition = print_expression(&whole.op, &operands);
    format!("whole {}({}) = {definition}", quoted(&whole.name), listed(parameters))
}

/// Prints one graph, or with its storage one plan.
struct UnitPrinter<'a> {
    graph: &'a Graph,
    /// A graph has none.
    storage: Option<(&'a ValueMap<Storage>, Anchors<'a>)>,
}

impl<'a> UnitPrinter<'a> {
    fn new(graph: &'a Graph, storage: Option<&'a ValueMap<Storage>>) -> Self {
        Self { graph, storage: storage.map(|storage| (storage, Anchors::new(graph, storage))) }
    }

    fn name(&self, value: Value) -> String {
        quoted(&self.graph[value].name)
    }

    fn storage_notes(&self, value: Value) -> Vec<String> {
        let Some((storage, anchors)) = &self.storage else { return Vec::new() };
        let storage = &storage[value];
        let operand = |&position: &usize| self.name(self.graph[value].operands[position]);
        let mut notes = Vec::from_iter(match &storage.variant {
            Variant::Fresh => None,
            Variant::View => Some("view".into()),
            Variant::Lazy => Some("lazy".into()),
            Variant::Unset => Some("unset".into()),
            Variant::Over(position) => Some(format!("over {}", operand(position))),
            Variant::Overlaps { operand: position, lead, sweep } => {
                Some(format!("overlaps {} lead {lead} {sweep}", operand(position)))
            }
            Variant::Holds(held) => Some(format!("holds {}", listed(held.iter().map(operand)))),
        });
        if storage.is_remote {
            notes.push("remote".into());
        }

        let place = anchors.place_note(value);
        match notes.last_mut() {
            // A sign can't start a line, so the offset stays with the variant.
            Some(last) if place.starts_with(['+', '-']) => *last += &format!(" {place}"),
            _ if place.is_empty() => {}
            _ => notes.push(place),
        }

        if !storage.after.is_empty() {
            let earlier = storage.after.iter().map(|&earlier| self.name(earlier));
            notes.push(format!("after {}", listed(earlier)));
        }
        if storage.is_merged {
            notes.push("merged".into());
        }
        if !storage.within.is_empty() {
            let frames = storage
                .within
                .iter()
                .map(|frame| quoted(&format!("{}~{}", frame.function, frame.number)));
            notes.push(format!("within {}", listed(frames)));
        }
        notes
    }

    /// What a value is, and then each of its notes.
    fn phrases(&self, value: Value) -> Vec<String> {
        let node = &self.graph[value];
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.name(operand)).collect();
        let goes_into_it = |output: &crate::Output| output.into.as_ref() == Some(&node.name);
        let definition = match node.op.kind() {
            OpKind::Input if self.graph.outputs.iter().any(goes_into_it) => {
                format!("{}: state {}", self.name(value), node.ty)
            }
            OpKind::Input => format!("{}: {}", self.name(value), node.ty),
            OpKind::Weight => format!("{}: weight {}", self.name(value), node.ty),
            OpKind::Constant(tensor) if node.ty.rank() > 0 => {
                format!("{} = {tensor}", self.name(value))
            }
            _ => format!(
                "{}: {} = {}",
                self.name(value),
                node.ty,
                print_expression(&node.op, &operands)
            ),
        };

        let mut phrases = vec![definition];
        phrases.extend(self.storage_notes(value));
        if let Some(placement) = node.origin.placement {
            phrases.push(format!("on {placement}"));
        }
        if !node.origin.sources.is_empty() {
            let sources = node.origin.sources.iter().map(|source| quoted(source));
            phrases.push(format!("from {}", listed(sources)));
        }
        if let Some(by) = &node.origin.by {
            phrases.push(format!("by {}", print_provenance(by)));
        }
        phrases
    }

    /// Every definition but the parameters, with each whole ahead of its first piece.
    fn statements(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut declared = FxHashSet::default();
        for (value, node) in self.graph.iter().filter(|(_, node)| !node.op.is_parameter()) {
            if let OpKind::Piece(piece) = node.op.kind()
                && declared.insert(&piece.whole.name)
            {
                lines.push(print_whole(&piece.whole));
            }
            lines.push(self.phrases(value).join(NOTE_BREAK));
        }
        lines
    }

    /// `graph main(x: f32[4]) {`
    fn heading(&self, form: Form, name: &str) -> String {
        let parameters = self.graph.iter().filter(|(_, node)| node.op.is_parameter());
        let parameters: Vec<_> =
            parameters.map(|(value, _)| self.phrases(value).join(" ")).collect();
        let opening = format!("{} {}", form.keyword(), quoted(name));
        let one_line = format!("{opening}({}) {{\n", listed(&parameters));
        if one_line.len() <= LINE_WIDTH {
            return one_line;
        }
        format!("{opening}(\n  {},\n) {{\n", parameters.join(",\n  "))
    }

    /// `return y as z, next into w`
    fn return_line(&self) -> String {
        let mut outputs = Vec::new();
        for output in &self.graph.outputs {
            let mut text = self.name(output.value);
            if self.graph[output.value].name != output.name {
                text += &format!(" as {}", quoted(&output.name));
            }
            if let Some(weight) = &output.into {
                text += &format!(" into {}", quoted(weight));
            }
            outputs.push(text);
        }
        format!("return {}", listed(outputs))
    }

    fn unit(&self, form: Form, name: &str, preamble: &[String]) -> String {
        let mut text = self.heading(form, name);
        for line in preamble.iter().chain(&fold_loops(&self.statements())) {
            push_wrapped(&mut text, line);
        }
        push_wrapped(&mut text, &self.return_line());
        text + "}\n"
    }
}

/// A graph called `main` in one of the three forms, after the functions that it calls. `preamble`
/// holds the lines that go before its statements.
pub fn print_unit(
    form: Form,
    graph: &Graph,
    storage: Option<&ValueMap<Storage>>,
    preamble: &[String],
) -> String {
    let mut text = String::new();
    for dimension in graph.dimensions() {
        text += &format!("dim {dimension}\n");
    }
    if !text.is_empty() {
        text += "\n";
    }
    for name in uncalled(graph, storage) {
        text += "# Nothing runs this graph.\n";
        text += &format!("graph {}(nothing: bool[0]) {{\n  return nothing\n}}\n\n", quoted(&name));
    }
    for callee in graph.functions() {
        let storage = callee.plan().map(|plan| &plan.storage);
        let form = if storage.is_some() { Form::Plan } else { Form::Graph };
        let printer = UnitPrinter::new(callee.graph(), storage);
        text += &printer.unit(form, &callee.name, &[]);
        text += "\n";
    }
    text + &UnitPrinter::new(graph, storage).unit(form, "main", preamble)
}

/// The functions whose code is moved but never runs. Their graphs are gone, but their names must
/// still be defined.
fn uncalled(graph: &Graph, storage: Option<&ValueMap<Storage>>) -> BTreeSet<Name> {
    let functions = graph.functions();
    let nodes = functions.iter().flat_map(|function| &function.graph().nodes).chain(&graph.nodes);
    let mut moved: BTreeSet<Name> =
        nodes.filter_map(|node| node.op.moved_function().cloned()).collect();

    for function in &functions {
        moved.remove(&function.name);
    }
    // In a program, calls are written out, and only the steps' frames tell of them.
    for frame in storage.into_iter().flatten().flat_map(|storage| &storage.within) {
        moved.remove(&frame.function);
    }
    moved
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&print_unit(Form::Graph, self, None, &[]))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&print_unit(Form::Plan, &self.graph, Some(&self.storage), &[]))
    }
}
