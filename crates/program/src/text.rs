//! A Program as text: its plan, after the lines that place its buffers.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use tuck_ir::syntax::{
    BlockLine, BufferLine, Form, MemberLine, ShareRun, Spanned, fold_loops, print_unit, quoted,
};
use tuck_ir::{CodeSizes, Diagnostic, Layout, Limit, Name, Plan, Site, Value, listed};
use tuck_ops::Grouping;

use crate::{Block, Buffer, Member, Program, Reorder};

/// The most items that share a line with their braces.
const SHORT: usize = 2;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tiles = (self.tiles > 1).then(|| format!("tiles {}", self.tiles));
        let code = (self.code != CodeSizes::default()).then(|| self.code.to_string());
        let lines = [
            Vec::from_iter(tiles.into_iter().chain(code)),
            self.layout_lines(),
            self.reorder_lines(),
            self.buffer_lines(),
            vec![String::new()],
        ]
        .concat();
        f.write_str(&print_unit(Form::Program, &self.plan.graph, Some(&self.plan.storage), &lines))
    }
}

impl Program {
    /// Each layout once, with all that have it. The layout that goes without saying is left out.
    fn layout_lines(&self) -> Vec<String> {
        let lengths = self.plan.buffer_lengths();
        let layouts =
            self.layouts().filter(|(owner, layout)| **layout != Layout::whole(0, lengths[*owner]));
        self.share_lines(layouts, |names, layout| (format!("layout {names}"), layout))
    }

    fn reorder_lines(&self) -> Vec<String> {
        self.share_lines(
            self.reorders.iter().map(|(shard, reorder)| (*shard, reorder)),
            |names, reorder| {
                let Grouping { stride, size } = reorder.grouping;
                (format!("reorder {names} size {size} stride {stride}"), &reorder.reference)
            },
        )
    }

    /// The lines of each distinct item. `describe` is given the names of all that have it, and
    /// gives a head and shares.
    fn share_lines<'a, T: Eq + Hash + 'a>(
        &self,
        items: impl Iterator<Item = (Value, &'a T)>,
        describe: impl Fn(String, &'a T) -> (String, &'a Layout),
    ) -> Vec<String> {
        let mut owners: FxHashMap<&T, Vec<Value>> = FxHashMap::default();
        items.for_each(|(owner, item)| owners.entry(item).or_default().push(owner));
        let mut owners: Vec<_> = owners.into_iter().collect();
        owners.sort_by_key(|(_, owners)| owners[0]);
        let mut lines = Vec::new();
        for (item, owners) in owners {
            let (head, layout) = describe(
                listed(owners.iter().map(|&owner| quoted(&self.plan.graph[owner].name))),
                item,
            );
            let runs = ShareRun::of(layout);
            if runs.len() <= 2 * SHORT {
                lines.push(format!("{head} {{ {} }}", listed(runs)));
            } else {
                lines.push(format!("{head} {{"));
                lines.extend(runs.chunks(2 * SHORT).map(|runs| format!("  {},", listed(runs))));
                lines.push("}".into());
            }
        }
        lines
    }

    fn buffer_lines(&self) -> Vec<String> {
        let graph = &self.plan.graph;
        let step = |value: Option<Value>, edge: &str| {
            value.map_or(edge.into(), |value| quoted(&graph[value].name))
        };
        let member = |Member { bytes, first, last }: &Member| {
            format!(
                "{}:{} live {} to {}",
                bytes.start,
                bytes.end,
                step(*first, "start"),
                step(*last, "end")
            )
        };
        // A loop folds either short buffers or the members of a long one, so that it never cuts
        // across braces.
        let (mut lines, mut short) = (Vec::new(), Vec::new());
        for buffer in &self.buffers {
            for alike in
                buffer.blocks.chunk_by(|a, b| a.tile + 1 == b.tile && a.members == b.members)
            {
                let Block { tile, offset, members } = &alike[0];
                let tiles = match alike.len() {
                    1 if self.tiles == 1 && *tile == 0 => String::new(),
                    1 => format!(" on {tile}"),
                    count => format!(" on {tile}:{}", tile + count),
                };
                let offsets = match alike.iter().all(|block| block.offset == *offset) {
                    true => offset.to_string(),
                    false => format!("[{}]", listed(alike.iter().map(|block| block.offset))),
                };
                let head =
                    format!("buffer {}{tiles} at {offsets}", quoted(&graph[buffer.owner].name));
                if members.is_empty() {
                    short.push(format!("{head} {{ }}"));
                } else if members.len() <= SHORT {
                    short.push(format!("{head} {{ {} }}", listed(members.iter().map(member))));
                } else {
                    lines.extend(fold_loops(&std::mem::take(&mut short)));
                    lines.push(format!("{head} {{"));
                    let members: Vec<_> = members.iter().map(|part| member(part) + ",").collect();
                    lines.extend(fold_loops(&members).iter().map(|line| format!("  {line}")));
                    lines.push("}".into());
                }
            }
        }
        lines.extend(fold_loops(&short));
        lines
    }

    /// The program that a plan and its parsed `tiles`, `code`, `layout` and `buffer` lines make. It
    /// is not checked.
    pub fn read(file: &Name, plan: Plan, lines: &[BufferLine]) -> Result<Self, Diagnostic> {
        let reader = Reader {
            file,
            values: plan.graph.iter().map(|(value, node)| (&node.name, value)).collect(),
        };
        reader.check_size(lines)?;
        let (mut tiles, mut layouts, mut blocks) =
            (1, BTreeMap::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        let (mut code, mut reorders) = (CodeSizes::default(), BTreeMap::new());
        let layout_of =
            |runs: &[ShareRun]| Layout::new(runs.iter().flat_map(ShareRun::shares).collect());
        for line in lines {
            match line {
                BufferLine::Code(sizes) => code = *sizes,
                BufferLine::Tiles(count) => tiles = *count,
                BufferLine::Layout(names, runs) => {
                    reader.give(&mut layouts, names, layout_of(runs), "layouts")?
                }
                BufferLine::Reorder(names, grouping, runs) => {
                    let reorder = Reorder {
                        grouping: Grouping { stride: grouping.stride, size: grouping.size },
                        reference: layout_of(runs),
                    };
                    reader.give(&mut reorders, names, reorder, "reorders")?;
                }
                BufferLine::Blocks(line) => {
                    let (members, own) = (
                        reader.members(line)?,
                        blocks.entry(reader.value(&line.name)?).or_default(),
                    );
                    for (tile, offset) in line.offsets() {
                        if own
                            .insert(tile, Block { tile, offset, members: members.clone() })
                            .is_some()
                        {
                            return Err(reader.refuse(&line.name, "has two buffers", "remove one"));
                        }
                    }
                }
            }
        }
        let lengths = plan.buffer_lengths();
        let buffer = |(owner, blocks): (Value, BTreeMap<usize, Block>)| {
            let layout = layouts.remove(&owner).unwrap_or_else(|| Layout::whole(0, lengths[owner]));
            Buffer { owner, layout, blocks: blocks.into_values().collect() }
        };
        let buffers = blocks.into_iter().map(buffer).collect();
        Ok(Self { plan, tiles, buffers, weights: layouts, reorders, code })
    }
}

struct Reader<'a> {
    file: &'a Name,
    values: FxHashMap<&'a Name, Value>,
}

impl Reader<'_> {
    fn site(&self, name: &Spanned<Name>) -> Site {
        Site::Text { file: self.file.clone(), span: name.span.clone() }
    }

