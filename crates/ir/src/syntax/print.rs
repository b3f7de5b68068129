//! Graphs and plans as text that parses back.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use rustc_hash::FxHashSet;

use super::cursor::is_keyword;
use super::lexer::{is_word_start, word_length};
use super::{Form, fold_loops};
use crate::{
    Body, BodyOperand, Graph, Name, Names, Op, OpKind, Plan, Storage, Value, Variant, View, Whole,
    listed,
};

/// Words that mean something else in some of the places where a printed name stands.
const AMBIGUOUS: [&str; 4] = ["piece", "not", "start", "end"];

/// `text` between quotes, with what would end or garble it escaped.
pub fn enclosed(text: &str, quote: char) -> String {
    let mut enclosed = String::from(quote);
    for c in text.chars() {
        let _ = match c {
            _ if c == quote || c == '\\' => write!(enclosed, "\\{c}"),
            _ if c.is_control() => write!(enclosed, "\\u{:04x}", u32::from(c)),
            _ => enclosed.write_char(c),
        };
    }
    enclosed.push(quote);
    enclosed
}

/// A name as its stem and the number of its piece, which may be empty: `h~3` is `h` and `~3`.
pub fn split_piece(name: &str) -> (&str, &str) {
    let is_number =
        |digits: &str| digits.parse::<u32>().is_ok_and(|number| number.to_string() == digits);
    name.rfind('~')
        .filter(|&at| is_number(&name[at + 1..]))
        .map_or((name, ""), |at| name.split_at(at))
}

/// A name as programs write it: in backticks, unless it is an identifier.
pub fn quoted(name: &str) -> String {
    let (stem, piece) = split_piece(name);
    let is_identifier = stem.starts_with(is_word_start) && word_length(stem) == stem.len();
    if is_identifier && !is_keyword(stem) && !AMBIGUOUS.contains(&stem) {
        name.into()
    } else {
        enclosed(stem, '`') + piece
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
            let result =
                (call.function.graph.outputs.len() > 1).then(|| format!("result={}", call.result));
            format!(
                "{}({})",
                quoted(&call.function.name),
                listed(operands.iter().cloned().chain(result))
            )
        }
    }
}

/// A body as one expression, after a binding for each step that is read more than once.
fn print_body(body: &Body, outer: &[String]) -> String {
    let taken: Vec<Name> = outer.iter().map(|name| name.as_str().into()).collect();
    let mut names: Names = taken.iter().collect();
    let (mut bindings, mut texts) = (String::new(), Vec::<String>::new());
    for (index, step) in body.steps().iter().enumerate() {
        let operand = |operand: &BodyOperand| match operand {
            BodyOperand::Outer(position) => outer[*position].clone(),
            BodyOperand::Step(earlier) => texts[*earlier].clone(),
            BodyOperand::Literal(tensor) => tensor.to_string(),
        };
        let text =
            print_expression(&step.op, &step.operands.iter().map(operand).collect::<Vec<_>>());
        let reads = body
            .steps()
            .iter()
            .flat_map(|step| &step.operands)
            .filter(|read| **read == BodyOperand::Step(index));
        texts.push(if reads.count() > 1 {
            let name = names.fresh(&"t".into());
            let _ = write!(bindings, "{name} = {text}; ");
            name.to_string()
        } else {
            text
        });
    }
    bindings + texts.last().map_or("", String::as_str)
}

fn print_whole(whole: &Whole) -> String {
    let names: Vec<_> = whole.operands.iter().map(|operand| quoted(&operand.0)).collect();
    let distinct =
        (0..names.len()).filter(|&position| !names[..position].contains(&names[position]));
    let typed = listed(
        distinct.map(|position| format!("{}: {}", names[position], whole.operands[position].1)),
    );
    format!("whole {}({typed}) = {}", quoted(&whole.name), print_expression(&whole.op, &names))
}

struct Printer<'a> {
    graph: &'a Graph,
    storage: Option<&'a [Storage]>,
}

