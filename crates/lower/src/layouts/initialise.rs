//! Trying the initialisation methods on one tensor.
//!
//! For a whole tensor, a method gives the shares. For a shard, it only has to see that the linked
//! group has a reorder, from which the shard's layout follows.

use tuck_ir::{Diagnostic, Share, Value, counted, listed};
use tuck_ops::Checked;

use super::agenda::{Agenda, Turn};
use super::creator::{self, ChosenLayout, MAX_NAMED};
use super::mapper::Mapper;
use super::shares::elements_by_tile;
use super::tensor::UninitialisedTensor;
use crate::method::{Attempts, Method, MethodOutcome};

pub(super) struct Initialiser<'a, 'plan> {
    mapper: &'a mut Mapper<'plan>,
    agenda: &'a Agenda<'a>,
    tensor: &'a UninitialisedTensor,
    value: Value,
    /// What the tensor is still waiting for, if it was picked to end a deadlock.
    awaited: Option<Value>,
}

impl<'a, 'plan> Initialiser<'a, 'plan> {
    pub(super) fn new(
        mapper: &'a mut Mapper<'plan>,
        agenda: &'a Agenda<'a>,
        tensor: &'a UninitialisedTensor,
        turn: Turn,
    ) -> Self {
        Self { mapper, agenda, tensor, value: turn.value, awaited: turn.awaited }
    }

    /// Tries the methods in order, and lays the tensor out by the first that succeeds.
    pub(super) fn try_methods(
        &mut self,
        methods: &[Method],
        attempts: &mut Attempts,
    ) -> Checked<()> {
        // An earlier value of its buffer, such as that of another call, has settled the matter.
        if !self.mapper.has_unplaced_elements(self.value) {
            let owner = self.mapper.name(self.mapper.plan[self.value].buffer);
            let clause = format!("it takes its turn in the storage of `{owner}`");
            attempts.record(Method::PostIrAliasing, Ok(clause));
            return Ok(());
        }

        let is_shard = self.mapper.ty(self.value).is_shard();
        for &method in methods {
            let applies = match method {
                // These were tried on a call's copies as the calls were written out.
                Method::Aliasing | Method::PostIrAliasing => self.tensor.source.is_none(),
                Method::Sharding => is_shard,
                Method::Cloning | Method::Creator | Method::Linear => true,
            };
            if !applies {
                continue;
            }

            let outcome =
                if is_shard { self.try_on_shard(method)? } else { self.try_on_whole(method) };
            attempts.record(method, outcome);
            if attempts.has_succeeded() {
                return Ok(());
            }
        }

        let name = self.mapper.name(self.value);
        let message = format!("no method can lay out `{name}`{}", attempts.failures());
        let help = "give `linear`, which never fails, a priority above 0 under `methods:` of the \
                    `lower` pass";
        Err(Diagnostic::error("no-layout", message).at_value(name, "this tensor").help(help))
    }

    fn try_on_whole(&mut self, method: Method) -> MethodOutcome {
        let ChosenLayout { shares, clause } = match (method, self.tensor.source) {
            (Method::Creator, _) => self.create(self.value)?,
            (Method::Linear, _) => ChosenLayout {
                shares: self.mapper.next_linear(self.value),
                clause: "it is spread evenly".into(),
            },
            (Method::Cloning, Some(source)) => self.clone_layout(source)?,
            _ => return Err("it has no source".into()),
        };
        self.mapper.place(self.value, &shares);
        Ok(format!("{clause}, on {}", describe_tiles(&shares)))
    }

    fn create(&mut self, whole: Value) -> Result<ChosenLayout, String> {
        creator::create(self.mapper, self.agenda, self.tensor, whole, self.awaited)
    }

    fn clone_layout(&self, source: Value) -> Result<ChosenLayout, String> {
        let shares = self.mapper.shares_of(source);
        let name = self.mapper.name(source);
        if !self.mapper.respects_placement(self.value, &shares) {
            return Err(format!("`{name}` lies on tiles that it may not use"));
        }
        Ok(ChosenLayout { shares, clause: format!("it has the layout of `{name}`") })
    }

    /// The outer error refuses the program. The inner one only moves on to the next method.
    fn try_on_shard(&mut self, method: Method) -> Checked<MethodOutcome> {
        let clause = match self.find_reorder(method) {
            Ok(clause) => clause,
            Err(reason) => return Ok(Err(reason)),
        };
        let shares = self.mapper.lay_out_shard(self.value)?;
        self.mapper.place(self.value, &shares);

        let layout = &self.mapper.shard_layouts[&self.mapper.plan[self.value].buffer];
        Ok(Ok(format!("{clause}, on {}", describe_tiles(layout.shares()))))
    }

    /// Sees that the shard's group has a reorder, if this method can.
    fn find_reorder(&mut self, method: Method) -> MethodOutcome {
        let needs_source =
            matches!(method, Method::Aliasing | Method::PostIrAliasing | Method::Cloning);
        if needs_source && self.tensor.source.is_none() {
            return Err("it has no source".into());
        }
        if method == Method::Creator && self.tensor.gather.is_none() {
            return Err("no all-gather reads it".into());
        }
        if let Some(existing) = self.mapper.shards.reorder(self.value) {
            return Ok(format!("it has the reorder of `{}`", self.mapper.name(existing.made_for)));
        }

        let whole = match (method, self.tensor.gather) {
            (Method::Creator, Some(gather)) => self.layout_of_gathered(gather),
            (Method::Linear, _) => ChosenLayout {
                shares: self.mapper.next_linear(self.value),
                clause: "it is cut from a whole that is spread evenly".into(),
            },
            _ => return Err("no shard of its group has a layout".into()),
        };
        self.mapper.shards.cut_from(self.value, &whole.shares);
        Ok(whole.clause)
    }

    /// The layout that is wanted for an all-gather's result, or a linear one if none is.
    fn layout_of_gathered(&mut self, gather: Value) -> ChosenLayout {
        let name = self.mapper.name(gather);
        match self.create(gather) {
            Ok(ChosenLayout { shares, clause }) => {
                ChosenLayout { shares, clause: format!("it is cut from `{name}`, as {clause}") }
            }
            Err(_) => ChosenLayout {
                shares: self.mapper.next_linear(gather),
                clause: format!("it is cut from `{name}`, which is spread evenly"),
            },
        }
    }
}

/// The tiles that hold some shares: by number if they are few, and otherwise how many they are.
fn describe_tiles(shares: &[Share]) -> String {
    let tiles = elements_by_tile(shares);
    match tiles.len() {
        1 => format!("tile {}", listed(tiles.keys())),
        2..=MAX_NAMED => format!("tiles {}", listed(tiles.keys())),
        count => counted(count, "tile"),
    }
}
