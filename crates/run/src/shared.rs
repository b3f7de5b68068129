//! Read-only weights that several executors share.
//!
//! The replicas of a program read the same weights, and so do the plans of one model for several
//! shapes. Positions in a graph mean nothing between plans, so a buffer is known by its **recipe**:
//! where its bytes come from, or the op that derives it from other recipes.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tuck_ir::{Op, Plan, Tensor, Type, Value, ValueMap, Variant, View};
use xxhash_rust::xxh3::xxh3_128;

use crate::memory::StaticBuffer;
use crate::weights::Weight;

/// The buffers that executors have loaded so far. Its clones are the same table.
///
/// It keeps no buffer alive. It knows a file by its path, so its executors must all be made from
/// one version of each file.
#[derive(Clone, Default)]
pub struct SharedWeights {
    table: Arc<Mutex<RecipeTable>>,
}

#[derive(Default)]
struct RecipeTable {
    ids: HashMap<Recipe, RecipeId>,
    buffers: HashMap<RecipeId, Weak<StaticBuffer>>,
}

/// Stands for a recipe, so that one recipe never holds another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RecipeId(usize);

#[derive(PartialEq, Eq, Hash)]
struct Recipe {
    ty: Type,
    view: View,
    source: RecipeSource,
}

#[derive(PartialEq, Eq, Hash)]
enum RecipeSource {
    File {
        path: PathBuf,
        offset: u64,
    },
    /// A digest of a tensor's bytes, since the tensor itself would be kept alive.
    Bytes(u128),
    Zeros,
    Derived {
        op: Op,
        operands: Vec<RecipeOperand>,
    },
}

#[derive(PartialEq, Eq, Hash)]
struct RecipeOperand {
    buffer: RecipeId,
    ty: Type,
    view: View,
}

impl SharedWeights {
    fn table(&self) -> MutexGuard<'_, RecipeTable> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The recipe of each of the `read_only` weights, and of each lazy weight that follows from
    /// those and from constants.
    pub(crate) fn recipes(
        &self,
        plan: &Plan,
        read_only: &ValueMap<Option<Weight>>,
    ) -> ValueMap<Option<RecipeId>> {
        let mut table = self.table();
        let mut recipes = plan.graph.table(None);
        for (value, node) in plan.graph.iter() {
            // What a shard holds depends on the replica, and on the layouts of this one plan.
            let is_derived = plan[value].variant == Variant::Lazy && !node.ty.is_shard();
            let source = match &read_only[value] {
                Some(weight) => Some(RecipeSource::of_weight(weight)),
                None if is_derived => table.derivation(plan, value, &recipes),
                None => None,
            };
            recipes[value] = source.map(|source| table.id_of(plan, value, source));
        }
        recipes
    }

    /// The buffer of a recipe, if some executor still has it.
    pub(crate) fn find(&self, recipe: RecipeId) -> Option<Arc<StaticBuffer>> {
        self.table().buffers.get(&recipe)?.upgrade()
    }

    /// Offers a finished buffer to later executors.
    pub(crate) fn offer(&self, recipe: RecipeId, buffer: &Arc<StaticBuffer>) {
        self.table().buffers.insert(recipe, Arc::downgrade(buffer));
    }
}

impl RecipeTable {
    fn id_of(&mut self, plan: &Plan, value: Value, source: RecipeSource) -> RecipeId {
        let recipe =
            Recipe { ty: plan.graph[value].ty.clone(), view: plan[value].view.clone(), source };
        let next = RecipeId(self.ids.len());
        *self.ids.entry(recipe).or_insert(next)
    }

    /// How a lazy weight is derived, unless one of its operands has no recipe.
    fn derivation(
        &mut self,
        plan: &Plan,
        value: Value,
        recipes: &ValueMap<Option<RecipeId>>,
    ) -> Option<RecipeSource> {
        let node = &plan.graph[value];
        let mut operands = Vec::new();
        for &operand in &node.operands {
            let owner = plan[operand].buffer;
            let buffer = match plan.graph[owner].op.constant() {
                Some(tensor) => self.id_of(plan, owner, RecipeSource::of_tensor(tensor)),
                None => recipes[owner]?,
            };
            let ty = plan.graph[operand].ty.clone();
            operands.push(RecipeOperand { buffer, ty, view: plan[operand].view.clone() });
        }
        Some(RecipeSource::Derived { op: node.op.clone(), operands })
    }
}

impl RecipeSource {
    fn of_weight(weight: &Weight) -> Self {
        match weight {
            Weight::File { path, offset } => Self::File { path: path.clone(), offset: *offset },
            Weight::Tensor(tensor) => Self::of_tensor(tensor),
            Weight::Zeros => Self::Zeros,
        }
    }

    fn of_tensor(tensor: &Tensor) -> Self {
        Self::Bytes(xxh3_128(tensor.bytes()))
    }
}

impl fmt::Debug for SharedWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedWeights").finish_non_exhaustive()
    }
}
