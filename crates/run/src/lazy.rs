//! The values outside the arena: weights, constants, and the lazy weights that are derived from
//! them.
//!
//! A lazy weight is computed in pieces, and the pages of its sources are given back after each. So
//! it replaces them in memory, and is never resident beside them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_ir::{Node, OpKind, Piece, Plan, Region, Value, Variant, Whole};
use tuck_kernels::Place;
use tuck_ops::{Along, Checked, Cut, Meaning, Oracle, Read};

use crate::Weight;
use crate::memory::{Block, Extent, allocate, misplaced};
use crate::step::Runner;
use crate::transport::Alone;
use crate::weights::{Files, Sources};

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
#[derive(Clone)]
pub(crate) struct Statics(Vec<Option<Arc<Block>>>);

/// The weights that the first replica of a program was given, and what it made of them, unless
/// there is none yet.
///
/// Later replicas share whatever they would have made of the same weights.
#[derive(Default)]
pub(crate) struct Precedent(Option<(Vec<Option<Weight>>, Statics)>);

impl Precedent {
    /// The blocks that follow from just those of `weights` that the first replica has too.
    fn shared(&self, plan: &Plan, weights: &[Option<Weight>]) -> Statics {
        let Some((first, Statics(blocks))) = &self.0 else {
            return Statics(vec![None; weights.len()]);
        };
        let mut is_common: Vec<bool> = Vec::with_capacity(weights.len());
        for (value, node) in plan.graph.iter() {
            let (own, reads_common) =
                (&weights[value], |read: &Value| is_common[plan[*read].buffer.index()]);
            // Each replica takes another shard of the same weight.
            let is_derived = plan[value].variant == Variant::Lazy
                && !node.ty.is_shard()
                && node.operands.iter().all(reads_common);
            is_common.push(
                is_derived || node.op.constant().is_some() || own.is_some() && *own == first[value],
            );
        }
        Statics(
            blocks
                .iter()
                .zip(is_common)
                .map(|(block, is_common)| block.clone().filter(|_| is_common))
                .collect(),
        )
    }
}

impl Statics {
    /// Loads or computes the buffers of the `wanted` owners.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        plan: &Plan,
        wanted: &BTreeSet<Value>,
        weight: &mut dyn FnMut(&Node) -> Checked<Weight>,
        runner: &mut Runner,
        precedent: &mut Precedent,
    ) -> Checked<Self> {
        let (updated, mut files) = (plan.graph.updated(), Files::default());
        let (all_needs, mut read_only) =
            (needs(plan, wanted, |_| false), vec![None; updated.len()]);
        for (value, node) in plan.graph.weights() {
            if all_needs[value] != Need::Never && !updated[value] {
                read_only[value] = Some(weight(node)?);
            }
        }
        let mut statics = precedent.shared(plan, &read_only);
        let is_shared: Vec<_> = statics.0.iter().map(Option::is_some).collect();
        let needs = needs(plan, wanted, |value| is_shared[value]);
        let need = |value: Value| needs[plan[value].buffer];
        let is_wanted = |value: Value| needs[value] != Need::Never && !is_shared[value];
        let wanted = || plan.graph.iter().filter(|(value, _)| is_wanted(*value));
        for (value, node) in wanted() {
            let block = match (node.op.kind(), &read_only[value]) {
                (_, Some(given)) => files.load(node, given.clone())?,
                (OpKind::Weight, None) => files.load(node, weight(node)?)?.private(node)?,
                (OpKind::Constant(tensor), _) => Block::Tensor(tensor.clone()),
                _ => continue,
            };
            statics.0[value] = Some(Arc::new(block));
        }
        for (value, node) in wanted().filter(|(value, _)| plan[*value].variant == Variant::Lazy) {
            let is_spent = |operand: Value| need(operand) == Need::Until(value);
            statics.0[value] =
                Some(Arc::new(statics.derive(oracle, plan, value, is_spent, runner)?));
            for &operand in node.operands.iter().filter(|&&operand| is_spent(operand)) {
                statics.0[plan[operand].buffer] = None;
            }
        }
        files.sources().check()?;
        precedent.0.get_or_insert_with(|| (read_only, statics.clone()));
        Ok(statics)
    }

    /// The files that are still mapped.
    pub(crate) fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        for block in self.0.iter().flatten() {
            if let Block::Mapped(file, _) = &**block {
                sources.insert(file.source());
            }
        }
        sources
    }

    /// The buffer of a value that lies outside the arena.
    pub(crate) fn extent(&self, plan: &Plan, value: Value) -> Option<Extent> {
        self.block(plan, value).map(Block::extent)
    }

    /// The buffer of a value that lies in a weight which steps may write.
    pub(crate) fn writable(&self, plan: &Plan, value: Value) -> Option<Extent> {
        self.block(plan, value)
            .filter(|block| matches!(block, Block::Updated(_)))
            .map(Block::extent)
    }

    fn block(&self, plan: &Plan, value: Value) -> Option<&Block> {
        self.0[plan[value].buffer].as_deref()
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
            let block = self
                .block(plan, operand)
                .ok_or_else(|| misplaced(node, "is lazy, but reads the arena"))?;
            Ok((block, block.extent().place(&plan.graph[operand], &plan[operand].view)?))
        };
        let sources = node.operands.iter().map(source).collect::<Checked<Vec<_>>>()?;
        let block =
            Block::Derived(allocate(node.ty.bytes(), &format!("the weight `{}`", node.name))?);
        let result = block.extent().target(node, &plan[value].view)?;
        let parts = parts(oracle, plan, value)?;
        for (done, part) in parts.iter().enumerate() {
            let operands = part
                .reads
                .iter()
                .map(|(operand, region)| sources[*operand].1.region(region))
                .collect();
            let (meaning, result) = (part.meaning.clone(), result.region(&part.region));
            let mut step =
                runner.prepare(&node.name, meaning, &Variant::Fresh, operands, result)?;
            // SAFETY: the places were checked against blocks that outlive the step.
            unsafe { runner.run(&mut step, &mut Alone) }?;
            for (&operand, (block, _)) in node.operands.iter().zip(&sources) {
                block.evict();
                if is_spent(operand) {
                    block.discard_below(first_byte_read(
                        plan,
                        node,
                        &parts[done + 1..],
                        plan[operand].buffer,
                    ));
                }
            }
        }
        Ok(block)
    }
}

