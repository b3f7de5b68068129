//! The host's side of shards. It gives and takes whole tensors, and applies each one's reorder.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Name, Node, StorageKind, Tensor, Type, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Grouping, Oracle};
use tuck_program::{Program, Reorder, ReplicaSlice};

use crate::Weight;
use crate::memory::Block;
use crate::weights::Files;

/// What one replica knows of its program's shards.
#[derive(Clone, Default)]
pub(crate) struct Shards {
    pub(crate) replica: usize,
    /// The reorder of each weight that is a shard, and of each collective that applies one.
    reorders: BTreeMap<Name, Reorder>,
    /// For each update that is a shard, by its output's name: its reorder, and the type of its
    /// whole.
    updates: BTreeMap<Name, (Reorder, Type)>,
}

impl Shards {
    pub(crate) fn new(oracle: &dyn Oracle, program: &Program, replica: usize) -> Checked<Self> {
        let (graph, mut shards) = (&program.plan.graph, Self { replica, ..Self::default() });
        for (value, node) in graph.iter() {
            let Some(shard) = [value]
                .into_iter()
                .chain(node.operands.first().copied())
                .find(|&v| graph[v].ty.is_shard())
            else {
                continue;
            };
            if node.op.is_parameter() || oracle.meaning(graph, value)?.reordering().is_some() {
                let reorder = program
                    .reorders
                    .get(&shard)
                    .ok_or_else(|| Diagnostic::bug("a shard has no reorder"))?;
                shards.reorders.insert(node.name.clone(), reorder.clone());
            }
        }
        for output in &graph.outputs {
            let update = program
                .reorders
                .get(&output.value)
                .map(|reorder| (reorder.clone(), graph[output.value].ty.whole()));
            shards.updates.extend(update.map(|update| (output.name.clone(), update)));
        }
        Ok(shards)
    }

    /// Whether the replica's number has decided what it holds.
    pub(crate) fn exist(&self) -> bool {
        !self.reorders.is_empty()
    }

    /// The reorder that a collective applies, if it does.
    pub(crate) fn reordering(&self, step: &Name) -> Option<Reordering> {
        let reorder = self.reorders.get(step)?;
        let slices = (0..reorder.grouping.size).map(|position| reorder.slice(position)).collect();
        Some(Reordering {
            slices,
            slots: reorder.slots(),
            position: reorder.grouping.position(self.replica),
        })
    }

    /// The values of a weight. For one that is a shard, `given` is asked for the whole, of which it
    /// keeps its own part.
    pub(crate) fn weight(
        &self,
        node: &Node,
        given: &mut dyn FnMut(&Node) -> Checked<Weight>,
    ) -> Checked<Weight> {
        let Some(reordering) = self.reordering(&node.name) else { return given(node) };
        let whole = Node { ty: node.ty.whole(), ..node.clone() };
        let mut files = Files::default();
        let block = match given(&whole)? {
            Weight::Zeros => return Ok(Weight::Zeros),
            weight => files.load(&whole, weight)?,
        };
        let (place, mut bytes) = (
            block.extent().place(&whole, &View::dense(&whole.ty.shape))?,
            vec![0; node.ty.bytes()],
        );
        // SAFETY: the place was checked against the block, which is alive.
        unsafe { reordering.read(&place, reordering.position, 0, &mut bytes) };
        files.sources().check()?;
        Tensor::from_bytes(node.ty.clone(), bytes)
            .map(Weight::Tensor)
            .ok_or_else(|| Diagnostic::bug("a shard is too large"))
    }

    /// The whole of any replica's output, which may be a shard, given each replica's bytes of it.
    pub(crate) fn whole<'a>(
        &self,
        replica: usize,
        output: &str,
        bytes_on: impl Fn(usize) -> Checked<Cow<'a, [u8]>>,
    ) -> Checked<Cow<'a, [u8]>> {
        let Some((reorder, ty)) = self.updates.get(output) else { return bytes_on(replica) };
        let (mut whole, width) = (vec![0; ty.bytes()], ty.dtype.bytes());
        for (position, member) in reorder.grouping.members(replica).enumerate() {
            let shard = bytes_on(member)?;
            reorder.slice(position).runs(0..reorder.slots(), |slots, element| {
                whole[element * width..][..slots.len() * width]
                    .copy_from_slice(&shard[slots.start * width..slots.end * width]);
            });
        }
        Ok(Cow::Owned(whole))
    }
}

