//! What an engine may ask about its pipeline, its target and its model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tuck_config::{Keep, Pass, PortPlaces, Target};
use tuck_ir::{Function, Graph, Name, Value};
use tuck_ops::{Checked, Oracle};
use tuck_plan::kept_inputs;

use crate::derived::DerivedPieces;
use crate::host::Host;
use crate::segments::SegmentMemo;

/// What all the passes of a pipeline share.
///
/// An engine asks only for what it needs. Each answer is a query, so a change to any other setting
/// doesn't run that pass again.
pub(crate) trait Settings {
    fn oracle(&self) -> &dyn Oracle;

    /// Where passes get the answers for segments.
    fn segments(&self) -> &dyn SegmentMemo;

    fn host(&self) -> &dyn Host;

    /// Which inputs must outlast the run.
    fn keep(&self) -> Checked<Keep>;

    /// Whether a pass may change how results are rounded.
    fn rounding(&self) -> Checked<bool>;

    fn target(&self) -> Checked<Target>;

    /// How many tiles the target has.
    fn tile_count(&self) -> Checked<usize>;

    /// The size of arena that the request says is small enough.
    fn requested_budget(&self) -> Option<usize>;

    /// The arithmetic of the model as it is written, with its gradients if it has any.
    fn written_flops(&self) -> Checked<u64>;

    /// The priorities for `schedule` that the model's own file gives.
    fn priorities(&self) -> BTreeMap<Name, i64>;

    /// The model's weights that stand for constants.
    fn untrained(&self) -> BTreeSet<Name>;

    /// The memoised [`run_on_function`](super::run_on_function).
    fn run_on_function(&self, pass: &Pass, function: Function) -> Checked<Arc<Function>>;

    /// Spares the oracle from deriving these pieces again.
    fn keep_pieces(&self, pieces: DerivedPieces);

    /// Where the target puts the inputs.
    fn input_places(&self) -> Checked<PortPlaces>;

    /// The most bytes that the arena may take, by the request or by the target.
    fn budget(&self) -> Checked<Option<usize>> {
        let memory = self.target()?.memory.map(|size| size.bytes());
        Ok(self.requested_budget().into_iter().chain(memory).min())
    }

    /// The inputs of this graph that must outlast the run. Those in the caller's own buffers do.
    fn kept_inputs(&self, graph: &Graph) -> Checked<Vec<Value>> {
        let keep = self.keep()?;
        let places = self.input_places()?;
        Ok(kept_inputs(graph, |name| keep.keeps(name) || places.is_callers(name)))
    }
}
