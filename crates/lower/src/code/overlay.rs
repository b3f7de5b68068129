//! Sharing a code memory that is too small for all the graphs.
//!
//! A graph stays resident while its callees run. Where a function fits together with all that it
//! reaches, its caller loads them all. Any other function is a **loader**, as `main` is: it starts
//! with only its callers resident, loads what its own calls need, and evicts it all before it
//! returns. So every call of it, and every run, starts alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{CodeSizes, Diagnostic, Name, Size, counted};
use tuck_ops::{Checked, CodeMove, CodePlace, Oracle};

use super::tree::{Item, Tree};

/// What an item asks of the code memory.
#[derive(Default)]
struct Demand {
    /// The functions that must be resident before it.
    needs: BTreeSet<Name>,
    /// The function that it makes resident by itself.
    brings: Option<Name>,
    /// Whether nothing else may be resident.
    is_alone: bool,
}

struct Overlay {
    bytes: BTreeMap<Name, usize>,
    /// For each graph, the memory that is left beside it and its callers, in the call that leaves
    /// the least.
    room: BTreeMap<Name, usize>,
    loaders: BTreeSet<Name>,
}

/// Adds the loads and evictions that keep the resident code within `memory`.
pub(super) fn insert(
    oracle: &dyn Oracle,
    tree: &mut Tree,
    sizes: CodeSizes,
    memory: usize,
) -> Checked<Vec<Diagnostic>> {
    let overlay = Overlay::new(tree, sizes, memory)?;
    let mut loads = BTreeMap::new();
    for run in 0..tree.runs.len() {
        if overlay.loaders.contains(&tree.runs[run].function) {
            tree.runs[run].items = overlay.serve(oracle, tree, run, &mut loads)?;
        }
    }
    let note = |(function, count): (Name, usize)| {
        let (size, times, memory) =
            (Size(overlay.size(&function)), counted(count, "time"), Size(memory));
        let why = format!("since {memory} of code memory can't hold all the graphs");
        Diagnostic::note(
            "code-loading",
            format!("the {size} of `{function}` are loaded {times} in a run, {why}"),
        )
    };
    Ok(loads.into_iter().map(note).collect())
}

fn too_large(function: &Name, size: usize, room: usize, memory: &str) -> Diagnostic {
    let message = format!(
        "the code of `{function}` takes {}, but only {} of {memory}",
        Size(size),
        Size(room)
    );
    Diagnostic::error("code-memory", message).help(format!(
        "raise the target's `code_memory` by {} bytes, or divide `{function}` into graphs that it calls in turn; \
         the pass `outline` does that where it repeats itself",
        size - room
    ))
}

impl Overlay {
    fn new(tree: &Tree, sizes: CodeSizes, memory: usize) -> Checked<Self> {
        let bytes = tree
            .steps
            .iter()
            .map(|(function, &steps)| (function.clone(), sizes.of(steps)))
            .collect();
        let mut overlay = Self { bytes, room: BTreeMap::new(), loaders: BTreeSet::new() };
        let mut left = vec![memory; tree.runs.len()];
        for (index, run) in tree.runs.iter().enumerate() {
            let size = overlay.size(&run.function);
            let what = if index == 0 {
                "code memory exist"
            } else {
                "code memory are left beside its callers"
            };
            let room = left[index]
                .checked_sub(size)
                .ok_or_else(|| too_large(&run.function, size, left[index], what))?;
            overlay
                .room
                .entry(run.function.clone())
                .and_modify(|least| *least = room.min(*least))
                .or_insert(room);
            for &item in &run.items {
                if let Item::Call(callee) = item {
                    left[callee] = room;
                }
            }
        }
        // Callees come later, so they are settled first.
        for (index, run) in tree.runs.iter().enumerate().rev() {
            let callees = || run.reach.iter().filter(|callee| **callee != run.function);
            if index == 0
                || overlay.total(callees()) > overlay.room[&run.function]
                || callees().any(|callee| overlay.loaders.contains(callee))
                || run.items.iter().any(|&item| tree.moved(item).is_some())
            {
                overlay.loaders.insert(run.function.clone());
            }
        }
        Ok(overlay)
    }