/// A reorder as a collective applies it, to the whole that it reads or writes.
pub(crate) struct Reordering {
    /// By position.
    slices: Vec<ReplicaSlice>,
    pub(crate) slots: usize,
    /// That of this replica.
    pub(crate) position: usize,
}

impl Reordering {
    /// Fills `bytes` with a member's shard of `whole`, from slot `first` on. Padding is zero.
    ///
    /// # Safety
    /// The whole must be readable.
    pub(crate) unsafe fn read(&self, whole: &Place, member: usize, first: usize, bytes: &mut [u8]) {
        let width = whole.dtype().bytes();
        bytes.fill(0);
        self.slices[member].runs(first..first + bytes.len() / width, |slots, element| {
            // SAFETY: the caller vouches for the whole.
            unsafe {
                whole.read_run(
                    element,
                    &mut bytes[(slots.start - first) * width..(slots.end - first) * width],
                )
            }
        });
    }

    /// Writes `bytes`, which are a member's shard from slot `first` on, to `whole`. Padding is
    /// dropped.
    ///
    /// # Safety
    /// The whole must be writable.
    pub(crate) unsafe fn write(&self, whole: &Place, member: usize, first: usize, bytes: &[u8]) {
        let width = whole.dtype().bytes();
        self.slices[member].runs(first..first + bytes.len() / width, |slots, element| {
            // SAFETY: the caller vouches for the whole.
            unsafe {
                whole.write_run(
                    element,
                    &bytes[(slots.start - first) * width..(slots.end - first) * width],
                )
            }
        });
    }
}

/// Refuses a weight that differs among the replicas which divide it, since their shards would be of
/// no one tensor.
pub(crate) fn check_alike(
    program: &Program,
    replicas: usize,
    weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
) -> Checked<()> {
    let (plan, graph) = (&program.plan, &program.plan.graph);
    let mut divided: BTreeMap<_, Grouping> =
        program.reorders.iter().map(|(shard, own)| (*shard, own.grouping)).collect();
    for (value, node) in graph
        .iter()
        .rev()
        .filter(|(value, _)| plan.kind(*value) != StorageKind::Arena && !plan.is_update(*value))
    {
        let Some(&grouping) = divided.get(&value) else { continue };
        divided.extend(node.operands.iter().map(|&source| (source, grouping)));
        let (whole, mut firsts) = (Node { ty: node.ty.whole(), ..node.clone() }, BTreeMap::new());
        for replica in (0..replicas).filter(|_| node.op.is_parameter()) {
            let (own, first) = (weight(replica, &whole)?, grouping.first(replica));
            if !is_same(&whole, firsts.entry(first).or_insert_with(|| own.clone()), &own)? {
                let message = format!(
                    "the weight `{}` is sharded, but differs on replicas {first} and {replica}",
                    node.name
                );
                let error =
                    Diagnostic::error("weights", message).at_value(&node.name, "this weight");
                return Err(error
                    .help("give it without a leading axis for the replicas, or don't shard it"));
            }
        }
    }
    Ok(())
}

fn is_same(node: &Node, a: &Weight, b: &Weight) -> Checked<bool> {
    if a == b {
        return Ok(true);
    }
    let load = |weight: &Weight| Files::default().load(node, weight.clone());
    let blocks = [load(a)?, load(b)?];
    // SAFETY: each extent is all of a block, which is alive and which nothing writes.
    let [a, b] = blocks
        .each_ref()
        .map(Block::extent)
        .map(|all| unsafe { std::slice::from_raw_parts(all.start, all.bytes) });
    Ok(a == b)
}