impl Printer<'_> {
    fn name(&self, value: Value) -> String {
        quoted(&self.graph[value].name)
    }

    fn storage_notes(&self, value: Value) -> String {
        let Some(storage) = self.storage.map(|storage| &storage[value.index()]) else {
            return String::new();
        };
        let operand = |&position: &usize| self.name(self.graph[value].operands[position]);
        let mut text = match &storage.variant {
            Variant::Fresh => String::new(),
            Variant::View => " view".into(),
            Variant::Lazy => " lazy".into(),
            Variant::Unset => " unset".into(),
            Variant::Over(position) => format!(" over {}", operand(position)),
            Variant::Holds(positions) => {
                format!(" holds {}", listed(positions.iter().map(operand)))
            }
        };
        if storage.is_remote {
            text += " remote";
        }
        let view = &storage.view;
        if storage.buffer != value || *view != View::dense(&self.graph[value].ty.shape) {
            let _ = write!(text, " @ {}", self.name(storage.buffer));
        }
        if view.offset() != 0 {
            let _ = write!(text, " + {}", view.offset());
        }
        if !view.is_dense() {
            let _ = write!(text, " strides [{}]", listed(view.axes().iter().map(|axis| axis.1)));
        }
        if !storage.after.is_empty() {
            let _ = write!(
                text,
                " after {}",
                listed(storage.after.iter().map(|&earlier| self.name(earlier)))
            );
        }
        if storage.is_merged {
            text += " merged";
        }
        if !storage.within.is_empty() {
            let frames = storage
                .within
                .iter()
                .map(|frame| quoted(&format!("{}~{}", frame.function, frame.number)));
            let _ = write!(text, " within {}", listed(frames));
        }
        text
    }

    fn definition(&self, value: Value) -> String {
        let node = &self.graph[value];
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.name(operand)).collect();
        let mut text = match node.op.kind() {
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
        text += &self.storage_notes(value);
        if let Some(placement) = node.origin.placement {
            let _ = write!(text, " on {placement}");
        }
        if !node.origin.sources.is_empty() {
            let _ = write!(
                text,
                " from {}",
                listed(node.origin.sources.iter().map(|source| quoted(source)))
            );
        }
        if let Some(by) = &node.origin.by {
            let _ = write!(text, " by {}", quoted(by));
        }
        text
    }

    /// Every definition but the parameters, with each whole ahead of its first piece.
    fn statements(&self) -> Vec<String> {
        let (mut lines, mut declared) = (Vec::new(), FxHashSet::default());
        for (value, node) in self.graph.iter().filter(|(_, node)| !node.op.is_parameter()) {
            if let OpKind::Piece(piece) = node.op.kind()
                && declared.insert(&piece.whole.name)
            {
                lines.push(print_whole(&piece.whole));
            }
            lines.push(self.definition(value));
        }
        lines
    }
}

/// A graph called `main` in one of the three forms, after the functions that it calls. `preamble`
/// holds the lines that go before its statements.
pub fn print_unit(
    form: Form,
    graph: &Graph,
    storage: Option<&[Storage]>,
    preamble: &[String],
) -> String {
    let callees = graph.functions().into_iter().map(|callee| {
        let form = if callee.storage.is_some() { Form::Plan } else { Form::Graph };
        print_named(form, &callee.name, &callee.graph, callee.storage.as_deref(), &[]) + "\n"
    });
    let stand_ins = uncalled(graph, storage).into_iter().map(|name| {
        format!(
            "# Nothing runs this graph.\ngraph {}(nothing: bool[0]) {{\n  return nothing\n}}\n\n",
            quoted(&name)
        )
    });
    stand_ins.chain(callees).chain([print_named(form, "main", graph, storage, preamble)]).collect()
}

/// The functions whose code is moved but never runs. Their graphs are gone, but their names must
/// still be defined.
fn uncalled(graph: &Graph, storage: Option<&[Storage]>) -> BTreeSet<Name> {
    let functions = graph.functions();
    let nodes = functions.iter().flat_map(|function| &function.graph.nodes).chain(&graph.nodes);
    let mut moved: BTreeSet<Name> =
        nodes.filter_map(|node| node.op.moved_function().cloned()).collect();
    let frames = storage
        .into_iter()
        .flatten()
        .flat_map(|storage| &storage.within)
        .map(|frame| &frame.function);
    frames
        .chain(functions.iter().map(|function| &function.name))
        .for_each(|name| _ = moved.remove(name));
    moved
}

fn print_named(
    form: Form,
    name: &str,
    graph: &Graph,
    storage: Option<&[Storage]>,
    preamble: &[String],
) -> String {
    const LINE: usize = 100;
    let printer = Printer { graph, storage };
    let parameters = graph.iter().filter(|(_, node)| node.op.is_parameter());
    let parameters: Vec<_> = parameters.map(|(value, _)| printer.definition(value)).collect();
    let head = format!("{} {}", form.keyword(), quoted(name));
    let mut text = format!("{head}({}) {{\n", listed(&parameters));
    if text.len() > LINE {
        text = format!("{head}(\n  {},\n) {{\n", parameters.join(",\n  "));
    }
    for line in preamble.iter().chain(&fold_loops(&printer.statements())) {
        let _ = writeln!(text, "{}{line}", if line.is_empty() { "" } else { "  " });
    }
    let outputs = graph.outputs.iter().map(|output| {
        let renamed = (graph[output.value].name != output.name)
            .then(|| format!(" as {}", quoted(&output.name)));
        let into = output.into.as_ref().map(|weight| format!(" into {}", quoted(weight)));
        printer.name(output.value) + &renamed.unwrap_or_default() + &into.unwrap_or_default()
    });
    let outputs: Vec<_> = outputs.collect();
    let is_long = graph.results().count() < outputs.len() && listed(&outputs).len() > LINE;
    text + &format!("  return {}\n}}\n", outputs.join(if is_long { ",\n    " } else { ", " }))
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