    fn refuse(&self, name: &Spanned<Name>, message: &str, help: &str) -> Diagnostic {
        Diagnostic::error("program", format!("`{}` {message}", **name))
            .at(self.site(name), "here")
            .help(help)
    }

    /// A short line can stand for thousands of tiles, so they are counted before any is written
    /// out.
    fn check_size(&self, lines: &[BufferLine]) -> Result<(), Diagnostic> {
        let mut places: usize = 0;
        for line in lines {
            places = places.saturating_add(line.places());
            Limit::PLACES
                .check(places, "this line")
                .map_err(|error| error.at(self.site(line.names()[0]), "here"))?;
        }
        Ok(())
    }

    fn value(&self, name: &Spanned<Name>) -> Result<Value, Diagnostic> {
        let value = self.values.get(&**name).copied();
        value.ok_or_else(|| self.refuse(name, "is not defined", "name a value of the program"))
    }

    /// Gives an item to each of these values, which must have none yet.
    fn give<T: Clone>(
        &self,
        given: &mut BTreeMap<Value, T>,
        names: &[Spanned<Name>],
        item: T,
        plural: &str,
    ) -> Result<(), Diagnostic> {
        names.iter().try_for_each(|name| match given.insert(self.value(name)?, item.clone()) {
            Some(_) => Err(self.refuse(name, &format!("has two {plural}"), "remove one")),
            None => Ok(()),
        })
    }

    fn members(&self, line: &BlockLine) -> Result<Vec<Member>, Diagnostic> {
        let step =
            |name: &Option<Spanned<Name>>| name.as_ref().map(|name| self.value(name)).transpose();
        let mut members: Vec<Member> = Vec::new();
        for MemberLine { bytes, first, last } in &line.members {
            let (first, last) = (step(first)?, step(last)?);
            if bytes.is_empty()
                || members.last().is_some_and(|before| {
                    before.bytes.start > bytes.start || before.bytes.end > bytes.end
                })
                || last.is_some() && first > last
            {
                return Err(self.refuse(
                    &line.name,
                    "has a member that is empty or out of order",
                    "list the ranges in rising order, each with its first step before its last",
                ));
            }
            members.push(Member { bytes: bytes.clone(), first, last });
        }
        Ok(members)
    }
}