    /// A function that never runs has no code.
    fn size(&self, function: &Name) -> usize {
        self.bytes.get(function).copied().unwrap_or(0)
    }

    fn total<'a>(&self, functions: impl Iterator<Item = &'a Name>) -> usize {
        functions.map(|function| self.size(function)).fold(0, usize::saturating_add)
    }

    fn demand(&self, tree: &Tree, item: Item) -> Demand {
        if let Item::Call(callee) = item {
            let callee = &tree.runs[callee];
            let is_alone = self.loaders.contains(&callee.function);
            let needs = if is_alone {
                BTreeSet::from([callee.function.clone()])
            } else {
                callee.reach.clone()
            };
            return Demand { needs, brings: None, is_alone };
        }
        tree.moved(item).map_or_else(Demand::default, |step| {
            let at = |place| (place == Some(CodePlace::RESIDENT)).then(|| step.function.clone());
            Demand {
                needs: at(step.from).into_iter().collect(),
                brings: at(step.to),
                is_alone: false,
            }
        })
    }

    /// The items of a loader's run, with its loads and evictions. It evicts the code that is needed
    /// furthest ahead.
    fn serve(
        &self,
        oracle: &dyn Oracle,
        tree: &mut Tree,
        run: usize,
        loads: &mut BTreeMap<Name, usize>,
    ) -> Checked<Vec<Item>> {
        let (old, room) =
            (std::mem::take(&mut tree.runs[run].items), self.room[&tree.runs[run].function]);
        let demands: Vec<_> = old.iter().map(|&item| self.demand(tree, item)).collect();
        let mut uses: BTreeMap<&Name, Vec<usize>> = BTreeMap::new();
        for (position, demand) in demands.iter().enumerate() {
            demand
                .needs
                .iter()
                .for_each(|function| uses.entry(function).or_default().push(position));
        }
        let next_use = |function: &Name, now: usize| {
            let uses = uses.get(function).map_or(&[][..], |uses| uses);
            uses.get(uses.partition_point(|&position| position <= now))
                .copied()
                .unwrap_or(usize::MAX)
        };
        let evict = |tree: &mut Tree, function: &Name| {
            tree.add(oracle, run, &CodeMove::evict(function), format!("{function}.evict"))
        };
        let last =
            demands.iter().rposition(|demand| !demand.needs.is_empty() || demand.brings.is_some());
        let (mut items, mut resident) = (Vec::new(), BTreeSet::<Name>::new());
        for (now, (&item, demand)) in old.iter().zip(&demands).enumerate() {
            let wanted: BTreeSet<Name> =
                demand.needs.iter().chain(&demand.brings).cloned().collect();
            while !wanted.is_empty()
                && (demand.is_alone || self.total(resident.union(&wanted)) > room)
            {
                let spare = resident.difference(&wanted);
                let Some(victim) =
                    spare.min_by_key(|function| Reverse(next_use(function, now))).cloned()
                else {
                    break;
                };
                items.push(evict(tree, &victim)?);
                resident.remove(&victim);
            }
            if let Some(function) = wanted.first().filter(|_| self.total(wanted.iter()) > room) {
                return Err(too_large(
                    function,
                    self.size(function),
                    room,
                    "code memory are left where it is moved",
                ));
            }
            for function in demand.needs.difference(&resident) {
                items.push(tree.add(
                    oracle,
                    run,
                    &CodeMove::load(function),
                    format!("{function}.load"),
                )?);
                *loads.entry(function.clone()).or_default() += 1;
            }
            resident.extend(wanted);
            items.push(item);
            if let Some(step) = tree.moved(item).filter(|step| step.to.is_none()) {
                resident.remove(&step.function);
            }
            if Some(now) == last {
                for function in std::mem::take(&mut resident) {
                    items.push(evict(tree, &function)?);
                }
            }
        }
        Ok(items)
    }
}
