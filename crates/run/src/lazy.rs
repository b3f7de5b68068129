//! The values outside the arena: weights, constants, and the lazy weights that are derived from them.
//!
//! A lazy weight is computed in pieces, and the pages of its sources are given back after each. So it replaces
//! them in memory, and is never resident beside them.

use std::sync::Arc;

use tuck_ir::{Node, OpKind, Piece, Plan, Region, Value, Variant, Whole};
use tuck_kernels::Place;
use tuck_ops::{Along, Checked, Cut, Meaning, Oracle, Read};

use crate::Weight;
use crate::memory::{Block, Extent, allocate, misplaced};
use crate::step::Runner;
use crate::transport::Alone;
use crate::weights::Files;

/// About how much of its largest operand one piece reads.
const PIECE_BYTES: usize = 4 << 20;

/// Until when a buffer is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Never,
    /// Until this lazy weight is computed.
    Until(Value),
    Always,
}

/// The memory of each value that owns a buffer outside the arena.
pub(crate) struct Statics(Vec<Option<Block>>);

impl Statics {
    /// Loads or computes what the steps and the outputs read.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        plan: &Plan,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        runner: &mut Runner,
    ) -> Checked<Self> {
        let needs = needs(oracle, plan)?;
        let need = |value: Value| needs[plan[value].buffer.index()];
        let wanted = || plan.graph.iter().filter(|(value, _)| needs[value.index()] != Need::Never);
        let (mut statics, mut files) = (Self(plan.graph.values().map(|_| None).collect()), Files::default());
        let updated = plan.graph.updated();
        for (value, node) in wanted() {
            statics.0[value.index()] = match node.op.kind() {
                OpKind::Weight if updated[value.index()] => Some(files.load(node, weight(node)?)?.private(node)?),
                OpKind::Weight => Some(files.load(node, weight(node)?)?),
                OpKind::Constant(tensor) => Some(Block::Tensor(tensor.clone())),
                _ => None,
            };
        }
        for (value, node) in wanted().filter(|(value, _)| plan[*value].variant == Variant::Lazy) {
            let is_spent = |operand: Value| need(operand) == Need::Until(value);
            statics.0[value.index()] = Some(statics.derive(oracle, plan, value, is_spent, runner)?);
            for &operand in node.operands.iter().filter(|&&operand| is_spent(operand)) {
                statics.0[plan[operand].buffer.index()] = None;
            }
        }
        Ok(statics)
    }

    /// The buffer of a value that lies outside the arena.
    pub(crate) fn extent(&self, plan: &Plan, value: Value) -> Option<Extent> {
        self.block(plan, value).map(Block::extent)
    }

    /// The buffer of a value that lies in a weight which steps may write.
    pub(crate) fn writable(&self, plan: &Plan, value: Value) -> Option<Extent> {
        self.block(plan, value).filter(|block| matches!(block, Block::Updated(_))).map(Block::extent)
    }

    fn block(&self, plan: &Plan, value: Value) -> Option<&Block> {
        self.0[plan[value].buffer.index()].as_ref()
    }

    fn derive(
        &self,
        oracle: &dyn Oracle,
        plan: &Plan,
        value: Value,
        is_spent: impl Fn(Value) -> bool,
        runner: &mut Runner,
    ) -> Checked<Block> {
        let node = &plan.graph[value];
        let source = |&operand: &Value| -> Checked<(&Block, Place)> {
            let block = self.block(plan, operand).ok_or_else(|| misplaced(node, "is lazy, but reads the arena"))?;
            Ok((block, block.extent().place(&plan.graph[operand], &plan[operand].view)?))
        };
        let sources = node.operands.iter().map(source).collect::<Checked<Vec<_>>>()?;
        let block = Block::Derived(allocate(node.ty.bytes(), &format!("the weight `{}`", node.name))?);
        let result = block.extent().target(node, &plan[value].view)?;
        let parts = parts(oracle, plan, value)?;
        for (done, part) in parts.iter().enumerate() {
            let operands = part.reads.iter().map(|(operand, region)| sources[*operand].1.region(region)).collect();
            let (meaning, result) = (part.meaning.clone(), result.region(&part.region));
            let mut step = runner.prepare(&node.name, meaning, &Variant::Fresh, operands, result)?;
            // SAFETY: the places were checked against blocks that outlive the step.
            unsafe { runner.run(&mut step, &mut Alone) }?;
            for (&operand, (block, _)) in node.operands.iter().zip(&sources) {
                block.evict();
                if is_spent(operand) {
                    block.discard_below(first_byte_read(plan, node, &parts[done + 1..], plan[operand].buffer));
                }
            }
        }
        Ok(block)
    }
}

