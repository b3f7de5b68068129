//! Laying out shards. The first of a linked group to need a layout makes the reorder, and the rest
//! take their own from it.

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Layout, Operands, Share, Value, ValueMap, View, counted};
use tuck_ops::Checked;

use super::agenda::Alternatives;
use super::initialise::{Initialiser, tiles_named};
use super::mapper::Mapper;
use super::search::MAX_VISITS;
use super::shares::{Shares, pulled};
use crate::method::Method;

impl Mapper<'_> {
    /// The nearest all-gather of a shard, or of what is made of it.
    pub(super) fn gather_of(&self, users: &ValueMap<Operands>, shard: Value) -> Option<Value> {
        let mut pending = BTreeSet::from_iter(self.ty(shard).is_shard().then_some(shard));
        for _ in 0..MAX_VISITS {
            let value = pending.pop_first()?;
            for &user in &users[value] {
                let meaning = &self.meanings[user];
                if meaning.gathers_shards() && self.plan.graph[user].operands[0] == value {
                    return Some(user);
                }
                pending.extend(
                    (meaning.result.is_shard() && meaning.reordering().is_none()).then_some(user),
                );
            }
        }
        None
    }

    /// The other shards of a group that a collective makes or reads. Once any has its layout, there
    /// is a reorder.
    pub(super) fn founders(&self, users: &ValueMap<Operands>, shard: Value) -> Alternatives {
        let reorders = |value: &Value| self.meanings[*value].reordering().is_some();
        let is_founder = |&&other: &&Value| {
            other != shard && (reorders(&other) || users[other].iter().any(reorders))
        };
        self.shards.linked(shard).iter().filter(is_founder).map(|&other| vec![other]).collect()
    }

    /// The layout of a step's result that is a shard or is gathered from one.
    pub(super) fn reordered(&mut self, value: Value) -> Checked<Option<Shares>> {
        let (meaning, operands) = (&self.meanings[value], &self.plan.graph[value].operands);
        if meaning.gathers_shards() {
            return Ok(self
                .shards
                .reorder(operands[0])
                .map(|made| made.0.reference.shares().to_vec()));
        }
        if !meaning.result.is_shard() {
            return Ok(None);
        }
        if meaning.reordering().is_some() {
            self.shards.found(value, Layout::new(self.shares_of(operands[0])));
        }
        self.place_shard(value).map(Some)
    }

    /// Lays a shard's storage out by its group's reorder, on its own tiles, and gives the part that
    /// its type shows.
    fn place_shard(&mut self, shard: Value) -> Checked<Shares> {
        let (graph, tiles) = (&self.plan.graph, self.tiles(shard));
        let (reorder, founder) =
            self.shards.reorder(shard).ok_or_else(|| Diagnostic::bug("a shard has no reorder"))?;
        let mut layout = reorder.layout();
        if layout.shares().len() > tiles.len() {
            let (name, needed) = (&graph[shard].name, counted(layout.shares().len(), "tile"));
            let message =
                format!("the shard `{name}` needs {needed}, but may use only {}", tiles.len());
            return Err(Diagnostic::error("too-few-tiles", message)
                .at_value(name, "this shard")
                .at_value(
                    &graph[*founder].name,
                    format!("it is linked to this one, which lies on {needed}"),
                )
                .help("place it on more tiles, or place the whole tensor on fewer"));
        }
        if !self.is_within(shard, layout.shares()) {
            let moved = layout
                .shares()
                .iter()
                .zip(tiles)
                .map(|(share, tile)| Share { tile, ..share.clone() });
            layout = Layout::new(moved.collect());
        }
        let shown = pulled(layout.shares(), &View::dense(&self.ty(shard).shape));
        self.slices.entry(self.plan[shard].buffer).or_insert(layout);
        Ok(shown)
    }
}

impl Initialiser<'_, '_> {
    /// Tries one method on a shard, and says what it did or why it failed.
    pub(super) fn shard(&mut self, method: Method) -> Checked<Option<Result<String, String>>> {
        let (value, founder) =
            (self.value, self.mapper.shards.reorder(self.value).map(|made| self.name(made.1)));
        let what = match (method, self.tensor.source, self.tensor.gather, founder) {
            (Method::Aliasing | Method::PostIrAliasing, Some(_), ..) => return Ok(None),
            (Method::Aliasing | Method::PostIrAliasing | Method::Cloning, None, ..) => {
                Err("it has no source")
            }
            (Method::Creator, _, None, _) => Err("no all-gather reads it"),
            (Method::Creator, _, Some(gather), None) => Ok(self.create_through(gather)),
            (Method::Cloning | Method::Sharding, .., None) => {
                Err("no shard of its group has a layout")
            }
            (Method::Linear, .., None) => {
                let shares = self.mapper.linear(value, true);
                self.mapper.shards.found(value, Layout::new(shares));
                Ok("it is cut from a whole that is spread evenly".into())
            }
            (.., Some(founder)) => Ok(format!("it has the reorder of `{founder}`")),
        };
        Ok(Some(match what {
            Ok(what) => {
                let shown = self.mapper.place_shard(value)?;
                self.mapper.settle(value, &shown);
                Ok(format!(
                    "{what}, on {}",
                    tiles_named(self.mapper.slices[&self.mapper.plan[value].buffer].shares())
                ))
            }
            Err(why) => Err(why.into()),
        }))
    }

    /// An all-gather unwinds the layout that is wanted for its result, and creates a linear one if
    /// none is.
    fn create_through(&mut self, gather: Value) -> String {
        let (name, Self { agenda, tensor, awaited, .. }) = (self.name(gather), &*self);
        let (agenda, tensor, awaited) = (*agenda, *tensor, *awaited);
        let (shares, what) = match (Initialiser {
            mapper: &mut *self.mapper,
            agenda,
            value: gather,
            tensor,
            awaited,
        })
        .create()
        {
            Ok((shares, what)) => (shares, format!("it is cut from `{name}`, as {what}")),
            Err(_) => (
                self.mapper.linear(gather, true),
                format!("it is cut from `{name}`, which is spread evenly"),
            ),
        };
        self.mapper.shards.found(self.value, Layout::new(shares));
        what
    }
}
