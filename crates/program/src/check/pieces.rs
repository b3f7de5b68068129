//! The proof that a split graph computes the values of the unsplit one.
//!
//! Each value is some region of some whole. A piece must read exactly the regions that it needs,
//! a `join` must put adjacent regions of one whole together, and every other reader needs all of
//! it.

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, OpKind, Piece, Region, Value, Whole};
use tuck_ops::{Checked, Oracle, Primitive, Read, Restriction};

use super::fault;
use super::regions::{computes_region, sum_length};

#[derive(Clone, Copy, PartialEq)]
enum Of<'a> {
    Value(Value),
    Whole(&'a Name),
}

/// What a value's elements are.
#[derive(Clone, PartialEq)]
struct Part<'a> {
    of: Of<'a>,
    region: Region,
    /// How much of the whole's sum it holds, while that is not all of it.
    summed: Option<usize>,
    /// The shape of what it is a part of.
    shape: Vec<usize>,
}

impl<'a> Part<'a> {
    fn all(of: Of<'a>, shape: &[usize]) -> Self {
        Self { of, region: Region::whole(shape), summed: None, shape: shape.into() }
    }

    fn is_complete(&self) -> bool {
        matches!(self.of, Of::Value(_)) || *self == Self::all(self.of, &self.shape)
    }
}

struct Tracer<'a> {
    oracle: &'a dyn Oracle,
    graph: &'a Graph,
    parts: Vec<Part<'a>>,
    /// What each name stands for. An operand that a later pass renamed is bound where it is first
    /// read.
    named: FxHashMap<&'a Name, Of<'a>>,
}

pub(super) fn check(oracle: &dyn Oracle, graph: &Graph) -> Checked<()> {
    let mut wholes: FxHashMap<&Name, &Whole> = FxHashMap::default();
    for node in &graph.nodes {
        if let OpKind::Piece(piece) = node.op.kind()
            && **wholes.entry(&piece.whole.name).or_insert(&piece.whole) != *piece.whole
        {
            return Err(fault(&node.name, "disagrees with another piece on what their whole is"));
        }
    }
    if wholes.is_empty() {
        return Ok(());
    }
    let values = graph.iter().map(|(value, node)| (&node.name, Of::Value(value)));
    let named = values.chain(wholes.keys().map(|&name| (name, Of::Whole(name)))).collect();
    let mut tracer = Tracer { oracle, graph, parts: Vec::new(), named };
    for value in graph.values() {
        let part = tracer.part(value)?;
        tracer.parts.push(part);
    }
    match graph.outputs.iter().find(|output| !tracer.parts[output.value].is_complete()) {
        Some(output) => {
            Err(fault(&graph[output.value].name, "is an output, but only a piece of a value"))
        }
        None => Ok(()),
    }
}

impl<'a> Tracer<'a> {
    fn part(&mut self, value: Value) -> Checked<Part<'a>> {
        let node = &self.graph[value];
        if let OpKind::Piece(piece) = node.op.kind() {
            return self.piece(value, piece);
        }
        let mut operands = node.operands.iter().map(|operand| &self.parts[*operand]);
        let moved = match self.oracle.meaning(self.graph, value)?.primitive() {
            Some(Primitive::Cut(cut)) => operands.clone().next().cloned().map(|mut part| {
                let start = part.region.0[cut.axis].start;
                part.region.0[cut.axis] = start + cut.start..start + cut.end;
                part
            }),
            Some(Primitive::Join(join)) => operands
                .clone()
                .map(|part| Some(part.clone()))
                .reduce(|a, b| joined(a?, &b?, join.axis))
                .flatten(),
            _ => None,
        };
        let own =
            operands.all(Part::is_complete).then(|| Part::all(Of::Value(value), &node.ty.shape));
        moved.or(own).ok_or_else(|| {
            fault(&node.name, "reads a value of which some piece is missing or out of place")
        })
    }

    fn piece(&mut self, value: Value, piece: &'a Piece) -> Checked<Part<'a>> {
        let node = &self.graph[value];
        let (whole, restriction) = Restriction::of_piece(self.oracle, piece)?;
        let local = self.oracle.meaning(self.graph, value)?;
        if !computes_region(&whole, &local, &piece.region, &restriction.reads) {
            let what = format!("doesn't compute the region {} of its whole", piece.region);
            return Err(fault(&node.name, what));
        }
        let mut own = Part::all(Of::Whole(&piece.whole.name), &whole.result.shape);
        let (region, sum) = piece.region.0.split_at(whole.result.rank());
        for (read, operand) in restriction.reads.iter().zip(&node.operands) {
            let found = &self.parts[*operand];
            let wanted = match read {
                Read::Partial => {
                    Part { summed: sum.first().map(|range| range.start), ..own.clone() }
                }
                Read::Operand(_, region) if region.is_empty() => continue,
                Read::Operand(position, region) => {
                    let (name, ty) = &piece.whole.operands[*position];
                    Part {
                        region: region.clone(),
                        ..Part::all(*self.named.entry(name).or_insert(found.of), &ty.shape)
                    }
                }
            };
            if *found != wanted {
                return Err(fault(
                    &node.name,
                    format!(
                        "reads `{}`, which is not the region {} that it needs",
                        self.graph[*operand].name, wanted.region
                    ),
                ));
            }
        }
        own.region = Region(region.into());
        own.summed =
            sum.first().map(|range| range.end).filter(|&end| Some(end) != sum_length(&whole));
        Ok(own)
    }
}

fn joined<'a>(mut first: Part<'a>, next: &Part<'a>, axis: usize) -> Option<Part<'a>> {
    let (before, after) = (first.region.0[axis].clone(), next.region.0[axis].clone());
    first.region.0[axis] = after.clone();
    let is_adjacent = before.end == after.start && first == *next;
    first.region.0[axis] = before.start..after.end;
    is_adjacent.then_some(first)
}