/// A fetch needs nothing of its source here, since it reads a file.
fn needs(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<Need>> {
    let mut needs = vec![Need::Never; plan.graph.nodes.len()];
    plan.graph.outputs.iter().for_each(|output| needs[plan[output.value].buffer.index()] = Need::Always);
    for (value, node) in plan.graph.iter().rev() {
        let need = match plan[value].variant {
            Variant::Lazy if needs[value.index()] != Need::Never => Need::Until(value),
            _ if plan.does_work(value) => Need::Always,
            _ => Need::Never,
        };
        let is_fetch = need == Need::Always && oracle.meaning(&plan.graph, value)?.fetches(0);
        for &operand in &node.operands[usize::from(is_fetch)..] {
            let owner = plan[operand].buffer.index();
            needs[owner] = needs[owner].max(need);
        }
    }
    Ok(needs)
}

/// A region of a lazy weight, and the regions of its operands that give it.
pub(crate) struct Part {
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) region: Region,
    pub(crate) reads: Vec<(usize, Region)>,
}

/// The lowest byte of `buffer` that these parts of `node` read.
fn first_byte_read(plan: &Plan, node: &Node, parts: &[Part], buffer: Value) -> usize {
    let first = |(operand, region): &(usize, Region)| {
        let operand = node.operands[*operand];
        let bytes = plan.graph[operand].ty.dtype.bytes();
        (plan[operand].buffer == buffer).then(|| plan[operand].view.region(region).span().start as usize * bytes)
    };
    parts.iter().flat_map(|part| &part.reads).filter_map(first).min().unwrap_or(usize::MAX)
}

pub(crate) fn parts(oracle: &dyn Oracle, plan: &Plan, value: Value) -> Checked<Vec<Part>> {
    let (node, meaning) = (&plan.graph[value], oracle.meaning(&plan.graph, value)?);
    let cuts = cuts(plan, node, &meaning);
    if cuts.len() < 2 {
        let reads = meaning.operands.iter().map(|ty| Region::whole(&ty.shape)).enumerate().collect();
        return Ok(vec![Part { region: Region::whole(&node.ty.shape), reads, meaning }]);
    }
    let operands = node.operands.iter().map(|&read| (plan.graph[read].name.clone(), plan.graph[read].ty.clone()));
    let whole = Arc::new(Whole { name: node.name.clone(), op: node.op.clone(), operands: operands.collect() });
    let part = |cut: &Cut| {
        let of_operand = |read| if let Read::Operand(operand, region) = read { Some((operand, region)) } else { None };
        let reads: Vec<_> = meaning.restrict(oracle, cut)?.reads.into_iter().filter_map(of_operand).collect();
        let types: Vec<_> = reads.iter().map(|read| meaning.operands[read.0].with_shape(read.1.shape())).collect();
        let region = meaning.region_of(cut);
        let piece = OpKind::Piece(Piece { whole: whole.clone(), region: region.clone() });
        Ok(Part { meaning: oracle.shape(&piece.into(), &types)?, region, reads })
    };
    cuts.iter().map(part).collect()
}

/// Cuts along the coarsest axis of the largest operand, so that each piece touches few of its pages.
fn cuts(plan: &Plan, node: &Node, meaning: &Meaning) -> Vec<Cut> {
    let Some((largest, _)) = meaning.operands.iter().enumerate().max_by_key(|(_, ty)| ty.bytes()) else {
        return Vec::new();
    };
    let candidate = |axis: usize| {
        let along = Along::Axis(axis);
        let (own, _) = meaning.index_map.follower(largest, along)?;
        let stride = plan[node.operands[largest]].view.axes()[own].1.unsigned_abs();
        Some((stride, along, meaning.index_map.divisible(along, &meaning.result)?))
    };
    let Some((_, along, (extent, grain))) = (0..meaning.result.rank()).filter_map(candidate).max() else {
        return Vec::new();
    };
    let pieces = meaning.operands.iter().map(|ty| ty.bytes()).sum::<usize>().div_ceil(PIECE_BYTES).max(1);
    let length = extent.div_ceil(pieces).next_multiple_of(grain);
    (0..extent).step_by(length).map(|start| Cut { along, range: start..extent.min(start + length) }).collect()
}
