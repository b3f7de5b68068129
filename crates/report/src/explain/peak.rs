//! The peak: what is alive there, and what keeps it so.

use std::collections::{HashMap, HashSet};

use tuck_ir::{Diagnostic, Name, OpKind, Size, Value, Variant, counted};

use super::decisions::{is_refusal, mentions};
use super::{Explainer, Explanation, Section, names_of};
use crate::figures::{Alive, alive_at, balance};
use crate::text::grouped;

/// How many of the buffers at the peak are listed.
const LISTED: usize = 24;

impl Explainer<'_> {
    /// What holds the peak up. A row is some bytes, the value in them, and why they are alive.
    pub fn peak(&self) -> Explanation<3> {
        let arena = self.program.arena_bytes();
        let mut text = format!("The arena is {} ({} bytes)", Size(arena), grouped(arena));
        if self.program.tiles > 1 {
            text += &format!(
                " over {} tiles ({})",
                self.program.tiles,
                balance(&self.program.tile_bytes())
            );
        }
        let Some((at, peak)) = self.program.peak().filter(|(_, peak)| *peak > 0) else {
            return Explanation {
                title: text + ".",
                rows: Vec::new(),
                sections: Vec::new(),
                sides: "",
            };
        };
        if arena > peak {
            text += &format!(", of which {} is lost to alignment and gaps", Size(arena - peak));
        }
        let when = match self.program.plan.does_work(at) {
            true => {
                format!(
                    "at step {} of {}: {} = {}",
                    self.number(at),
                    self.steps.len(),
                    self.name(at),
                    self.computation(at)
                )
            }
            false => "with no step running".into(),
        };
        text += &format!(".\nThe peak is {}, {when}.{}", Size(peak), self.runners_up(at, peak));

        let alive = alive_at(self.program, at);
        let row = |part: &Alive| {
            let ty = &self.graph[part.value].ty;
            let some = if part.bytes < ty.bytes() { "part of " } else { "" };
            [
                Size(part.bytes).to_string(),
                format!("{some}{}: {ty}", self.name(part.value)),
                self.why_alive(part, at),
            ]
        };
        let mut rows: Vec<_> = alive.iter().take(LISTED).map(row).collect();
        if let Some(rest) = alive.get(LISTED..).filter(|rest| !rest.is_empty()) {
            let bytes = Size(rest.iter().map(|part| part.bytes).sum());
            rows.push([bytes.to_string(), counted(rest.len(), "other buffer"), String::new()]);
        }
        Explanation { title: text, rows, sections: self.decisions_at(at, &alive), sides: "><<" }
    }

    /// What would set the peak if this step didn't.
    fn runners_up(&self, at: Value, peak: usize) -> String {
        let live = self.program.live_bytes();
        let (level, lower): (Vec<Value>, Vec<Value>) = self
            .steps
            .iter()
            .filter(|&&step| step != at)
            .partition(|step| live[step.index()] == peak);
        match lower.iter().rev().max_by_key(|step| live[step.index()]) {
            _ if !level.is_empty() => format!("\nAs much is alive at {}.", self.names(&level)),
            Some(&next) => format!(
                "\nThe next highest is {}, at {}.",
                Size(live[next.index()]),
                self.step(next)
            ),
            None => String::new(),
        }
    }

    fn why_alive(&self, part: &Alive, at: Value) -> String {
        let plan = &self.program.plan;
        let buffer = plan[part.value].buffer;
        let is_input = matches!(self.graph[part.value].op.kind(), OpKind::Input);
        let is_running = plan.does_work(at);
        let now = if is_running && plan[at].buffer == buffer {
            let over = matches!(plan[at].variant, Variant::Over(_));
            if over { "this step writes it in place" } else { "this step writes it" }.into()
        } else if is_running
            && self.graph[at].operands.iter().any(|&operand| plan[operand].buffer == buffer)
        {
            "this step reads it".into()
        } else if is_input {
            "an input".into()
        } else {
            format!("made by step {}", self.number(part.value))
        };
        let holds_output =
            self.graph.outputs.iter().any(|output| plan[output.value].buffer == buffer);
        match part.until {
            Some(last) if last <= at => now,
            Some(last) => format!("{now}; needed until {}", self.step(last)),
            None if holds_output => format!("{now}; its buffer holds an output"),
            None => format!("{now}; the pipeline keeps it"),
        }
    }

    /// A refused variant counts if it would have made one buffer of two that are alive.
    fn decisions_at(&self, at: Value, alive: &[Alive]) -> Vec<Section> {
        let plan = &self.program.plan;
        let buffers: HashSet<Value> = alive.iter().map(|part| plan[part.value].buffer).collect();
        let by_name: HashMap<&Name, Value> =
            self.graph.iter().map(|(value, node)| (&node.name, value)).collect();
        let would_merge = |refusal: &&Diagnostic| {
            let Some(&node) = refusal.subject().and_then(|name| by_name.get(name)) else {
                return false;
            };
            let is_other = |&operand: &Value| {
                let buffer = plan[operand].buffer;
                buffer != plan[node].buffer
                    && buffers.contains(&buffer)
                    && mentions(refusal, &self.graph[operand].name)
            };
            buffers.contains(&plan[node].buffer) && self.graph[node].operands.iter().any(is_other)
        };
        let refused: Vec<_> = self.decisions.refusals().filter(would_merge).cloned().collect();
        let values = alive.iter().map(|part| part.value).chain([at]);
        let names: Vec<&Name> = values.flat_map(|value| names_of(&self.graph[value])).collect();
        let others =
            self.decisions.about(&names).filter(|note| !is_refusal(note)).cloned().collect();
        let heading = match refused.is_empty() {
            true => "No variant that would merge two of these buffers was refused.",
            false => "Refused variants that would have merged two of these buffers:",
        };
        let refusals = Section { heading, decisions: refused };
        [refusals]
            .into_iter()
            .chain(Section::of("Other decisions about these values:", others))
            .collect()
    }
}
