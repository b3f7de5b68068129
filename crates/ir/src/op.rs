//! What a node does, as data.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::{Attr, Attribute, Body, Dimension, Invocation, Name, Region, Sizes, Tensor, Type};

/// An op with its attributes. It is cheap to copy, hash and compare.
#[derive(Clone, Debug, Eq)]
pub struct Op {
    /// The hash of `kind`, worked out once, since a constant or a function may be large.
    hash: u64,
    /// A walk over a whole graph often asks only this, and is then spared following the pointer.
    class: OpClass,
    /// The answer of [`Op::is_bounded`], which such walks ask too.
    is_bounded: bool,
    kind: Arc<OpKind>,
}

/// An [`OpKind`] without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`OpKind` describes each")]
pub enum OpClass {
    Input,
    Weight,
    Constant,
    Named,
    Fused,
    Piece,
    Call,
}

impl OpClass {
    /// Whether this is an input or a weight.
    #[inline]
    pub fn is_parameter(self) -> bool {
        matches!(self, Self::Input | Self::Weight)
    }

    /// Whether this is a parameter or a constant, which nothing computes.
    #[inline]
    pub fn is_source(self) -> bool {
        matches!(self, Self::Input | Self::Weight | Self::Constant)
    }

    /// Whether this is a weight or a constant, which lies outside the arena.
    #[inline]
    pub fn is_static_source(self) -> bool {
        matches!(self, Self::Weight | Self::Constant)
    }
}

/// The kinds of [`Op`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OpKind {
    /// A parameter that the caller puts in the arena before each run.
    Input,
    /// A parameter that lies outside the arena, and whose values no pass reads.
    Weight,
    /// A tensor known while compiling.
    Constant(Tensor),
    /// An op that the library declares.
    Named {
        /// The op's name.
        name: Name,
        /// Its attributes.
        attributes: Vec<Attribute>,
    },
    /// Several ops that run as one kernel.
    Fused(Body),
    /// A region of another op's result.
    Piece(Piece),
    /// A result of another graph.
    Call(Invocation),
}

impl OpKind {
    fn dimensions(&self) -> BTreeSet<Dimension> {
        match self {
            Self::Input | Self::Weight | Self::Constant(_) => BTreeSet::new(),
            Self::Named { attributes, .. } => {
                attributes.iter().flat_map(|attribute| attribute.value.dimensions()).collect()
            }
            Self::Fused(body) => body.steps().iter().flat_map(|it| it.op.dimensions()).collect(),
            Self::Piece(piece) => {
                let of_types = piece.whole.operands.iter().flat_map(|(_, ty)| ty.dimensions());
                of_types.chain(piece.whole.op.dimensions()).collect()
            }
            Self::Call(call) => call.function.graph().dimensions().into_iter().collect(),
        }
    }
}

/// A value that is computed only in pieces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Whole {
    /// The value's name.
    pub name: Name,
    /// The op that would compute all of it.
    pub op: Op,
    /// The values that the op would read.
    pub operands: Vec<(Name, Type)>,
}

/// An op restricted to a region. Its operands are exactly the regions that its index map asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// The value that this is a piece of.
    pub whole: Arc<Whole>,
    /// The part of the result. One more axis, if present, is the part of the op's reduction to add.
    pub region: Region,
}

impl Piece {
    /// Whether the two differ at most in the names of their wholes, and of those wholes' operands.
    pub fn is_like(&self, other: &Self) -> bool {
        let own_types = self.whole.operands.iter().map(|(_, ty)| ty);
        let other_types = other.whole.operands.iter().map(|(_, ty)| ty);
        self.region == other.region && self.whole.op == other.whole.op && own_types.eq(other_types)
    }
}

impl Op {
    /// The attribute by which an op names the function whose code it moves.
    pub const MOVED_FUNCTION: &str = "graph";

