//! The initialisation methods that share storage, and so skip a call's copies: aliasing and post-IR
//! aliasing.
//!
//! Buffers that are one storage form a **class**. At first a class holds the same buffer of each
//! call of a function. Two classes may join if no two of their buffers are in use together, other
//! than a copy and its source for as long as neither is written.

use std::collections::BTreeMap;

use tuck_config::options::Lower;
use tuck_ir::{Name, Plan, StorageKind, Value, Variant, View};
use tuck_ops::{Checked, Oracle};

use super::{Crossing, Flat};
use crate::method::{Attempts, Method};

/// The most buffers that all attempts to join classes may look at.
const EFFORT: usize = 1 << 24;

/// When a buffer is in use.
#[derive(Clone, Default)]
struct Use {
    first: Option<usize>,
    last: usize,
    /// The steps that write it, after the first that touches it.
    rewrites: Vec<usize>,
    /// The values that lie in it.
    family: Vec<Value>,
}

struct Sharer<'a> {
    oracle: &'a dyn Oracle,
    plan: Plan,
    uses: Vec<Use>,
    /// Each buffer's class, known by one of its buffers.
    class_of: Vec<Value>,
    classes: Vec<Vec<Value>>,
    is_crossing: Vec<bool>,
    effort: usize,
}

/// The plan in which shared storage is one buffer, and for each copy of a call, the methods that
/// were tried.
///
/// A copy for which none has won is left to the methods that give it storage of its own.
pub(crate) fn share(
    oracle: &dyn Oracle,
    flat: Flat,
    kept: &[Value],
    options: &Lower,
) -> Checked<(Plan, BTreeMap<Value, Attempts>)> {
    let mut tried = BTreeMap::new();
    if flat.plan.storage.iter().all(|storage| storage.within.is_empty())
        && flat.crossings.is_empty()
    {
        return Ok((flat.plan, tried));
    }
    let (crossings, methods) = (flat.crossings.clone(), Method::ranked(&options.methods));
    let mut sharer = Sharer::new(oracle, flat, kept);
    for &Crossing { copy, argument } in &crossings {
        let attempts: &mut Attempts = tried.entry(copy).or_default();
        for &method in &methods {
            let outcome = match (method, argument) {
                (Method::Aliasing, Some(argument)) => {
                    sharer.alias(copy, argument, options.require_parallel_writable)?
                }
                (Method::PostIrAliasing, _) => sharer.join(copy, sharer.source(copy)),
                // These give it storage of its own.
                (Method::Cloning | Method::Linear, _) => break,
                _ => continue,
            };
            if attempts.record(method, outcome) {
                break;
            }
        }
    }
    Ok((sharer.finish(&crossings), tried))
}

fn uses(plan: &Plan, kept: &[Value]) -> Vec<Use> {
    let mut uses = vec![Use::default(); plan.storage.len()];
    for (value, node) in plan.graph.iter() {
        let own = &mut uses[plan[value].buffer];
        own.family.push(value);
        if plan[value].variant == Variant::View {
            continue;
        }
        own.rewrites
            .extend((own.first.is_some() && plan.does_work(value)).then_some(value.index()));
        own.first.get_or_insert(if node.op.is_parameter() { 0 } else { value.index() });
        for touched in node.operands.iter().chain([&value]) {
            uses[plan[*touched].buffer.index()].last = value.index();
        }
    }
    for value in plan.graph.outputs.iter().map(|output| output.value).chain(kept.iter().copied()) {
        uses[plan[value].buffer].last = plan.storage.len();
    }
    uses
}

impl<'a> Sharer<'a> {
    fn new(oracle: &'a dyn Oracle, flat: Flat, kept: &[Value]) -> Self {
        let Flat { plan, twins, crossings } = flat;
        let (mut classes, mut is_crossing) =
            (vec![Vec::new(); twins.len()], vec![false; twins.len()]);
        for owner in plan.graph.values().filter(|&value| plan[value].buffer == value) {
            classes[twins[owner]].push(owner);
        }
        crossings.iter().for_each(|crossing| is_crossing[crossing.copy] = true);
        Self {
            oracle,
            uses: uses(&plan, kept),
            class_of: twins,
            classes,
            is_crossing,
            effort: EFFORT,
            plan,
        }
    }

    fn name(&self, value: Value) -> &Name {
        &self.plan.graph[value].name
    }

    fn source(&self, copy: Value) -> Value {
        self.plan.graph[copy].operands[0]
    }

    fn class(&self, value: Value) -> Value {
        self.class_of[self.plan[value].buffer]
    }

    /// Whether two values would be the same elements if their buffers were one.
    fn coincide(&self, a: Value, b: Value) -> bool {
        let bytes = |value: Value| self.plan.graph[self.plan[value].buffer].ty.bytes();
        self.plan[a].view == self.plan[b].view
            && [a, b].into_iter().all(|value| {
                self.plan.kind(value) == StorageKind::Arena
                    && bytes(value) == self.plan.graph[a].ty.bytes()
            })
    }

