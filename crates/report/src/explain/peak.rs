//! The peak: what is alive there, and what keeps it so.

use std::collections::{HashMap, HashSet};

use tuck_ir::{Cause, Diagnostic, Name, OpKind, Size, Value, counted};
use tuck_program::LivePeak;

use super::decisions::is_refusal;
use super::explainer::Explainer;
use super::explanation::{Explanation, Section};
use crate::figures::{LiveBuffer, balance, is_in_place, live_buffers, names_of};
use crate::memories::memory_uses;
use crate::searches;
use crate::text::{Justify, grouped};

/// How many of the buffers at the peak are listed.
const LISTED: usize = 24;

impl Explainer<'_> {
    /// What holds the peak up. A row is some bytes, the value in them, and why they are alive.
    pub fn peak(&self) -> Explanation<3> {
        let columns = [Justify::Right, Justify::Left, Justify::Left];
        let Some(LivePeak { at, bytes: peak }) = self.program.peak().filter(|it| it.bytes > 0)
        else {
            let title = format!("{}.", self.arena_size());
            return Explanation { title, rows: Vec::new(), sections: Vec::new(), columns };
        };

        let live = live_buffers(self.program, at);
        Explanation {
            title: self.peak_title(at, peak),
            rows: self.live_rows(at, &live),
            sections: self.decisions_at(at, &live),
            columns,
        }
    }

    fn arena_size(&self) -> String {
        let arena = self.program.arena_bytes();
        let mut text = format!("The arena is {} ({} bytes)", Size(arena), grouped(arena));
        if self.program.tiles > 1 {
            let balance = balance(&self.program.tile_bytes());
            text += &format!(" over {} tiles ({balance})", self.program.tiles);
        }
        text
    }

    fn peak_title(&self, at: Value, peak: usize) -> String {
        let mut title = self.arena_size();
        let arena = self.program.arena_bytes();
        // Memories are fullest at different times, so their sum is over the peak with no gap at all.
        if arena > peak && self.program.memories.len() <= 1 {
            title += &format!(", of which {} is lost to alignment and gaps", Size(arena - peak));
        }

        let when = if self.program.plan.does_work(at) {
            let step = format!("step {} of {}", self.step_number(at), self.steps.len());
            format!("at {step}: {} = {}", self.name(at), self.computation(at))
        } else {
            "with no step running".into()
        };
        title += &format!(".\nThe peak is {}, {when}.", Size(peak));

        for line in self.memory_peaks() {
            title += &format!("\n{line}");
        }
        if let Some(runners_up) = self.runners_up(at, peak) {
            title += &format!("\n{runners_up}");
        }
        for line in searches::verdicts(self.compilation) {
            title += &format!("\nChoices: {line}.");
        }
        for line in searches::cut_short(self.compilation) {
            title += &format!("\nCut short: {line}.");
        }
        title
    }

    /// Says how full each of the target's memories is, and when.
    fn memory_peaks(&self) -> Vec<String> {
        let uses = memory_uses(&self.compilation.pipeline().target, self.program);
        let named = uses.iter().take(self.program.memories.len()).enumerate();
        let mut lines = Vec::new();
        for (arena, memory) in named.filter(|(_, memory)| !memory.caller) {
            let mut line =
                format!("`{}` holds {} {}", memory.name, Size(memory.bytes), memory.fullness());
            if let Some(LivePeak { at, bytes: 1.. }) = self.program.peak_in(arena) {
                line += &format!(", and is fullest at {}", self.name_and_step(at));
            }
            lines.push(line + ".");
        }
        lines
    }

    /// Says what would set the peak if this step didn't.
    fn runners_up(&self, at: Value, peak: usize) -> Option<String> {
        let live = self.program.live_bytes();
        let others = || self.steps.iter().copied().filter(|&step| step != at);

        let ties: Vec<Value> = others().filter(|step| live[*step] == peak).collect();
        if !ties.is_empty() {
            return Some(format!("The same peak is reached at {}.", self.names(&ties)));
        }

        // Of equals `max_by_key` gives the last, so reversing gives the earliest step.
        let next = others().rev().max_by_key(|step| live[*step])?;
        let bytes = Size(live[next]);
        Some(format!("The next highest is {bytes}, at {}.", self.name_and_step(next)))
    }

    fn live_rows(&self, at: Value, live: &[LiveBuffer]) -> Vec<[String; 3]> {
        let most = if self.is_abridged { LISTED } else { usize::MAX };
        let (listed, others) = live.split_at(most.min(live.len()));
        let mut rows = Vec::new();
        for buffer in listed {
            rows.push([
                Size(buffer.bytes).to_string(),
                buffer.describe(self.program, &self.name(buffer.value)),
                self.why_alive(buffer, at),
            ]);
        }
        if !others.is_empty() {
            let bytes = Size(others.iter().map(|buffer| buffer.bytes).sum());
            rows.push([bytes.to_string(), counted(others.len(), "other buffer"), String::new()]);
        }
        rows
    }

    /// Says what a buffer is to the step `at`, and what needs it afterwards.
    fn why_alive(&self, live: &LiveBuffer, at: Value) -> String {
        let plan = &self.program.plan;
        let is_in_buffer = |value: Value| plan[value].buffer == plan[live.value].buffer;
        let is_written = plan.does_work(at) && is_in_buffer(at);
        let is_read = plan.does_work(at)
            && self.graph[at].operands.iter().any(|&operand| is_in_buffer(operand));

        let now = if is_written && is_in_place(self.program, at) {
            "this step writes it in place".into()
        } else if is_written {
            "this step writes it".into()
        } else if is_read {
            "this step reads it".into()
        } else if self.states.iter().any(|state| state.input == live.value) {
            "state".into()
        } else if matches!(self.graph[live.value].op.kind(), OpKind::Input) {
            "an input".into()
        } else {
            format!("made by step {}", self.step_number(live.value))
        };

        let holds_output = self.graph.outputs.iter().any(|output| is_in_buffer(output.value));
        match live.until {
            Some(last) if last <= at => now,
            Some(last) => format!("{now}; needed until {}", self.name_and_step(last)),
            None if self.states.iter().any(|state| is_in_buffer(state.next)) => {
                format!("{now}; its buffer holds state for the next run")
            }
            None if holds_output => format!("{now}; its buffer holds an output"),
            None => format!("{now}; the pipeline keeps it intact until the run ends"),
        }
    }

    fn decisions_at(&self, at: Value, live: &[LiveBuffer]) -> Vec<Section> {
        let refusals = self.refusals_between(live);
        // That nothing was refused is worth saying too: it tells the reader to look elsewhere.
        let heading = if refusals.is_empty() {
            "No in-place write or view between these buffers was ruled out."
        } else {
            "An in-place write or a view would have saved one of these buffers, but was ruled out:"
        };
        let mut sections = vec![Section { heading, decisions: refusals }];

        let values = live.iter().map(|buffer| buffer.value).chain([at]);
        let names: Vec<&Name> = values.flat_map(|value| names_of(&self.graph[value])).collect();
        let decisions = self.decisions.about(&names).into_iter();
        let is_untold = |it: &&Diagnostic| !is_refusal(it) && it.cause != Cause::Chosen;
        let others = decisions.filter(is_untold).cloned().collect();
        sections.extend(Section::unless_empty("Other decisions about these values:", others));
        sections
    }

    /// The refusals without which two of these buffers would have been one.
    fn refusals_between(&self, live: &[LiveBuffer]) -> Vec<Diagnostic> {
        let plan = &self.program.plan;
        let buffers: HashSet<Value> = live.iter().map(|live| plan[live.value].buffer).collect();
        // Later passes renumber the values, so a label holds a name, which they keep.
        let by_name: HashMap<&Name, Value> =
            self.graph.iter().map(|(value, node)| (&node.name, value)).collect();

        let mut refusals = Vec::new();
        for refusal in self.decisions.refusals() {
            let Some(&node) = refusal.subject().and_then(|name| by_name.get(name)) else {
                continue;
            };
            let own_buffer = plan[node].buffer;
            let would_have_shared = |&operand: &Value| {
                let buffer = plan[operand].buffer;
                buffer != own_buffer
                    && buffers.contains(&buffer)
                    && refusal.involved.contains(&self.graph[operand].name)
            };
            let operands = &self.graph[node].operands;
            if buffers.contains(&own_buffer) && operands.iter().any(would_have_shared) {
                refusals.push(refusal.clone());
            }
        }
        refusals
    }
}