    /// The op of this name, with these attributes given.
    pub fn named<'a>(name: &str, attributes: impl IntoIterator<Item = (&'a str, Attr)>) -> Self {
        let given =
            |(name, value): (&str, Attr)| Attribute { name: name.into(), value, implied: false };
        let attributes = attributes.into_iter().map(given).collect();
        OpKind::Named { name: name.into(), attributes }.into()
    }

    /// What kind of op this is.
    pub fn kind(&self) -> &OpKind {
        &self.kind
    }

    /// Its kind, without the data.
    #[inline]
    pub fn class(&self) -> OpClass {
        self.class
    }

    /// Its kind, if that is of this class.
    #[inline]
    fn kind_if(&self, class: OpClass) -> Option<&OpKind> {
        (self.class == class).then(|| self.kind())
    }

    /// The attributes of a named op.
    pub fn attributes(&self) -> &[Attribute] {
        match self.kind() {
            OpKind::Named { attributes, .. } => attributes,
            _ => &[],
        }
    }

    /// The value of one attribute.
    pub fn attribute(&self, name: &str) -> Option<&Attr> {
        let attribute = self.attributes().iter().find(|attribute| &*attribute.name == name)?;
        Some(&attribute.value)
    }

    /// Whether the op itself names a bounded dimension, as `reshape(x, shape=[n, 4])` does.
    #[inline]
    pub fn is_bounded(&self) -> bool {
        self.is_bounded
    }

    /// The bounded dimensions that it names.
    pub fn dimensions(&self) -> BTreeSet<Dimension> {
        if self.is_bounded { self.kind.dimensions() } else { BTreeSet::new() }
    }

    /// The op with the attributes that it has in a run of these sizes. They may not be in normal
    /// form. A piece or a call is left as it is.
    pub fn at(&self, sizes: &Sizes) -> Self {
        match self.kind() {
            OpKind::Named { name, attributes } if self.is_bounded => {
                Self::named(name, attributes.iter().map(|it| (&*it.name, it.value.at(sizes))))
            }
            OpKind::Fused(body) if self.is_bounded => OpKind::Fused(body.at(sizes)).into(),
            _ => self.clone(),
        }
    }

    /// The tensor, if this is a constant.
    #[inline]
    pub fn constant(&self) -> Option<&Tensor> {
        match self.kind_if(OpClass::Constant)? {
            OpKind::Constant(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The function and its result, if this is a call.
    #[inline]
    pub fn invocation(&self) -> Option<&Invocation> {
        match self.kind_if(OpClass::Call)? {
            OpKind::Call(invocation) => Some(invocation),
            _ => None,
        }
    }

    /// The function that this op names without calling it.
    pub fn moved_function(&self) -> Option<&Name> {
        self.attribute(Self::MOVED_FUNCTION)?.as_text()
    }

    /// Whether this is an input or a weight.
    #[inline]
    pub fn is_parameter(&self) -> bool {
        self.class.is_parameter()
    }

    /// Whether this is a parameter or a constant, which nothing computes.
    #[inline]
    pub fn is_source(&self) -> bool {
        self.class.is_source()
    }

    /// Whether this is a weight or a constant, which lies outside the arena.
    #[inline]
    pub fn is_static_source(&self) -> bool {
        self.class.is_static_source()
    }

    /// The names of the ops that this is made of, in the order that they run.
    pub fn names(&self) -> Vec<&str> {
        match self.kind() {
            OpKind::Input => vec!["input"],
            OpKind::Weight => vec!["weight"],
            OpKind::Constant(_) => vec!["constant"],
            OpKind::Named { name, .. } => vec![name],
            OpKind::Fused(body) => body.steps().iter().flat_map(|step| step.op.names()).collect(),
            OpKind::Piece(piece) => piece.whole.op.names(),
            OpKind::Call(call) => vec![&call.function.name],
        }
    }

    /// A short description for people, such as `conv+relu`.
    pub fn label(&self) -> String {
        self.names().join("+")
    }
}

impl From<OpKind> for Op {
    fn from(kind: OpKind) -> Self {
        let class = match kind {
            OpKind::Input => OpClass::Input,
            OpKind::Weight => OpClass::Weight,
            OpKind::Constant(_) => OpClass::Constant,
            OpKind::Named { .. } => OpClass::Named,
            OpKind::Fused(_) => OpClass::Fused,
            OpKind::Piece(_) => OpClass::Piece,
            OpKind::Call(_) => OpClass::Call,
        };
        let is_bounded = !kind.dimensions().is_empty();
        Self { hash: FxBuildHasher.hash_one(&kind), class, is_bounded, kind: Arc::new(kind) }
    }
}

impl From<Tensor> for Op {
    fn from(tensor: Tensor) -> Self {
        OpKind::Constant(tensor).into()
    }
}

impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.kind == other.kind
    }
}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}
