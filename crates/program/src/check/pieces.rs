//! The proof that a split graph computes the values of the unsplit one.
//!
//! Each value is some region of some whole. A piece must read exactly the regions that it needs,
//! a `join` must put adjacent regions of one whole together, and every other reader needs all of
//! it. A copy is the same region as its operand, so lowering may put one anywhere.
//!
//! A piece that narrows two axes is proved as two cuts: one of the whole, and one of that cut's op.

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, OpKind, Piece, Region, Type, Value, ValueMap, Whole};
use tuck_ops::{Checked, CutOp, Derivation, Meaning, Primitive, Read};

use super::Meanings;
use super::fault::{fault, require};
use super::regions::{
    computes_region, has_epilogue_operands, only_adds_to_head, reads_epilogue, sum_length,
};

/// A tensor of the unsplit graph.
#[derive(Clone, Copy, PartialEq)]
enum UnsplitTensor<'a> {
    /// One that the split graph computes in one step too.
    Value(Value),
    /// One that it computes in pieces, which declare it under this name.
    Whole(&'a Name),
}

/// What a value's elements are.
#[derive(Clone, PartialEq)]
struct TracedRegion<'a> {
    tensor: UnsplitTensor<'a>,
    /// The shape of all of that tensor.
    shape: Vec<usize>,
    region: Region,
    /// How far the tensor's sum has got, while it is not finished.
    summed: Option<PartialSum>,
}

#[derive(Clone, Copy, PartialEq)]
struct PartialSum {
    terms: usize,
    /// Whether its first part has added the operands of the epilogue.
    has_addends: bool,
}

impl<'a> TracedRegion<'a> {
    fn all_of(tensor: UnsplitTensor<'a>, shape: &[usize]) -> Self {
        Self { tensor, shape: shape.into(), region: Region::whole(shape), summed: None }
    }

    /// Whether any op may read it. A cut of an ordinary value is an ordinary value.
    fn is_complete(&self) -> bool {
        matches!(self.tensor, UnsplitTensor::Value(_))
            || *self == Self::all_of(self.tensor, &self.shape)
    }

    /// These indices of one axis, counted from the start of the region.
    fn cut(&self, axis: usize, start: usize, end: usize) -> Self {
        let mut cut = self.clone();
        let Region(ranges) = &mut cut.region;
        let first = ranges[axis].start;
        ranges[axis] = first + start..first + end;
        cut
    }

    /// These indices of every axis, counted from the start of the region.
    fn part(self, Region(ranges): &Region) -> Self {
        let axes = ranges.iter().enumerate();
        axes.fold(self, |part, (axis, range)| part.cut(axis, range.start, range.end))
    }

    /// This region and the next along an axis as one, if they are adjacent and otherwise alike.
    fn joined(mut self, next: &Self, axis: usize) -> Option<Self> {
        let Region(own_ranges) = &self.region;
        let Region(next_ranges) = &next.region;
        let before = own_ranges[axis].clone();
        let after = next_ranges[axis].clone();

        self.region = self.region.with(axis, after.clone());
        if before.end != after.start || self != *next {
            return None;
        }
        self.region = self.region.with(axis, before.start..after.end);
        Some(self)
    }
}

pub(super) fn check(graph: &Graph, meanings: &Meanings) -> Checked<()> {
    let wholes = declared_wholes(graph)?;
    if wholes.is_empty() {
        return Ok(());
    }

    // A whole comes second, and so hides the join that has its name.
    let mut named = FxHashMap::default();
    named.extend(graph.iter().map(|(value, node)| (&node.name, UnsplitTensor::Value(value))));
    named.extend(wholes.into_keys().map(|name| (name, UnsplitTensor::Whole(name))));

    let mut tracer = RegionTracer { graph, meanings, traced: ValueMap::new(), named };
    for (value, node) in graph.iter() {
        let traced = match node.op.kind() {
            OpKind::Piece(piece) => tracer.trace_piece(value, piece)?,
            _ => tracer.trace_other(value)?,
        };
        tracer.traced.push(traced);
    }

    for output in &graph.outputs {
        let is_complete = tracer.traced[output.value].is_complete();
        require(
            is_complete,
            &graph[output.value].name,
            "is an output, but only a piece of a value",
        )?;
    }
    Ok(())
}

fn declared_wholes(graph: &Graph) -> Checked<FxHashMap<&Name, &Whole>> {
    let mut wholes: FxHashMap<&Name, &Whole> = FxHashMap::default();
    for node in &graph.nodes {
        if let OpKind::Piece(piece) = node.op.kind() {
            let first = *wholes.entry(&piece.whole.name).or_insert(&piece.whole);
            let otherwise = "disagrees with another piece on what their whole is";
            require(*first == *piece.whole, &node.name, otherwise)?;
            let is_nested = matches!(first.op.kind(), OpKind::Piece(_));
            require(!is_nested, &node.name, "has a whole that is itself a piece")?;
        }
    }
    Ok(wholes)
}

struct RegionTracer<'a> {
    graph: &'a Graph,
    meanings: &'a Meanings,
    /// For the values so far.
    traced: ValueMap<TracedRegion<'a>>,
    /// What the names in the declaration of a whole stand for. An operand that a later pass renamed
    /// is bound where it is first read.
    named: FxHashMap<&'a Name, UnsplitTensor<'a>>,
}

impl<'a> RegionTracer<'a> {
    /// Traces a node that is not a piece.
    fn trace_other(&self, value: Value) -> Checked<TracedRegion<'a>> {
        let node = &self.graph[value];
        let rearranged = match self.meanings[value].primitive() {
            Some(Primitive::Cut(cut)) => {
                let operand = node.operands.first();
                operand.map(|&operand| self.traced[operand].cut(cut.axis, cut.start, cut.end))
            }
            Some(Primitive::Join(join)) => self.join(&node.operands, join.axis),
            Some(Primitive::Identity(_) | Primitive::Move(_)) => {
                node.operands.first().map(|&operand| self.traced[operand].clone())
            }
            _ => None,
        };
        if let Some(traced) = rearranged {
            return Ok(traced);
        }