    /// The two buffers of a class that are in use together, if there are such.
    fn clash(&self, class: &mut [Value]) -> Option<[Value; 2]> {
        class.sort_by_key(|owner| self.uses[*owner].first);
        // The buffers that hold the same data, the one that lasts longest, and the last step that
        // writes one.
        let (mut start, mut longest, mut written) = (0, class[0], None);
        for (position, &owner) in class.iter().enumerate() {
            let (own, until) = (&self.uses[owner], self.uses[longest].last);
            let first = Value::at(own.first.unwrap_or(0));
            if position == 0 || first.index() > until {
                (start, longest, written) = (position, owner, own.rewrites.last());
                continue;
            }
            let is_copy = self.is_crossing[first]
                && self.coincide(first, self.source(first))
                && class[start..position]
                    .iter()
                    .rev()
                    .any(|&other| other == self.plan[self.source(first)].buffer);
            let is_disturbed = written.is_some_and(|&write| write > first.index())
                || own.rewrites.first().is_some_and(|&write| write <= until);
            if !is_copy || is_disturbed {
                return Some([longest, owner]);
            }
            longest = if own.last > until { owner } else { longest };
            written = written.max(own.rewrites.last());
        }
        None
    }

    fn check(&mut self, class: &mut [Value]) -> Result<(), String> {
        self.effort =
            self.effort.checked_sub(class.len()).ok_or("too many calls have been looked at")?;
        let clash = self.clash(class).map(|pair| pair.map(|owner| self.name(owner)));
        clash.map_or(Ok(()), |[a, b]| Err(format!("`{a}` is still needed when `{b}` is written")))
    }

    /// Puts a copy in the storage of `host`.
    fn join(&mut self, copy: Value, host: Value) -> Result<String, String> {
        let (own, other, name) = (self.class(copy), self.class(host), self.name(host).clone());
        let placement = |value: Value| self.plan.graph[value].origin.placement;
        if self.plan.kind(host) != StorageKind::Arena || self.plan[host].view.repeats() {
            return Err(format!("`{name}` is not parallel-writable"));
        }
        if !self.coincide(copy, host) || placement(copy) != placement(host) {
            return Err(format!("`{name}` is stored in another way"));
        }
        if own != other {
            let mut joined = [&self.classes[own][..], &self.classes[other]].concat();
            self.check(&mut joined)?;
            let (kept, emptied) = (own.min(other), own.max(other));
            std::mem::take(&mut self.classes[emptied])
                .iter()
                .for_each(|b| self.class_of[*b] = kept);
            self.classes[kept] = joined;
        }
        Ok(format!("it shares the storage of `{name}`"))
    }

    /// Puts a result in its argument's storage: as all of that buffer if it can, and else as a view
    /// of it.
    fn alias(
        &mut self,
        copy: Value,
        argument: Value,
        writable: bool,
    ) -> Checked<Result<String, String>> {
        let joined = self.join(copy, argument);
        let is_writable =
            self.plan.kind(argument) == StorageKind::Arena && !self.plan[argument].view.repeats();
        // Within a function, every call would have to be changed alike.
        let may_view = self.source(copy) == argument
            && self.plan[copy].within.is_empty()
            && (is_writable || !writable);
        if joined.is_ok() || !may_view {
            return Ok(joined);
        }
        let Some(views) = self.views_on(copy, argument)? else { return Ok(joined) };
        let (host, last) = (self.plan[argument].buffer, self.uses[copy].last);
        if self.uses[host].rewrites.last().is_some_and(|&write| write > copy.index()) {
            return Ok(joined);
        }
        let (before, mut class) =
            (self.uses[host].last, self.classes[self.class(argument)].clone());
        self.uses[host].last = last.max(before);
        if let Err(why) = self.check(&mut class) {
            self.uses[host].last = before;
            return Ok(Err(why));
        }
        for (value, view) in views {
            let storage = &mut self.plan.storage[value];
            (storage.variant, storage.buffer, storage.view) = (Variant::View, host, view);
        }
        Ok(Ok(format!("it is a view of `{}`", self.name(argument))))
    }

    /// The views of a result's family, were it a view of its argument. There are none if anything
    /// writes the family or needs it row-major.
    fn views_on(&self, copy: Value, argument: Value) -> Checked<Option<BTreeMap<Value, View>>> {
        let Use { family, last, .. } = &self.uses[copy];
        if family.first() != Some(&copy)
            || *last == self.plan.storage.len()
            || self.classes[copy] != [copy]
        {
            return Ok(None);
        }
        let mut views = BTreeMap::from([(copy, self.plan[argument].view.clone())]);
        for &value in &family[1..] {
            let meaning = self.oracle.meaning(&self.plan.graph, value)?;
            let operand = views
                .get(&self.source(value))
                .filter(|_| self.plan[value].variant == Variant::View);
            let Some(view) = operand.and_then(|operand| self.oracle.aliases(&meaning, operand))
            else {
                return Ok(None);
            };
            views.insert(value, view);
        }
        Ok(Some(views))
    }

    fn finish(mut self, crossings: &[Crossing]) -> Plan {
        for &Crossing { copy, .. } in crossings {
            if self.class(copy) == self.class(self.source(copy))
                && self.coincide(copy, self.source(copy))
            {
                self.plan.storage[copy].variant = Variant::View;
            }
        }
        self.plan
            .storage
            .iter_mut()
            .for_each(|storage| storage.buffer = self.class_of[storage.buffer]);
        self.plan
    }
}
