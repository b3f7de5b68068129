//! The methods that lay out a tensor which no kernel allocates: cloning, creator and linear.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Name, Operands, Share, Value, ValueMap, counted, listed};
use tuck_ops::Checked;

use super::agenda::{Agenda, Alternatives};
use super::mapper::Mapper;
use super::search::{self, Candidate, Found, Proposal};
use super::shares::{Shares, Unclaimed, elements, loads};
use crate::method::{Attempts, Method};

/// A layout and what it is, or why there is none.
pub(super) type Outcome = Result<(Shares, String), String>;

/// The most names that a note lists.
const MAX_NAMED: usize = 4;

/// A tensor that no kernel allocates.
pub(super) struct Tensor {
    /// What a call copies it from.
    pub(super) source: Option<Value>,
    /// For a shard, the all-gather that lays it out. The search is then for the layout of that op's
    /// result.
    pub(super) gather: Option<Value>,
    /// For any other shard, those that it can take its layout from.
    founders: Alternatives,
    found: Found,
    proposals: Vec<Proposal>,
}

impl Tensor {
    pub(super) fn new(
        mapper: &Mapper<'_>,
        users: &ValueMap<Operands>,
        value: Value,
        source: Option<Value>,
    ) -> Self {
        let gather = mapper.gather_of(users, value);
        let whole = gather.unwrap_or(value);
        let (found, founders) = match mapper.ty(whole).is_shard() {
            true => (Found::default(), mapper.founders(users, value)),
            false => {
                (search::search(&mapper.plan.graph, &mapper.meanings, users, whole), Vec::new())
            }
        };
        let proposals = search::proposals(&found.candidates, mapper.ty(whole).elements());
        Self { source, gather, founders, proposals, found }
    }

    /// What it waits for. A call's copy waits for its source alone, like any op.
    pub(super) fn alternatives(&self, methods: &[Method]) -> Option<Alternatives> {
        let copies =
            methods.iter().find(|method| matches!(method, Method::Sharding | Method::Linear));
        if self.source.is_none() && copies == Some(&Method::Sharding) && !self.founders.is_empty() {
            return Some(self.founders.clone());
        }
        let first =
            methods.iter().find(|method| matches!(method, Method::Creator | Method::Linear));
        let needs = self.proposals.iter().map(|proposal| search::needs(proposal).collect());
        let waits = first == Some(&Method::Creator) && !self.proposals.is_empty();
        self.source.is_none().then(|| if waits { needs.collect() } else { vec![Vec::new()] })
    }
}

pub(super) struct Initialiser<'a, 'b> {
    pub(super) mapper: &'a mut Mapper<'b>,
    pub(super) agenda: &'a Agenda<'a>,
    pub(super) value: Value,
    pub(super) tensor: &'a Tensor,
    /// What it waited for in vain, if it was picked to end a deadlock.
    pub(super) awaited: Option<Value>,
}

