//! Removing the copies of a call by sharing storage: the methods aliasing and post-IR aliasing.
//!
//! This is copy coalescing, as a register allocator does it. Buffers that will be one form a
//! **class**. At first a class holds the same buffer of each call of a function. Two classes may
//! join if none of their buffers interfere. Two buffers **interfere** if they are in use together,
//! unless one is a copy of the other and neither is written meanwhile. A copy whose source ends up
//! in its own class has nothing to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_config::options::Lower;
use tuck_ir::{Name, Plan, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::{Checked, Oracle};

use super::flatten::{CallCopy, FlatPlan};
use super::usage::{BufferUsage, usage_of_buffers};
use crate::method::{Attempts, Method, MethodOutcome};

/// The most buffers that all attempts to join classes may look at.
const MAX_EFFORT: usize = 1 << 24;

/// Makes each class one buffer of the plan, and says which methods were tried for each copy.
///
/// A copy for which none has succeeded is left to the methods that give it storage of its own.
pub(crate) fn elide_copies(
    oracle: &dyn Oracle,
    flat: &mut FlatPlan,
    kept: &[Value],
    options: &Lower,
) -> Checked<BTreeMap<Value, Attempts>> {
    let FlatPlan { plan, in_first_call, copies, .. } = flat;
    let mut tried = BTreeMap::new();
    if copies.is_empty() && plan.storage.iter().all(|storage| storage.within.is_empty()) {
        return Ok(tried);
    }

    let methods = Method::ranked(&options.methods);
    let mut coalescer = Coalescer::new(oracle, Arc::make_mut(plan), in_first_call, copies, kept);
    for &CallCopy { copy, aliased_argument } in copies.iter() {
        let mut attempts = Attempts::default();
        for &method in &methods {
            let outcome = match (method, aliased_argument) {
                (Method::Aliasing, Some(argument)) => {
                    coalescer.alias(copy, argument, options.require_parallel_writable)?
                }
                (Method::PostIrAliasing, _) => coalescer.join(copy, coalescer.source(copy)),
                // These give it storage of its own, so no method that ranks below them may share.
                (Method::Cloning | Method::Linear, _) => break,
                _ => continue,
            };
            attempts.record(method, outcome);
            if attempts.has_succeeded() {
                break;
            }
        }
        tried.insert(copy, attempts);
    }
    coalescer.finish(copies);
    Ok(tried)
}

/// Two buffers that can't be one.
struct Interference {
    still_needed: Value,
    written: Value,
}

struct Coalescer<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a mut Plan,
    usage: ValueMap<BufferUsage>,
    /// Each buffer's class, which is known by its earliest buffer.
    class_of: ValueMap<Value>,
    /// The buffers of each class.
    classes: ValueMap<Vec<Value>>,
    is_call_copy: ValueMap<bool>,
    /// For each buffer, whether a state lies in it.
    has_state: ValueMap<bool>,
    effort_left: usize,
}

impl<'a> Coalescer<'a> {
    fn new(
        oracle: &'a dyn Oracle,
        plan: &'a mut Plan,
        in_first_call: &ValueMap<Value>,
        copies: &[CallCopy],
        kept: &[Value],
    ) -> Self {
        let mut classes = plan.graph.table(Vec::new());
        for owner in plan.graph.values().filter(|&value| plan[value].buffer == value) {
            classes[in_first_call[owner]].push(owner);
        }
        let mut is_call_copy = plan.graph.table(false);
        for &CallCopy { copy, .. } in copies {
            is_call_copy[copy] = true;
        }
        let mut has_state = plan.graph.table(false);
        for state in plan.graph.states() {
            has_state[plan[state.input].buffer] = true;
        }
        Self {
            oracle,
            has_state,
            usage: usage_of_buffers(plan, kept),
            class_of: in_first_call.clone(),
            classes,
            is_call_copy,
            effort_left: MAX_EFFORT,
            plan,
        }
    }

