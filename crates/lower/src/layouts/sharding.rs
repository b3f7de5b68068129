//! Laying out [shards](crate::shards).
//!
//! The first shard of a linked group to need a layout makes the group's reorder, from the layout of
//! a whole tensor. Every shard of the group then takes its layout from that reorder.

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Layout, Operands, Share, Value, ValueMap, View, counted};
use tuck_ops::Checked;

use super::mapper::Mapper;
use super::search::MAX_VISITS;
use super::shares::{Shares, pull_back};
use crate::shards::GroupReorder;

impl Mapper<'_> {
    /// The nearest all-gather of a shard, or of a shard that is computed from it.
    pub(super) fn nearest_gather(&self, users: &ValueMap<Operands>, value: Value) -> Option<Value> {
        if !self.ty(value).is_shard() {
            return None;
        }

        let mut worklist = BTreeSet::from([value]);
        for _ in 0..MAX_VISITS {
            let shard = worklist.pop_first()?;
            for &user in &users[shard] {
                let meaning = &self.meanings[user];
                if meaning.gathers_shards() && self.plan.graph[user].operands[0] == shard {
                    return Some(user);
                }
                if meaning.result.is_shard() && meaning.reordering().is_none() {
                    worklist.insert(user);
                }
            }
        }
        None
    }

    /// The other shards of a shard's group that a collective makes or reads. Once any of them has
    /// its layout, the group has a reorder.
    pub(super) fn reorder_makers(&self, users: &ValueMap<Operands>, shard: Value) -> Vec<Value> {
        let reorders = |step: Value| self.meanings[step].reordering().is_some();
        let meets_whole =
            |other: Value| reorders(other) || users[other].iter().any(|&it| reorders(it));

        let linked = self.shards.linked(shard).iter().copied();
        linked.filter(|&other| other != shard && meets_whole(other)).collect()
    }

    /// The layout that a reorder dictates for a step's result, if that is a shard or is gathered
    /// from one.
    pub(super) fn result_by_reorder(&mut self, step: Value) -> Checked<Option<Shares>> {
        let meaning = &self.meanings[step];
        let operands = &self.plan.graph[step].operands;
        if meaning.gathers_shards() {
            let made = self.shards.reorder(operands[0]);
            return Ok(made.map(|made| made.reorder.reference.shares().to_vec()));
        }
        if !meaning.result.is_shard() {
            return Ok(None);
        }

        // A step that scatters a whole cuts it as it lies, so that nothing moves between tiles.
        if meaning.reordering().is_some() {
            let whole = self.shares_of(operands[0]);
            self.shards.cut_from(step, &whole);
        }
        self.lay_out_shard(step).map(Some)
    }

    /// Lays out all the slots of a shard by its group's reorder. It gives the shares of those slots
    /// that the shard's type shows.
    pub(super) fn lay_out_shard(&mut self, shard: Value) -> Checked<Shares> {
        let Some(GroupReorder { reorder, made_for }) = self.shards.reorder(shard) else {
            return Err(Diagnostic::bug("a shard has no reorder"));
        };
        let mut layout = reorder.layout();
        let tiles = self.allowed_tiles(shard);

        // A reorder gives one share to each tile that it uses.
        if layout.shares().len() > tiles.len() {
            let name = self.name(shard);
            let needed = counted(layout.shares().len(), "tile");
            let allowed = tiles.len();
            let message = format!("the shard `{name}` needs {needed}, but may use only {allowed}");
            let link = format!("it is linked to this one, which lies on {needed}");
            return Err(Diagnostic::error("too-few-tiles", message)
                .at_value(name, "this shard")
                .at_value(self.name(*made_for), link)
                .help("place it on more tiles, or place the whole tensor on fewer"));
        }

        // A shard that is placed elsewhere keeps the shares, and puts them on its own tiles.
        if !self.respects_placement(shard, layout.shares()) {
            let with_tiles = layout.shares().iter().zip(tiles);
            let moved = with_tiles.map(|(share, tile)| Share { tile, ..share.clone() });
            layout = Layout::new(moved.collect());
        }

        let shown = pull_back(layout.shares(), &View::dense(&self.ty(shard).shape));
        self.shard_layouts.entry(self.plan[shard].buffer).or_insert(layout);
        Ok(shown)
    }
}