impl<'b> Initialiser<'_, 'b> {
    pub(super) fn name(&self, value: Value) -> &'b Name {
        &self.mapper.plan.graph[value].name
    }

    /// Tries the methods in order, and lays the tensor out by the first that succeeds.
    pub(super) fn run(&mut self, methods: &[Method], attempts: &mut Attempts) -> Checked<()> {
        if !self.mapper.is_open(self.value) {
            let owner = self.name(self.mapper.plan[self.value].buffer);
            attempts.record(
                Method::PostIrAliasing,
                Ok(format!("it takes its turn in the storage of `{owner}`")),
            );
            return Ok(());
        }
        for &method in methods {
            let outcome = if self.mapper.ty(self.value).is_shard() {
                self.shard(method)?
            } else {
                self.whole(method)
            };
            if outcome.is_some_and(|outcome| attempts.record(method, outcome)) {
                return Ok(());
            }
        }
        let name = self.name(self.value);
        Err(Diagnostic::error("no-layout", format!("no method can lay out `{name}`{}", attempts.failures()))
            .at_value(name, "this tensor")
            .help("give `linear`, which never fails, a priority above 0 under `methods:` of the `lower` pass"))
    }

    /// Tries one method on a tensor that is not a shard, and says what it did or why it failed.
    fn whole(&mut self, method: Method) -> Option<Result<String, String>> {
        let outcome = match (method, self.tensor.source) {
            // Those that share storage were tried as the calls were written out.
            (Method::Sharding, _) | (Method::Aliasing | Method::PostIrAliasing, Some(_)) => {
                return None;
            }
            (Method::Creator, _) => self.create(),
            (Method::Linear, _) => {
                Ok((self.mapper.linear(self.value, true), "it is spread evenly".into()))
            }
            (_, None) => Err("it has no source".into()),
            (Method::Cloning, Some(source)) => self.clone_of(source),
        };
        Some(outcome.map(|(shares, what)| {
            self.mapper.settle(self.value, &shares);
            format!("{what}, on {}", tiles_named(&shares))
        }))
    }

    fn clone_of(&self, source: Value) -> Outcome {
        let (shares, name) = (self.mapper.shares_of(source), self.name(source));
        if !self.mapper.is_within(self.value, &shares) {
            return Err(format!("`{name}` lies on tiles that it may not use"));
        }
        Ok((shares, format!("it has the layout of `{name}`")))
    }

    pub(super) fn create(&mut self) -> Outcome {
        let Tensor { found, proposals, .. } = self.tensor;
        let (mut reasons, undemanding);
        let proposals = if let Some(awaited) = self.awaited {
            reasons =
                vec![format!("it waits for `{}`, which waits for it in turn", self.name(awaited))];
            let free: Vec<_> =
                found.candidates.iter().filter(|found| found.needs.is_empty()).cloned().collect();
            undemanding = search::proposals(&free, self.mapper.ty(self.value).elements());
            &undemanding
        } else {
            reasons = Vec::new();
            proposals
        };
        for proposal in proposals {
            let missing = search::needs(proposal).find(|&need| !self.agenda.exists(need));
            let waiting = |need| {
                format!(
                    "`{}` needs `{}`, which has no layout yet",
                    self.name(proposal[0].at),
                    self.name(need)
                )
            };
            match missing.map(waiting).map_or_else(|| self.combine(proposal), Err) {
                Ok((shares, what)) if reasons.is_empty() => return Ok((shares, what)),
                Ok((shares, what)) => {
                    return Ok((
                        shares,
                        format!("{what} (the best is passed over, as {})", reasons[0]),
                    ));
                }
                Err(why) => reasons.push(why),
            }
        }
        Err(reasons.into_iter().next().unwrap_or_else(|| match found.stopped {
            Some((at, step)) => {
                format!(
                    "`{}` supplies a view changer, which can't be unwound through `{}`",
                    self.name(at),
                    self.name(step)
                )
            }
            None => "no op wants a layout for it".into(),
        }))
    }

    fn combine(&mut self, proposal: &Proposal) -> Outcome {
        let (mut unclaimed, mut shares) =
            (Unclaimed::all(self.mapper.ty(self.value).elements()), Vec::new());
        let mut parts = Vec::new();
        for candidate in proposal {
            let Candidate { at, operand, creator, cover, .. } = candidate;
            let name = self.name(*at);
            let wanted = self.mapper.arranged(*at, Some(*operand), &creator.arrangement);
            let claimed = unclaimed.claim(
                cover,
                candidate.unwind(wanted.map_err(|why| format!("for `{name}` {why}"))?),
            );
            if !self.mapper.is_within(self.value, &claimed) {
                return Err(format!("`{name}` wants it on tiles that it may not use"));
            }
            let is_all = elements(&claimed) == self.mapper.ty(self.value).elements();
            let part = if is_all { "it".into() } else { counted(elements(&claimed), "element") };
            let steps = candidate.path.iter().map(|(step, _)| format!("`{}`", self.name(*step)));
            let through = if candidate.path.is_empty() {
                String::new()
            } else {
                format!(" through {}", some_of(steps))
            };
            parts.push(format!("`{name}` lays {part} out{through}"));
            shares.extend(claimed);
        }
        let rest = if unclaimed.is_empty() { "" } else { ", and the rest is linear" };
        if !unclaimed.is_empty() {
            shares.extend(unclaimed.parts_of(&self.mapper.linear(self.value, false)));
        }
        Ok((shares, some_of(parts.into_iter()) + rest))
    }
}

fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_NAMED);
    listed(items.take(MAX_NAMED).chain((more > 0).then(|| format!("and {more} more"))))
}

pub(super) fn tiles_named(shares: &[Share]) -> String {
    let loads: BTreeMap<_, _> = loads(shares);
    match loads.len() {
        1 => format!("tile {}", listed(loads.keys())),
        2..=MAX_NAMED => format!("tiles {}", listed(loads.keys())),
        count => counted(count, "tile"),
    }
}
