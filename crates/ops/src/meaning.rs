//! An op applied to operand types: the answers to everything that a pass may ask.

use std::sync::Arc;

use tuck_ir::{Graph, Op, OpKind, Region, Type, Variant, View};

use crate::{
    Along, DeclaredLayouts, Direction, Exchange, IndexMap, Kernel, Primitive, Reach, Resource,
};

/// What an op is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// A parameter or a constant.
    Source,
    /// A primitive, with its attributes.
    Primitive(Primitive),
    /// A graph whose parameters are the operands, and whose one output is the result.
    Body(Arc<Graph>),
    /// Only what it declares is known.
    Opaque,
    /// A result of the function that the op names, which is planned on its own.
    Call,
}

/// A variant that an op offers. A `Holds` names just one operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// The variant.
    pub variant: Variant,
    /// Its priority, where the op declares one.
    pub priority: Option<i64>,
    /// Whether it runs nothing, although it counts as a write.
    pub is_idle: bool,
}

/// What an op means on operands of given types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meaning {
    /// The op, in normal form.
    pub op: Op,
    /// The operands' types.
    pub operands: Vec<Type>,
    /// The result's type.
    pub result: Type,
    /// What the op is made of. A piece is defined by the op that computes just that piece.
    pub definition: Definition,
    /// The op as one fused kernel, if it is one.
    pub kernel: Option<Kernel>,
    /// What each part of the work reads.
    pub index_map: IndexMap,
    /// The arithmetic operations that it takes.
    pub flops: u64,
    /// How many primitives it expands to.
    pub size: usize,
    /// How many results a call has, of which this is one. It is 0 for an op that only has a side
    /// effect.
    pub outputs: usize,
    /// Whether no pass may replace it by its body, or by its value.
    pub is_pinned: bool,
    /// The variants that it declares, unless they follow from its definition.
    pub variants: Option<Vec<Proposal>>,
    /// The layouts that it declares, unless they follow from its definition.
    pub layouts: Option<Box<DeclaredLayouts>>,
    /// Where each operand lies in the result, if the result contains them.
    pub(crate) held: Vec<Region>,
}

impl Meaning {
    /// The safe answers, for a definition that says no more.
    pub(crate) fn plain(op: Op, operands: &[Type], result: Type, definition: Definition) -> Self {
        let index_map = IndexMap::opaque(operands, &result);
        Self {
            op,
            operands: operands.into(),
            result,
            definition,
            kernel: None,
            index_map,
            flops: 0,
            size: 1,
            outputs: 1,
            is_pinned: false,
            variants: None,
            layouts: None,
            held: Vec::new(),
        }
    }

    pub(crate) fn source(op: &Op, ty: &Type) -> Self {
        Self::plain(op.clone(), &[], ty.clone(), Definition::Source)
    }

    /// The primitive, if the op is one.
    pub fn primitive(&self) -> Option<&Primitive> {
        match &self.definition {
            Definition::Primitive(primitive) => Some(primitive),
            _ => None,
        }
    }

    /// The body, if the op has one.
    pub fn body(&self) -> Option<&Graph> {
        match &self.definition {
            Definition::Body(body) => Some(body),
            _ => None,
        }
    }

    /// The body, if it is not one kernel and so must be written out before the op is planned.
    pub fn inlined(&self) -> Option<&Graph> {
        self.body().filter(|_| self.kernel.is_none())
    }

    /// Whether tuck has no way to compute the op by itself.
    pub fn is_opaque(&self) -> bool {
        matches!(self.definition, Definition::Opaque)
    }