    fn name(&self, value: Value) -> &Name {
        &self.plan.graph[value].name
    }

    /// What a copy or a view is taken from.
    fn source(&self, value: Value) -> Value {
        self.plan.graph[value].operands[0]
    }

    fn class(&self, value: Value) -> Value {
        self.class_of[self.plan[value].buffer]
    }

    /// Whether a step could write every element of a value. It can't write a weight or a broadcast.
    fn is_parallel_writable(&self, value: Value) -> bool {
        self.plan.kind(value) == StorageKind::Arena && !self.plan[value].view.repeats()
    }

    /// Whether a copy and another value would be the same elements if their buffers were one.
    fn coincide(&self, copy: Value, other: Value) -> bool {
        let plan = &*self.plan;
        let fills_buffer = |value: Value| {
            let buffer_bytes = plan.graph[plan[value].buffer].ty.bytes();
            plan.kind(value) == StorageKind::Arena && buffer_bytes == plan.graph[copy].ty.bytes()
        };
        plan[copy].view == plan[other].view && fills_buffer(copy) && fills_buffer(other)
    }

    /// Whether `value` is a call's copy of the whole of one of these buffers.
    fn copies_one_of(&self, value: Value, buffers: &[Value]) -> bool {
        if !self.is_call_copy[value] {
            return false;
        }
        let source = self.source(value);
        // The source is most often the latest of them.
        self.coincide(value, source)
            && buffers.iter().rev().any(|&buffer| buffer == self.plan[source].buffer)
    }

    /// The first two buffers of a would-be class that interfere. It sorts the class by time.
    fn interference(&self, class: &mut [Value]) -> Option<Interference> {
        class.sort_by_key(|&owner| self.usage[owner].first);

        // Buffers whose uses overlap form a chain, in which all must hold the same data.
        let mut chain_start = 0;
        let mut longest_lived = class[0];
        let mut last_rewrite = None;
        for (position, &owner) in class.iter().enumerate() {
            let usage = &self.usage[owner];
            let filled_at = usage.first.unwrap_or(0);
            let chain_end = self.usage[longest_lived].last;
            if position == 0 || filled_at > chain_end {
                chain_start = position;
                longest_lived = owner;
                last_rewrite = usage.last_rewrite();
                continue;
            }

            let is_copy = self.copies_one_of(Value::at(filled_at), &class[chain_start..position]);
            let chain_changes = last_rewrite.is_some_and(|write| write > filled_at);
            let copy_changes = usage.rewrites.first().is_some_and(|&write| write <= chain_end);
            if !is_copy || chain_changes || copy_changes {
                return Some(Interference { still_needed: longest_lived, written: owner });
            }

            if usage.last > chain_end {
                longest_lived = owner;
            }
            last_rewrite = last_rewrite.max(usage.last_rewrite());
        }
        None
    }

    /// Says why these buffers can't be one class, if they can't.
    fn check_class(&mut self, class: &mut [Value]) -> Result<(), String> {
        let Some(effort_left) = self.effort_left.checked_sub(class.len()) else {
            return Err("too many calls have been looked at".into());
        };
        self.effort_left = effort_left;

        match self.interference(class) {
            None => Ok(()),
            Some(Interference { still_needed, written }) => Err(format!(
                "`{}` is still needed when `{}` is written",
                self.name(still_needed),
                self.name(written)
            )),
        }
    }

