//! Tensors that are divided among replicas, as the host sees them.
//!
//! Each member of a group of replicas holds one **shard** of such a tensor: a row of **slots**,
//! some of which may be padding. The program's `Reorder` says which element each slot holds. The
//! executor's caller gives and takes only whole tensors, so they are cut and joined here.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Graph, Name, Node, StorageKind, Tensor, Type, Value, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Grouping, Oracle};
use tuck_program::{Program, Reorder, ReplicaSlice};

use crate::weights::{Weight, WeightFiles};

/// What one replica knows of its program's shards.
#[derive(Clone, Default)]
pub(crate) struct ReplicaShards {
    pub(crate) replica: usize,
    /// The reorder of each weight that is a shard, and of each collective that applies one.
    reorders: BTreeMap<Name, Reorder>,
    /// The outputs that are shards, by the names that the caller asks for them by.
    outputs: BTreeMap<Name, ShardedOutput>,
}

#[derive(Clone)]
struct ShardedOutput {
    reorder: Reorder,
    whole: Type,
}

impl ReplicaShards {
    pub(crate) fn new(oracle: &dyn Oracle, program: &Program, replica: usize) -> Checked<Self> {
        let graph = &program.plan.graph;
        let mut shards = Self { replica, ..Self::default() };
        for (value, node) in graph.iter() {
            let Some(shard) = shard_made_or_read(graph, value) else { continue };
            if node.op.is_parameter() || oracle.meaning(graph, value)?.reordering().is_some() {
                let Some(reorder) = program.reorders.get(&shard) else {
                    return Err(Diagnostic::bug("a shard has no reorder"));
                };
                shards.reorders.insert(node.name.clone(), reorder.clone());
            }
        }
        for output in &graph.outputs {
            if let Some(reorder) = program.reorders.get(&output.value) {
                let whole = graph[output.value].ty.whole();
                let sharded = ShardedOutput { reorder: reorder.clone(), whole };
                shards.outputs.insert(output.name.clone(), sharded);
            }
        }
        Ok(shards)
    }

    /// Whether there are any, so that what this replica holds depends on its number.
    pub(crate) fn exist(&self) -> bool {
        !self.reorders.is_empty()
    }

    /// The shards of a weight, or those that a collective makes or joins, if it has any.
    pub(crate) fn slices_for(&self, name: &Name) -> Option<ShardSlices> {
        let reorder = self.reorders.get(name)?;
        Some(ShardSlices {
            by_position: (0..reorder.grouping.size)
                .map(|position| reorder.slice(position))
                .collect(),
            slots: reorder.slots(),
            own_position: reorder.grouping.position(self.replica),
        })
    }

    /// This replica's values of a weight. If it is a shard, `given` is asked for the whole.
    pub(crate) fn own_part_of_weight(
        &self,
        node: &Node,
        given: &mut dyn FnMut(&Node) -> Checked<Weight>,
    ) -> Checked<Weight> {
        let Some(slices) = self.slices_for(&node.name) else { return given(node) };
        let whole = whole_of(node);
        let mut files = WeightFiles::default();
        let buffer = match given(&whole)? {
            Weight::Zeros => return Ok(Weight::Zeros),
            weight => files.load(&whole, weight)?,
        };
        let place = buffer.raw().place(&whole, &View::dense(&whole.ty.shape))?;
        let mut bytes = vec![0; node.ty.bytes()];
        // SAFETY: the place was checked against the buffer, which is alive.
        unsafe { slices.read(&place, slices.own_position, 0, &mut bytes) };
        files.check_unchanged()?;
        let shard = Tensor::from_bytes(node.ty.clone(), bytes);
        shard.map(Weight::Tensor).ok_or_else(|| Diagnostic::bug("a shard is too large"))
    }

    /// The whole of any replica's output, which may be a shard, given each replica's bytes of it.
    pub(crate) fn whole_output<'a>(
        &self,
        replica: usize,
        output: &str,
        bytes_on: impl Fn(usize) -> Checked<Cow<'a, [u8]>>,
    ) -> Checked<Cow<'a, [u8]>> {
        let Some(ShardedOutput { reorder, whole }) = self.outputs.get(output) else {
            return bytes_on(replica);
        };
        let width = whole.dtype.bytes();
        let mut bytes = vec![0; whole.bytes()];
        for (position, member) in reorder.grouping.members(replica).enumerate() {
            let shard = bytes_on(member)?;
            reorder.slice(position).runs(0..reorder.slots(), |slots, element| {
                let run = &shard[slots.start * width..slots.end * width];
                bytes[element * width..][..run.len()].copy_from_slice(run);
            });
        }
        Ok(Cow::Owned(bytes))
    }
}

