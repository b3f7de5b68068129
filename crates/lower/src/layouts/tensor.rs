//! What is known of a tensor before it is laid out, and what it must wait for.

use tuck_ir::{Operands, Value, ValueMap};

use super::agenda::Prerequisites;
use super::mapper::Mapper;
use super::search::{CreatorProposal, FoundCreators, find_creators, proposals};
use crate::method::Method;

/// A tensor that no op lays out, and that therefore needs an initialisation method.
pub(super) struct UninitialisedTensor {
    /// What a call copies it from.
    pub(super) source: Option<Value>,
    /// For a shard, the all-gather that lays it out. The creators are then those of its result.
    pub(super) gather: Option<Value>,
    /// For a shard without one, the linked shards that can make its group's reorder.
    reorder_makers: Vec<Value>,
    pub(super) creators: FoundCreators,
    /// Best first.
    pub(super) proposals: Vec<CreatorProposal>,
}

impl UninitialisedTensor {
    pub(super) fn new(
        mapper: &Mapper<'_>,
        users: &ValueMap<Operands>,
        value: Value,
        source: Option<Value>,
    ) -> Self {
        let gather = mapper.nearest_gather(users, value);
        let whole = gather.unwrap_or(value);

        let mut creators = FoundCreators::default();
        let mut reorder_makers = Vec::new();
        if mapper.ty(whole).is_shard() {
            reorder_makers = mapper.reorder_makers(users, value);
        } else {
            creators = find_creators(&mapper.plan.graph, &mapper.meanings, users, whole);
        }
        let proposals = proposals(&creators.candidates, mapper.ty(whole).elements());
        Self { source, gather, reorder_makers, creators, proposals }
    }

    /// What must have a layout first, for the best of these ranked `methods` to succeed.
    pub(super) fn prerequisites(&self, methods: &[Method]) -> Prerequisites {
        // Linear never fails, so there is no use in waiting for a method that ranks below it.
        let is_tried = |method: Method| {
            methods.iter().take_while(|&&it| it != Method::Linear).any(|&it| it == method)
        };

        if is_tried(Method::Sharding) && !self.reorder_makers.is_empty() {
            self.reorder_makers.iter().map(|&shard| vec![shard]).collect()
        } else if is_tried(Method::Creator) && !self.proposals.is_empty() {
            self.proposals.iter().map(|proposal| proposal.needs().collect()).collect()
        } else {
            vec![Vec::new()]
        }
    }
}
