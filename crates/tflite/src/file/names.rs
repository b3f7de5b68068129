//! Giving every tensor a name of its own.
//!
//! The format knows tensors by index, so a file may name them alike or not at all. And where the
//! converter fuses operators, it joins all their names with semicolons, the last operator first.
//! Such a name can run to hundreds of letters, so only a port keeps all of it.

use tuck_ir::{Name, Names};

use super::Subgraph;

/// Sets the `name` of each tensor. Where several want one name, the model's ports come first.
pub(super) fn make_unique(subgraphs: &mut [Subgraph]) {
    let mut names = Names::default();
    let main = &mut subgraphs[0];
    let mut is_port = vec![false; main.tensors.len()];
    for (kind, ports) in [("input", &main.inputs), ("output", &main.outputs)] {
        for (position, &index) in ports.iter().enumerate() {
            if std::mem::replace(&mut is_port[index], true) {
                continue;
            }
            let tensor = &mut main.tensors[index];
            tensor.name = names.fresh(&or_numbered(&tensor.name_in_file, kind, position));
        }
    }
    for (number, subgraph) in subgraphs.iter_mut().enumerate() {
        let is_named = |index: usize| number == 0 && is_port[index];
        let tensors = subgraph.tensors.iter_mut().enumerate();
        let mut unnamed: Vec<_> = tensors.filter(|&(index, _)| !is_named(index)).collect();
        // A name stays with the tensor that has exactly that name. Of those that are shortened to
        // it, a layer's result comes before its bias.
        unnamed.sort_by_key(|(_, tensor)| (tensor.name_in_file.contains(';'), tensor.is_stored()));
        for (index, tensor) in unnamed {
            let last_operator = tensor.name_in_file.split(';').next().unwrap_or_default();
            tensor.name = names.fresh(&or_numbered(last_operator, "tensor", index));
        }
    }
}

/// The name, or one such as `input_0` if it is empty.
fn or_numbered(name: &str, kind: &str, number: usize) -> Name {
    if name.is_empty() { format!("{kind}_{number}").into() } else { name.into() }
}

impl Subgraph {
    /// The index of the tensor that has this name in tuck's graph, or else in the file.
    pub(crate) fn tensor_named(&self, name: &str) -> Option<usize> {
        let in_graph = self.tensors.iter().position(|tensor| *tensor.name == *name);
        in_graph.or_else(|| self.tensors.iter().position(|tensor| tensor.name_in_file == name))
    }
}
