//! The inputs and weights to verify with: the user's where there are any, and otherwise drawn.

use tuck_eval::Drawer;
use tuck_ir::{Graph, Node, OpClass, Tensor};
use tuck_ops::Checked;
use tuck_run::Weight;

use super::updates::WeightsBefore;
use crate::cli::npy::NpyFolder;
use crate::cli::saved::SavedWeights;
use crate::support::weights::{self, WeightLookup};

pub(super) struct ParameterSource<'a> {
    pub(super) saved: SavedWeights<'a>,
    pub(super) inputs: Option<NpyFolder<'a>>,
    /// A `.tuck` program's weights are given in the same folder as its inputs.
    pub(super) are_weights_among_inputs: bool,
    pub(super) drawer: Drawer,
    /// What draws the inputs instead, once sizes have been chosen for them.
    pub(super) sized_drawer: Option<Drawer>,
}

impl ParameterSource<'_> {
    /// One replica's value of an input. If that is drawn, each number of a `draw` gives another.
    pub(super) fn input(&self, input: &Node, replica: usize, draw: usize) -> Checked<Tensor> {
        match self.inputs {
            Some(folder) => folder.input(input, replica),
            None => Ok(self.draw(input, draw)),
        }
    }

    /// A value for an input or a state. Each number of a `draw` gives another.
    pub(super) fn draw(&self, input: &Node, draw: usize) -> Tensor {
        self.sized_drawer.as_ref().unwrap_or(&self.drawer).for_replica(draw).draw(input)
    }

    /// One replica's value of any parameter, as a run found it.
    pub(super) fn before_run(
        &self,
        parameter: &Node,
        replica: usize,
        before: &WeightsBefore,
        input: &dyn Fn(usize, &Node) -> Checked<Tensor>,
    ) -> Checked<Tensor> {
        match before.get(&parameter.name, replica) {
            Some(left_by_earlier_run) => Ok(left_by_earlier_run),
            None if parameter.op.class() == OpClass::Input => input(replica, parameter),
            None => weights::load(self.weight(parameter, replica)?, parameter),
        }
    }

    pub(super) fn weight(&self, weight: &Node, replica: usize) -> Checked<Weight> {
        let given = self.given_weight(weight, replica)?;
        Ok(given.unwrap_or_else(|| Weight::Tensor(self.drawer.draw(weight))))
    }

    /// How many of a graph's weights have no values, and so are drawn.
    pub(super) fn drawn_weights(&self, graph: &Graph) -> usize {
        let is_drawn = |weight: &Node| matches!(self.given_weight(weight, 0), Ok(None));
        graph.weights().filter(|(_, weight)| is_drawn(weight)).count()
    }

    fn given_weight(&self, weight: &Node, replica: usize) -> Checked<Option<Weight>> {
        match self.saved.find(weight, replica)? {
            // A model can be verified without the file of its external data.
            WeightLookup::Found(Weight::File { path, .. }) if !path.exists() => Ok(None),
            WeightLookup::Found(values) => Ok(Some(values)),
            WeightLookup::Missing(weight) => match self.inputs {
                Some(folder) if self.are_weights_among_inputs => {
                    folder.weight(&weight, replica).map(Some)
                }
                _ => Ok(None),
            },
        }
    }
}