    /// Whether the op's result follows from its operands alone, by work that tuck can do at any
    /// time.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self.definition, Definition::Opaque | Definition::Call)
            && !self.is_pinned
            && (self.collective().is_none() || self.takes_shard())
            && self.exchange().is_none()
            && !self.primitive().is_some_and(Primitive::has_effects)
    }

    /// What the op transfers, if it is an exchange.
    pub fn exchange(&self) -> Option<Exchange> {
        self.primitive()?.semantics().exchange()
    }

    /// Whether the op loads this operand from outside the arena.
    pub fn fetches(&self, operand: usize) -> bool {
        operand == 0
            && self.exchange()
                == Some(Exchange { direction: Direction::Load, resource: Resource::Value })
    }

    /// Whether the op stores its result in remote memory.
    pub fn spills(&self) -> bool {
        self.exchange() == Some(Exchange { direction: Direction::Store, resource: Resource::Value })
    }

    /// The op that gives the same result from a first operand in remote memory, and loads only what
    /// it needs of that.
    pub fn fetching_form(&self) -> Option<Op> {
        self.primitive()?.semantics().fetching_form().map(|form| form.op())
    }

    /// Whether the op reads this operand's elements, and doesn't just take its type or its storage.
    pub fn reads(&self, operand: usize) -> bool {
        self.primitive().is_none_or(|primitive| primitive.semantics().reads(operand))
    }

    /// Whether the op makes, takes or reassembles pieces, so that its elements remain those of
    /// another value.
    pub fn is_part(&self) -> bool {
        matches!(self.op.kind(), OpKind::Piece(_))
            || matches!(self.primitive(), Some(Primitive::Cut(_) | Primitive::Join(_)))
    }

    /// Whether the op sums products into its result, as a matmul or a conv does.
    pub fn accumulates(&self) -> bool {
        self.kernel.as_ref().is_some_and(|kernel| kernel.head().is_some())
    }

    /// Whether the result is its operand's elements, so that for some strides it needs no work.
    pub fn is_view(&self) -> bool {
        match &self.definition {
            Definition::Primitive(primitive) => primitive.semantics().is_view(),
            _ => self.declared(&Variant::View).is_some(),
        }
    }

    /// The result's view, given the operand's. There is none unless the op is a view that these
    /// strides allow.
    pub fn view(&self, operand: &View) -> Option<View> {
        match &self.definition {
            Definition::Primitive(primitive) => {
                primitive.semantics().view(operand, &self.result.shape)
            }
            _ => operand.reshaped(&self.result.shape).filter(|_| self.is_view()),
        }
    }

    /// The operand's view that would give the result this one, for a view that keeps every element
    /// once.
    pub fn operand_view(&self, result: &View) -> Option<View> {
        self.primitive()?.semantics().operand_view(result, &self.operands[0].shape)
    }

    /// The region of the result that is this operand unchanged, if there is one.
    pub fn held(&self, operand: usize) -> Option<Region> {
        self.held.get(operand).cloned()
    }

    /// The regions of the result that this variant writes: all of it, but for the operands that it
    /// holds.
    pub fn written(&self, variant: &Variant) -> Vec<Region> {
        let mut rest = vec![Region::whole(&self.result.shape)];
        let holes = self.held.iter().enumerate().filter(|(operand, _)| variant.holds(*operand));
        // The holes come in rising order, so each lies in the last of what is left.
        for (_, hole) in holes {
            let last = rest.pop();
            rest.extend(last.into_iter().flat_map(|last| last.without(hole)));
        }
        rest
    }

    /// Whether the result may have the same view as this operand.
    pub fn overwrites(&self, operand: usize) -> bool {
        let ty = &self.operands[operand];
        let has_room = ty.is_shard() == self.result.is_shard()
            && ty.elements() == self.result.elements()
            && ty.dtype.bytes() == self.result.dtype.bytes();
        if !has_room {
            return false;
        }
        let is_declared = self.declared(&Variant::Over(operand)).is_some();
        match (&self.kernel, &self.definition) {
            (Some(kernel), _) => {
                (self.variants.is_none() || is_declared) && self.reads_own_index(kernel, operand)
            }
            (None, Definition::Primitive(primitive)) => {
                primitive.semantics().updates() && operand == 0
            }
            (None, _) => is_declared,
        }
    }

    /// Whether each element of an operand is read only for the result's element of the same index,
    /// or for a reduction of that element's row, which a kernel finishes before it writes the row.
    ///
    /// As many elements are not enough: every row of `sum(a[n, n] * w[n])` reads all of `w`.
    fn reads_own_index(&self, kernel: &Kernel, operand: usize) -> bool {
        if kernel.head_reads(operand) {
            return false;
        }
        // The map of a piece or of a pinned op forbids cuts by saying nothing, so ask the kernel.
        let map = kernel.index_map(&self.operands, &self.result);
        let shape = &self.operands[operand].shape;
        let missing_axes = self.result.rank().saturating_sub(shape.len());
        map.operands[operand].iter().enumerate().all(|(own_axis, reach)| {
            let axis = own_axis + missing_axes;
            let follows = *reach == Reach::same(Along::Axis(axis)) || kernel.axes.contains(&axis);
            shape[own_axis] == 1 || follows && self.result.shape.get(axis) == Some(&shape[own_axis])
        })
    }

    /// Whether each result element is written only after the same element of every overwritable
    /// operand is read. Several such operands may then share the result's view, as in `mul(x, x)`.
    pub fn reads_before_writing(&self) -> bool {
        self.kernel.is_some()
    }

    /// What the op's declaration says of a variant, if it offers that one.
    pub fn declared(&self, variant: &Variant) -> Option<&Proposal> {
        self.variants.iter().flatten().find(|proposal| proposal.variant == *variant)
    }

    /// The variants that the op offers. An empty result takes no room, and has none.
    pub fn proposals(&self) -> Vec<Proposal> {
        let offered = |position: usize| {
            let copies = matches!(self.primitive(), Some(Primitive::Join(join)) if join.copy);
            let is_held =
                self.operands[position].elements() > 0 && !copies && self.held(position).is_some();
            self.overwrites(position)
                .then_some(Variant::Over(position))
                .or(is_held.then(|| Variant::Holds(vec![position])))
        };
        let variants = self
            .is_view()
            .then_some(Variant::View)
            .into_iter()
            .chain((0..self.operands.len()).filter_map(offered));
        variants
            .filter(|_| self.result.elements() > 0)
            .map(|variant| {
                self.declared(&variant).cloned().unwrap_or(Proposal {
                    variant,
                    priority: None,
                    is_idle: false,
                })
            })
            .collect()
    }
}