    /// Puts a copy in the storage of `host`, by joining their classes.
    fn join(&mut self, copy: Value, host: Value) -> MethodOutcome {
        let host_name = self.name(host).clone();
        if !self.is_parallel_writable(host) {
            return Err(format!("`{host_name}` is not parallel-writable"));
        }
        let placement = |value: Value| self.plan.graph[value].origin.placement;
        if !self.coincide(copy, host) || placement(copy) != placement(host) {
            return Err(format!("`{host_name}` is stored in another way"));
        }

        let copy_class = self.class(copy);
        let host_class = self.class(host);
        if copy_class != host_class {
            // A result could end up in the state's bytes, where the caller must not write.
            if self.has_state[self.plan[copy].buffer] || self.has_state[self.plan[host].buffer] {
                return Err(format!("it would share the storage of `{host_name}` with a state"));
            }
            let mut joined = [&self.classes[copy_class][..], &self.classes[host_class]].concat();
            self.check_class(&mut joined)?;

            let earlier = copy_class.min(host_class);
            let later = copy_class.max(host_class);
            for buffer in std::mem::take(&mut self.classes[later]) {
                self.class_of[buffer] = earlier;
            }
            self.classes[earlier] = joined;
        }
        Ok(format!("it shares the storage of `{host_name}`"))
    }

    /// Puts a result in its argument's storage: as all of that buffer if it can, and otherwise as a
    /// view of it.
    fn alias(
        &mut self,
        result: Value,
        argument: Value,
        must_be_writable: bool,
    ) -> Checked<MethodOutcome> {
        let joined = self.join(result, argument);
        if joined.is_ok() {
            return Ok(joined);
        }

        let is_unchanged = self.source(result) == argument;
        // Within a function, every call would have to be changed alike.
        let is_outside_calls = self.plan[result].within.is_empty();
        let is_writable_enough = !must_be_writable || self.is_parallel_writable(argument);
        if !(is_unchanged && is_outside_calls && is_writable_enough) {
            return Ok(joined);
        }
        let Some(views) = self.views_of_argument(result, argument)? else { return Ok(joined) };
        let host = self.plan[argument].buffer;
        if self.usage[host].last_rewrite().is_some_and(|write| write > result.index()) {
            return Ok(joined);
        }

        // The argument's buffer must now last as long as the result does.
        let old_last = self.usage[host].last;
        self.usage[host].last = old_last.max(self.usage[result].last);
        let mut class = self.classes[self.class(argument)].clone();
        if let Err(reason) = self.check_class(&mut class) {
            self.usage[host].last = old_last;
            return Ok(Err(reason));
        }

        for (value, view) in views {
            let storage = &mut self.plan.storage[value];
            storage.variant = Variant::View;
            storage.buffer = host;
            storage.view = view;
        }
        Ok(Ok(format!("it is a view of `{}`", self.name(argument))))
    }

    /// The view that each value in a result's buffer would have of its argument's buffer. There are
    /// none if anything writes the result's buffer, shares it, or needs it to be row-major.
    fn views_of_argument(
        &self,
        result: Value,
        argument: Value,
    ) -> Checked<Option<BTreeMap<Value, View>>> {
        let usage = &self.usage[result];
        let outlasts_run = usage.last == self.plan.storage.len();
        let is_shared = self.classes[result] != [result];
        if usage.values.first() != Some(&result) || outlasts_run || is_shared {
            return Ok(None);
        }

        let mut views = BTreeMap::from([(result, self.plan[argument].view.clone())]);
        for &value in &usage.values[1..] {
            let meaning = self.oracle.meaning(&self.plan.graph, value)?;
            if self.plan[value].variant == Variant::View
                && let Some(viewed) = views.get(&self.source(value))
                && let Some(view) = self.oracle.aliases(&meaning, viewed)
            {
                views.insert(value, view);
            } else {
                return Ok(None);
            }
        }
        Ok(Some(views))
    }

    /// Makes each class one buffer, and each copy that would write its own source a view.
    fn finish(self, copies: &[CallCopy]) {
        for &CallCopy { copy, .. } in copies {
            let source = self.source(copy);
            if self.class(copy) == self.class(source) && self.coincide(copy, source) {
                self.plan.storage[copy].variant = Variant::View;
            }
        }
        for storage in &mut self.plan.storage {
            storage.buffer = self.class_of[storage.buffer];
        }
    }
}
