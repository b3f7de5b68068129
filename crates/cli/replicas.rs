//! Dealing tensors out to replicas, and stacking their results.

use std::path::Path;

use tuck_driver::{Database, Request};
use tuck_ir::{Diagnostic, Name, Node, Tensor, Type, counted};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::npy::Npy;

/// The axis that a user's tensors have for the replicas, if replicas were asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplicaAxis(Option<usize>);

impl ReplicaAxis {
    /// `--replicas 1` gives the axis too, so that shapes don't depend on the count.
    pub(crate) fn of(db: &Database, request: &Request) -> Checked<Self> {
        let count = db.pipeline(&request.pipeline, &request.overrides)?.0.target.replicas;
        Ok(Self((count > 1 || request.overrides.replicas.is_some()).then_some(count)))
    }

    /// The number of replicas.
    pub(crate) fn count(self) -> usize {
        self.0.unwrap_or(1)
    }

    /// The type of all the replicas' tensors together.
    pub(crate) fn stacked(self, ty: &Type) -> Type {
        Type::new(ty.dtype, self.0.into_iter().chain(ty.shape.iter().copied()).collect::<Vec<_>>())
    }

    /// Whether a tensor that is given for a parameter of this rank holds one for each replica.
    pub(crate) fn deals(self, given: &Type, name: &Name, rank: usize) -> Checked<bool> {
        let Some(count) = self.0.filter(|_| given.rank() == rank + 1) else { return Ok(false) };
        if given.shape[0] == count {
            return Ok(true);
        }
        let replicas = counted(count, "replica");
        Err(Diagnostic::error(
            "leading-axis",
            format!("`{name}` is given as {given}, which doesn't fit {replicas}"),
        )
        .at_value(name, format!("its rank is {rank}"))
        .help(format!(
            "give it a leading axis of {count} to deal it out, or none to send it to every replica"
        )))
    }

    /// What one replica gets of the tensor for a parameter.
    pub(crate) fn share(self, given: &Tensor, node: &Node, replica: usize) -> Checked<Tensor> {
        if !self.deals(given.ty(), &node.name, node.ty.rank())? {
            return Ok(given.clone());
        }
        let ty = given.ty().with_shape(&given.ty().shape[1..]);
        let bytes = given.bytes()[replica * ty.bytes()..][..ty.bytes()].to_vec();
        Tensor::from_bytes(ty, bytes)
            .ok_or_else(|| Diagnostic::bug("a row has another size than its type"))
    }

    /// What one replica reads of the file for a parameter.
    pub(crate) fn part(self, file: Npy, name: &Name, rank: usize, replica: usize) -> Checked<Npy> {
        Ok(if self.deals(&file.ty, name, rank)? { file.row(replica) } else { file })
    }

    fn find(self, folder: &Path, node: &Node, replica: usize) -> Checked<Npy> {
        self.part(Npy::find(folder, &node.name)?, &node.name, node.ty.rank(), replica)?
            .expect(&node.name, &node.ty)
    }

    /// One replica's input, from a folder of `.npy` files.
    pub(crate) fn input(self, folder: &Path, node: &Node, replica: usize) -> Checked<Tensor> {
        self.find(folder, node, replica)?.read()
    }

    /// One replica's weight, from such a folder.
    pub(crate) fn weight(self, folder: &Path, node: &Node, replica: usize) -> Checked<Weight> {
        let file = self.find(folder, node, replica)?;
        match file.plain_offset() {
            Some(offset) => Ok(Weight::File { path: file.path, offset }),
            None => file.read().map(Weight::Tensor),
        }
    }
}
