//! A Program as text: its plan, after a line for each buffer.

use std::fmt;

use rustc_hash::FxHashMap;
use tuck_ir::syntax::{BufferLine, Form, Spanned, fold_loops, print_unit, quoted};
use tuck_ir::{Diagnostic, Name, Plan, Site, Value, listed};

use crate::{Buffer, Layout, Member, Program};

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = &self.plan.graph;
        let step = |value: Option<Value>, edge: &str| value.map_or(edge.into(), |value| quoted(&graph[value].name));
        let member = |Member { bytes, first, last }: &Member| {
            format!("{}:{} live {} to {}", bytes.start, bytes.end, step(*first, "start"), step(*last, "end"))
        };
        // A loop folds either short buffers or the members of a long one, so that it never cuts across braces.
        let (mut lines, mut short) = (Vec::new(), Vec::new());
        for buffer in &self.buffers {
            let head = format!("buffer {} at {}", quoted(&graph[buffer.owner].name), buffer.layout.offset);
            if buffer.members.len() <= 2 {
                short.push(format!("{head} {{ {} }}", listed(buffer.members.iter().map(member))));
            } else {
                lines.extend(fold_loops(&std::mem::take(&mut short)));
                lines.push(format!("{head} {{"));
                let members: Vec<_> = buffer.members.iter().map(|part| member(part) + ",").collect();
                lines.extend(fold_loops(&members).iter().map(|line| format!("  {line}")));
                lines.push("}".into());
            }
        }
        lines.extend(fold_loops(&short));
        lines.push(String::new());
        f.write_str(&print_unit(Form::Program, graph, Some(&self.plan.storage), &lines))
    }
}

impl Program {
    /// The program that a plan and its parsed `buffer` lines make. It is not checked.
    pub fn read(file: &Name, plan: Plan, lines: &[BufferLine]) -> Result<Self, Diagnostic> {
        let values: FxHashMap<_, _> = plan.graph.iter().map(|(value, node)| (&node.name, value)).collect();
        let refuse = |name: &Spanned<Name>, message: &str, help: &str| {
            let site = Site::Text { file: file.clone(), span: name.span.clone() };
            Diagnostic::error("program", format!("`{}` {message}", **name)).at(site, "here").help(help)
        };
        let value = |name: &Spanned<Name>| {
            values.get(&**name).copied().ok_or_else(|| refuse(name, "is not defined", "name a value of the program"))
        };
        let mut buffers = Vec::new();
        for line in lines {
            let mut members: Vec<Member> = Vec::new();
            for (bytes, [first, last]) in &line.members {
                let (first, last) = (first.as_ref().map(value).transpose()?, last.as_ref().map(value).transpose()?);
                if bytes.is_empty()
                    || members
                        .last()
                        .is_some_and(|before| before.bytes.start > bytes.start || before.bytes.end > bytes.end)
                    || last.is_some() && first > last
                {
                    return Err(refuse(
                        &line.name,
                        "has a member that is empty or out of order",
                        "list the ranges in rising order, each with its first step before its last",
                    ));
                }
                members.push(Member { bytes: bytes.clone(), first, last });
            }
            buffers.push((
                Buffer { owner: value(&line.name)?, layout: Layout { offset: line.offset }, members },
                &line.name,
            ));
        }
        buffers.sort_by_key(|(buffer, _)| buffer.owner);
        if let Some(pair) = buffers.windows(2).find(|pair| pair[0].0.owner == pair[1].0.owner) {
            return Err(refuse(pair[1].1, "has two buffers", "remove one"));
        }
        let buffers = buffers.into_iter().map(|(buffer, _)| buffer).collect();
        Ok(Self { plan, buffers })
    }
}
