//! Bounded dimensions. One import must compute, at every size, what a static import does there.

mod inputs;
mod operators;
mod shapes;

use tuck_import::{Imported, WeightData};
use tuck_ir::{Graph, Node, Scalar, Sizes, Tensor};
use tuck_ops::Uncached;

use super::{Case, LIBRARY, case, is_near};

/// The model of a graph, with dimensions that are given as in `n=1..5 m=n`.
fn bounded(dims: &str, text: &str) -> Case {
    let mut case = case(text);
    for dim in dims.split(' ') {
        let (name, size) = dim.split_once('=').unwrap();
        case.bindings.dims.insert(name.into(), size.parse().unwrap());
    }
    case
}

#[track_caller]
fn agrees(dims: &str, text: &str) {
    bounded(dims, text).agrees_at_every_size();
}

impl Case {
    #[track_caller]
    fn agrees_at_every_size(mut self) {
        let graph = self.imported();
        let dimensions = graph.graph.dimensions();
        assert!(!dimensions.is_empty());
        for sizes in Sizes::every(&dimensions, 100).unwrap() {
            for dimension in &dimensions {
                self.bindings.dims.insert(dimension.name.clone(), sizes.of(dimension).into());
            }
            let expected = self.outputs_at(&self.imported(), &sizes);
            for (got, want) in self.outputs_at(&graph, &sizes).iter().zip(&expected) {
                let are_near = got.iter().zip(want.iter()).all(|(got, want)| is_near(got, want));
                assert!(got.ty() == want.ty() && are_near, "at {sizes}: got {got}, not {want}");
            }
        }
    }

    fn outputs_at(&self, imported: &Imported, sizes: &Sizes) -> Vec<Tensor> {
        let file = self.bytes();
        let mut parameter = |node: &Node| match imported.weights.get(&node.name) {
            Some(&WeightData::Inline { offset }) => {
                let bytes = &file[offset as usize..][..node.ty.bytes()];
                Ok(Tensor::from_bytes(node.ty.clone(), bytes.into()).unwrap())
            }
            Some(WeightData::Decoded(tensor)) => Ok(tensor.clone()),
            _ => Ok(input_at(node, sizes)),
        };
        tuck_eval::evaluate(&Uncached(&LIBRARY), &imported.graph, &mut parameter).unwrap()
    }
}

/// Floats that all differ, or integers that can be indices or a mask.
fn input_at(input: &Node, sizes: &Sizes) -> Tensor {
    let seed = input.name.bytes().map(usize::from).sum::<usize>();
    Tensor::from_fn(input.ty.at(sizes), |position| {
        if input.ty.dtype.is_float() {
            Scalar::Float(((position + seed) as f64).sin())
        } else {
            Scalar::Int((position % 3 != 1).into())
        }
    })
}

fn input_types(graph: &Graph) -> Vec<String> {
    graph.inputs().map(|(_, input)| input.ty.to_string()).collect()
}
