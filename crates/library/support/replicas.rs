//! The leading axis by which a user gives each replica its own tensor, and gets each one's result.
//!
//! With 4 replicas, an input of type `f32[8]` may be given as `f32[4, 8]`, with a row for each, or
//! as `f32[8]`, which they all get. An output of that type always comes back as `f32[4, 8]`.

use tuck_driver::{Database, Request};
use tuck_ir::{Diagnostic, Name, Node, Tensor, Type, counted};
use tuck_ops::Checked;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplicaAxis {
    /// There is no axis unless replicas were asked for.
    extent: Option<usize>,
}

impl ReplicaAxis {
    pub(crate) fn of(db: &Database, request: &Request) -> Checked<Self> {
        let (pipeline, _) = db.pipeline(&request.pipeline, &request.overrides)?;
        let count = pipeline.target.replicas;
        // `--replicas 1` gives the axis too, so that shapes don't depend on the count.
        let exists = count > 1 || request.overrides.replicas.is_some();
        Ok(Self { extent: exists.then_some(count) })
    }

    /// The number of replicas.
    pub(crate) fn count(self) -> usize {
        self.extent.unwrap_or(1)
    }

    /// The type of all the replicas' tensors together.
    pub(crate) fn stacked(self, ty: &Type) -> Type {
        let Some(count) = self.extent else { return Type::of_extents(ty.dtype, ty.extents()) };
        Type::of_extents(ty.dtype, [vec![count.into()], ty.extents()].concat())
    }

    /// Whether the tensor that is `given` for a parameter of this name and rank has the axis.
    pub(crate) fn is_in(self, given: &Type, name: &Name, rank: usize) -> Checked<bool> {
        let Some(count) = self.extent else { return Ok(false) };
        if given.rank() != rank + 1 {
            return Ok(false);
        }
        if given.shape[0] == count {
            return Ok(true);
        }
        let replicas = counted(count, "replica");
        let message = format!("`{name}` is given as {given}, which doesn't fit {replicas}");
        let help = format!(
            "give it a leading axis of {count} to deal it out, or none to send it to every replica"
        );
        Err(Diagnostic::error("leading-axis", message)
            .at_value(name, format!("its rank is {rank}"))
            .help(help))
    }

    /// The type of what each replica gets of a tensor that is `given` for a parameter.
    pub(crate) fn slice_type(self, given: &Type, parameter: &Node) -> Checked<Type> {
        let has_axis = self.is_in(given, &parameter.name, parameter.ty.rank())?;
        Ok(if has_axis { given.with_shape(&given.shape[1..]) } else { given.clone() })
    }

    /// What one replica gets of the tensor that is `given` for a parameter.
    pub(crate) fn slice_for(
        self,
        given: &Tensor,
        parameter: &Node,
        replica: usize,
    ) -> Checked<Tensor> {
        let ty = self.slice_type(given.ty(), parameter)?;
        if ty.rank() == given.ty().rank() {
            return Ok(given.clone());
        }
        let bytes = given.bytes()[replica * ty.bytes()..][..ty.bytes()].to_vec();
        Tensor::from_bytes(ty, bytes)
            .ok_or_else(|| Diagnostic::bug("a row has another size than its type"))
    }
}