/// A lazy weight that is ready needs nothing of its sources.
fn needs(plan: &Plan, wanted: &BTreeSet<Value>, is_ready: impl Fn(Value) -> bool) -> Vec<Need> {
    let mut needs = vec![Need::Never; plan.graph.nodes.len()];
    wanted.iter().for_each(|owner| needs[*owner] = Need::Always);
    for (value, node) in plan.graph.iter().rev() {
        if plan[value].variant == Variant::Lazy && needs[value] != Need::Never && !is_ready(value) {
            for owner in node.operands.iter().map(|&operand| plan[operand].buffer.index()) {
                needs[owner] = needs[owner].max(Need::Until(value));
            }
        }
    }
    needs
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
        (plan[operand].buffer == buffer)
            .then(|| plan[operand].view.region(region).span().start as usize * bytes)
    };
    parts.iter().flat_map(|part| &part.reads).filter_map(first).min().unwrap_or(usize::MAX)
}

pub(crate) fn parts(oracle: &dyn Oracle, plan: &Plan, value: Value) -> Checked<Vec<Part>> {
    let (node, meaning) = (&plan.graph[value], oracle.meaning(&plan.graph, value)?);
    let cuts = cuts(plan, node, &meaning);
    if cuts.len() < 2 {
        let reads =
            meaning.operands.iter().map(|ty| Region::whole(&ty.shape)).enumerate().collect();
        return Ok(vec![Part { region: Region::whole(&node.ty.shape), reads, meaning }]);
    }
    let operands = node
        .operands
        .iter()
        .map(|&read| (plan.graph[read].name.clone(), plan.graph[read].ty.clone()));
    let whole = Arc::new(Whole {
        name: node.name.clone(),
        op: node.op.clone(),
        operands: operands.collect(),
    });
    let part = |cut: &Cut| {
        let of_operand = |read| {
            if let Read::Operand(operand, region) = read { Some((operand, region)) } else { None }
        };
        let reads: Vec<_> =
            meaning.restrict(oracle, cut)?.reads.into_iter().filter_map(of_operand).collect();
        let types: Vec<_> =
            reads.iter().map(|read| meaning.operands[read.0].with_shape(read.1.shape())).collect();
        let region = meaning.region_of(cut);
        let piece = OpKind::Piece(Piece { whole: whole.clone(), region: region.clone() });
        Ok(Part { meaning: oracle.shape(&piece.into(), &types)?, region, reads })
    };
    cuts.iter().map(part).collect()
}

/// Cuts along the coarsest axis of the largest operand, so that each piece touches few of its
/// pages.
fn cuts(plan: &Plan, node: &Node, meaning: &Meaning) -> Vec<Cut> {
    let Some((largest, _)) = meaning.operands.iter().enumerate().max_by_key(|(_, ty)| ty.bytes())
    else {
        return Vec::new();
    };
    let candidate = |axis: usize| {
        let along = Along::Axis(axis);
        let (own, _) = meaning.index_map.follower(largest, along)?;
        let stride = plan[node.operands[largest]].view.axes()[own].1.unsigned_abs();
        Some((stride, along, meaning.index_map.divisible(along, &meaning.result)?))
    };
    let Some((_, along, (extent, grain))) = (0..meaning.result.rank()).filter_map(candidate).max()
    else {
        return Vec::new();
    };
    let pieces =
        meaning.operands.iter().map(|ty| ty.bytes()).sum::<usize>().div_ceil(PIECE_BYTES).max(1);
    let length = extent.div_ceil(pieces).next_multiple_of(grain);
    (0..extent)
        .step_by(length)
        .map(|start| Cut { along, range: start..extent.min(start + length) })
        .collect()
}