        // Any other node makes a new tensor, and so does a join of unrelated ones.
        let is_fed = node.operands.iter().all(|&operand| self.traced[operand].is_complete());
        let otherwise = "reads a value of which some piece is missing or out of place";
        require(is_fed, &node.name, otherwise)?;
        Ok(TracedRegion::all_of(UnsplitTensor::Value(value), &node.ty.shape))
    }

    fn join(&self, parts: &[Value], axis: usize) -> Option<TracedRegion<'a>> {
        let (&first, rest) = parts.split_first()?;
        let mut joined = self.traced[first].clone();
        for &part in rest {
            joined = joined.joined(&self.traced[part], axis)?;
        }
        Some(joined)
    }

    /// What the operand of a whole is, which is declared as this `tensor` of the type `ty`. It may
    /// itself be a copy or a cut of another tensor, and its parts are then traced to that one.
    fn trace_operand(&self, tensor: UnsplitTensor<'a>, ty: &Type) -> TracedRegion<'a> {
        if let UnsplitTensor::Value(value) = tensor
            && let Some(traced) = self.traced.get(value)
            && traced.is_complete()
            && self.graph[value].ty.shape == ty.shape
        {
            return traced.clone();
        }
        TracedRegion::all_of(tensor, &ty.shape)
    }

    fn trace_piece(&mut self, value: Value, piece: &'a Piece) -> Checked<TracedRegion<'a>> {
        let node = &self.graph[value];
        let meaning = &*self.meanings[value];
        // The planner's derivation is only a claim, which `proves_cuts` checks.
        let is_proved = |derivation: &&Derivation| proves_cuts(derivation, meaning, &piece.region);
        let Some(Derivation { whole, outer, inner }) =
            meaning.derivation.as_deref().filter(is_proved)
        else {
            let what = format!("doesn't compute the region {} of its whole", piece.region);
            return Err(fault(&node.name, what));
        };

        // A range past the result's axes gives the terms of a sum that the piece adds.
        let Region(ranges) = &piece.region;
        let (result_ranges, sum_ranges) = ranges.split_at(whole.result.rank());
        let terms = sum_ranges.first();
        let all =
            TracedRegion::all_of(UnsplitTensor::Whole(&piece.whole.name), &whole.result.shape);
        let own = TracedRegion { region: Region(result_ranges.into()), ..all };

        let mut had_addends = false;
        for (read, &operand) in inner.reads.iter().zip(&node.operands) {
            let found = &self.traced[operand];
            let wanted = match read {
                Read::Partial => {
                    had_addends = found.summed.is_some_and(|sum| sum.has_addends);
                    let so_far = |terms| PartialSum { terms, has_addends: had_addends };
                    TracedRegion { summed: terms.map(|it| so_far(it.start)), ..own.clone() }
                }
                Read::Operand(_, region) if region.is_empty() => continue,
                Read::Operand(position, region) => {
                    // The operands of an outer cut's op are themselves regions of the whole's.
                    let (position, outer_region) =
                        match outer.as_ref().map(|it| &it.part.reads[*position]) {
                            Some(Read::Operand(position, region)) => (*position, Some(region)),
                            _ => (*position, None),
                        };
                    let (name, ty) = &piece.whole.operands[position];
                    let tensor = *self.named.entry(name).or_insert(found.tensor);
                    let regions = outer_region.into_iter().chain([region]);
                    regions.fold(self.trace_operand(tensor, ty), TracedRegion::part)
                }
            };
            if *found != wanted {
                let operand = &self.graph[operand].name;
                let region = wanted.region;
                let what =
                    format!("reads `{operand}`, which is not the region {region} that it needs");
                return Err(fault(&node.name, what));
            }
        }

        let Some(terms) = terms else { return Ok(own) };
        let summing = outer.as_ref().map_or(&**whole, |outer| &outer.local);
        let reads_addends = reads_epilogue(summing, &inner.reads);
        let has_addends = had_addends || reads_addends;
        let is_last = Some(terms.end) == sum_length(summing);
        let may_read_addends =
            is_last || (terms.start == 0 && summing.kernel.as_ref().is_some_and(only_adds_to_head));
        let is_right = (!reads_addends || (may_read_addends && !had_addends))
            && (!is_last || has_addends == has_epilogue_operands(summing));
        require(is_right, &node.name, "is part of a sum whose epilogue doesn't run just once")?;

        let summed = (!is_last).then_some(PartialSum { terms: terms.end, has_addends });
        Ok(TracedRegion { summed, ..own })
    }
}

/// Whether the op `local` computes this region of the whole, by the cuts that are claimed.
fn proves_cuts(derivation: &Derivation, local: &Meaning, region: &Region) -> bool {
    let Derivation { whole, outer, inner } = derivation;
    let Some(CutOp { part: outer, local: outer_op }) = outer else {
        return computes_region(whole, local, region, &inner.reads);
    };

    // The inner region counts from the start of the outer one, which takes all of any sum.
    let mut within_whole = inner.region.clone();
    let Region(outer_ranges) = &outer.region;
    for (range, outer_range) in within_whole.ranges_mut().iter_mut().zip(outer_ranges) {
        *range = outer_range.start + range.start..outer_range.start + range.end;
    }
    within_whole == *region
        && outer_ranges.len() == whole.result.rank()
        && computes_region(whole, outer_op, &outer.region, &outer.reads)
        && computes_region(outer_op, local, &inner.region, &inner.reads)
}
