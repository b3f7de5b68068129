//! Listing the files of external data that a model names, wherever it names them.

use std::collections::BTreeSet;

use crate::model::Model;
use crate::proto::{Attribute, Graph, Node, Sparse, Tensor};

pub(crate) fn files(model: &Model) -> BTreeSet<&str> {
    let mut files = ExternalFiles::default();
    files.add_graph(&model.graph);
    for function in &model.functions {
        files.add_nodes(&function.nodes);
        files.add_attributes(&function.defaults);
    }
    for training in &model.training {
        for graph in training.initialization.iter().chain(&training.algorithm) {
            files.add_graph(graph);
        }
    }
    files.locations
}

/// Its methods recurse only as deep as the decoder lets messages nest.
#[derive(Default)]
struct ExternalFiles<'m> {
    locations: BTreeSet<&'m str>,
}

impl<'m> ExternalFiles<'m> {
    fn add_graph(&mut self, graph: &'m Graph) {
        self.add_dense(&graph.initializers);
        self.add_sparse(&graph.sparse_initializers);
        self.add_nodes(&graph.nodes);
    }

    fn add_nodes(&mut self, nodes: &'m [Node]) {
        for node in nodes {
            self.add_attributes(&node.attributes);
        }
    }

    fn add_attributes(&mut self, attributes: &'m [Attribute]) {
        for attribute in attributes {
            self.add_dense(attribute.tensors.iter().chain(attribute.tensor.as_deref()));
            self.add_sparse(attribute.sparse_tensors.iter().chain(attribute.sparse.as_deref()));
            for graph in attribute.graphs.iter().chain(attribute.graph.as_deref()) {
                self.add_graph(graph);
            }
        }
    }

    fn add_sparse(&mut self, tensors: impl IntoIterator<Item = &'m Sparse>) {
        for sparse in tensors {
            self.add_dense([&sparse.values, &sparse.indices]);
        }
    }

    fn add_dense(&mut self, tensors: impl IntoIterator<Item = &'m Tensor>) {
        self.locations.extend(tensors.into_iter().filter_map(Tensor::external_file));
    }
}