/// The value itself if it is a shard, or else its first operand if that is one.
fn shard_made_or_read(graph: &Graph, value: Value) -> Option<Value> {
    if graph[value].ty.is_shard() {
        return Some(value);
    }
    graph[value].operands.first().copied().filter(|&operand| graph[operand].ty.is_shard())
}

fn whole_of(shard: &Node) -> Node {
    Node { ty: shard.ty.whole(), ..shard.clone() }
}

/// Which elements of a whole tensor each member of a group holds.
pub(crate) struct ShardSlices {
    by_position: Vec<ReplicaSlice>,
    /// The length of each shard.
    pub(crate) slots: usize,
    /// This replica's position in its group.
    pub(crate) own_position: usize,
}

impl ShardSlices {
    /// Fills `bytes` with a member's shard of `whole`, from slot `first` on. Padding is zero.
    ///
    /// # Safety
    /// The whole must be readable.
    pub(crate) unsafe fn read(&self, whole: &Place, member: usize, first: usize, bytes: &mut [u8]) {
        let width = whole.dtype().bytes();
        bytes.fill(0);
        self.by_position[member].runs(first..first + bytes.len() / width, |slots, element| {
            let run = &mut bytes[(slots.start - first) * width..(slots.end - first) * width];
            // SAFETY: the caller vouches for the whole.
            unsafe { whole.read_run(element, run) }
        });
    }

    /// Writes `bytes`, which are a member's shard from slot `first` on, to `whole`. Padding is
    /// dropped.
    ///
    /// # Safety
    /// The whole must be writable.
    pub(crate) unsafe fn write(&self, whole: &Place, member: usize, first: usize, bytes: &[u8]) {
        let width = whole.dtype().bytes();
        self.by_position[member].runs(first..first + bytes.len() / width, |slots, element| {
            let run = &bytes[(slots.start - first) * width..(slots.end - first) * width];
            // SAFETY: the caller vouches for the whole.
            unsafe { whole.write_run(element, run) }
        });
    }
}

/// Refuses a weight that differs among the replicas which divide it, since their shards would be of
/// no one tensor.
pub(crate) fn check_sharded_weights_agree(
    program: &Program,
    replicas: usize,
    weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
) -> Checked<()> {
    let plan = &program.plan;
    let mut divided: BTreeMap<Value, Grouping> =
        program.reorders.iter().map(|(shard, reorder)| (*shard, reorder.grouping)).collect();
    // A shard may be derived from other weights, and going backwards reaches those too.
    for (value, node) in plan.graph.iter().rev() {
        if plan.kind(value) == StorageKind::Arena || plan.is_update(value) {
            continue;
        }
        let Some(&grouping) = divided.get(&value) else { continue };
        divided.extend(node.operands.iter().map(|&source| (source, grouping)));
        if node.op.is_parameter() {
            check_groups_agree(&whole_of(node), grouping, replicas, weight)?;
        }
    }
    Ok(())
}

/// Compares each replica's value of a weight with that of the first member of its group.
fn check_groups_agree(
    node: &Node,
    grouping: Grouping,
    replicas: usize,
    weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
) -> Checked<()> {
    let mut of_first_members = BTreeMap::new();
    for replica in 0..replicas {
        let own = weight(replica, node)?;
        let first = grouping.first(replica);
        let of_first = of_first_members.entry(first).or_insert_with(|| own.clone());
        if !have_same_values(node, of_first, &own)? {
            let name = &node.name;
            let message = format!(
                "the weight `{name}` is sharded, but differs on replicas {first} and {replica}"
            );
            return Err(Diagnostic::error("weights", message)
                .at_value(name, "this weight")
                .help("give it without a leading axis for the replicas, or don't shard it"));
        }
    }
    Ok(())
}

fn have_same_values(node: &Node, a: &Weight, b: &Weight) -> Checked<bool> {
    if a == b {
        return Ok(true);
    }
    let a = WeightFiles::default().load(node, a.clone())?;
    let b = WeightFiles::default().load(node, b.clone())?;
    // SAFETY: both buffers are alive, and nothing writes them.
    Ok(unsafe { a.raw().as_slice() == b.raw().as_slice() })
}
