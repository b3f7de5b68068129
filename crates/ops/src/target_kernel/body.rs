//! A target kernel's body as primitives, and the index map that follows from them.
//!
//! A cut of the result is traced back through the body, one primitive at a time. It can be made if
//! every primitive on the way can be cut there, and if all the readers of each value want the same
//! part of it. Otherwise the body of a piece would need slices that the whole body doesn't have.

use std::sync::Arc;

use tuck_ir::{Graph, OpKind, Region, Type, ValueMap};

use crate::body::result_of;
use crate::index_map::{gcd, lcm};
use crate::{Along, Checked, Cut, IndexMap, Meaning, Oracle, Reach, Window};

/// A body in which each op that has a body of its own is written out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlatBody {
    /// The kernel's operands, in order, and then its constants and ops.
    pub steps: Vec<BodyStep>,
    /// The step that is the result.
    pub result: usize,
}

/// One value of a [`FlatBody`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BodyStep {
    /// What it is.
    pub meaning: Arc<Meaning>,
    /// The earlier steps that it reads.
    pub operands: Vec<usize>,
}

/// The body that computes a part of another's result.
pub(crate) struct CutBody {
    pub(crate) body: FlatBody,
    /// The region of each operand that it reads.
    pub(crate) reads: Vec<Region>,
}

/// What the later steps need of a step: a `T` of it, or all of it.
#[derive(Clone, PartialEq)]
enum Need<T> {
    Nothing,
    Part(T),
    All,
}

impl<T: PartialEq> Need<T> {
    /// Adds what one more reader needs. It fails if that differs from what the others do.
    fn add(&mut self, part: Option<T>) -> Option<()> {
        let need = part.map_or(Self::All, Self::Part);
        let agrees = *self == Self::Nothing || *self == need;
        agrees.then(|| *self = need)
    }
}

/// An axis of a step, and how it follows one axis of the body's result.
#[derive(Clone, Copy, PartialEq)]
struct FollowingAxis {
    axis: usize,
    window: Window,
}

impl FlatBody {
    /// Writes out a body whose parameters have these types.
    pub(crate) fn of(oracle: &dyn Oracle, body: &Graph, operands: &[Type]) -> Checked<Self> {
        let mut flat = Self { steps: operands.iter().map(operand_step).collect(), result: 0 };
        flat.result = flat.append(oracle, body, (0..operands.len()).collect())?;
        Ok(flat)
    }

    /// Adds a body's steps, and gives its result. It recurses only as deep as ops are defined.
    fn append(&mut self, oracle: &dyn Oracle, body: &Graph, reads: Vec<usize>) -> Checked<usize> {
        let parameters = reads.len();
        let mut step_of: ValueMap<usize> = reads.into();
        for (value, node) in body.iter().skip(parameters) {
            let meaning = oracle.meaning(body, value)?;
            let operands = node.operands.iter().map(|&operand| step_of[operand]).collect();
            if let Some(inner) = meaning.body() {
                step_of.push(self.append(oracle, inner, operands)?);
            } else {
                step_of.push(self.steps.len());
                self.steps.push(BodyStep { meaning, operands });
            }
        }
        Ok(step_of[result_of(body)])
    }

    /// How many operands the kernel has.
    pub fn arity(&self) -> usize {
        self.steps.iter().take_while(|step| step.meaning.op.is_parameter()).count()
    }

    /// What each region of the result reads. No sum is cut, since a kernel's code takes no partial
    /// sum to add to.
    pub(crate) fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::opaque(operands, result);
        for axis in 0..result.rank() {
            let Some((grain, needs)) = self.follow(axis) else { continue };
            map.grains[axis] = Some(grain);
            for (reaches, need) in map.operands.iter_mut().zip(needs) {
                if let Need::Part(FollowingAxis { axis, window }) = need {
                    reaches[axis] = Reach::Window(window);
                }
            }
        }
        map
    }

    /// The grain of an axis of the result, and how each step follows it, if it can be cut.
    fn follow(&self, axis: usize) -> Option<(usize, Vec<Need<FollowingAxis>>)> {
        let mut needs = vec![Need::Nothing; self.steps.len()];
        let window = Window::same(Along::Axis(axis));
        needs[self.result] = Need::Part(FollowingAxis { axis, window });

        let mut grain = 1;
        for (position, step) in self.steps.iter().enumerate().skip(self.arity()).rev() {
            let following = match needs[position] {
                Need::Nothing => continue,
                Need::All => None,
                Need::Part(following) => Some(following),
            };
            let map = &step.meaning.index_map;
            if let Some(FollowingAxis { axis, window }) = following {
                grain = lcm(grain, window.grain_for(map.grains[axis]?)?);
            }
            for (place, &operand) in step.operands.iter().enumerate() {
                let mut part = None;
                if let Some(outer) = following
                    && let Some((axis, inner)) = map.follower(place, Along::Axis(outer.axis))
                {
                    part = Some(FollowingAxis { axis, window: outer.window.through(inner)? });
                }
                needs[operand].add(part)?;
            }
        }
        Some((grain, needs))
    }

    /// The body that computes just a cut of the result, unless some op would have to change by more
    /// than its attributes.
    pub(crate) fn cut(&self, oracle: &dyn Oracle, cut: &Cut) -> Checked<Option<CutBody>> {
        let mut needs = vec![Need::Nothing; self.steps.len()];
        needs[self.result] = Need::Part(cut.clone());

        let arity = self.arity();
        let mut body = self.clone();
        for (position, step) in self.steps.iter().enumerate().skip(arity).rev() {
            let cut = match &needs[position] {
                Need::Nothing => continue,
                Need::All => None,
                Need::Part(cut) => Some(cut.clone()),
            };
            for (place, &operand) in step.operands.iter().enumerate() {
                let part = cut.as_ref().and_then(|cut| part_read(&step.meaning, place, cut));
                let reads_nothing = part.as_ref().is_some_and(|part| part.range.is_empty());
                if reads_nothing || needs[operand].add(part).is_none() {
                    return Ok(None);
                }
            }
            if let Some(cut) = cut {
                let local = step.meaning.restrict(oracle, &cut)?.body;
                body.steps[position].meaning = oracle.meaning(&local, result_of(&local))?;
            }
        }

        let mut reads = Vec::new();
        for (step, need) in body.steps.iter_mut().zip(needs).take(arity) {
            let ty = &step.meaning.result;
            let mut region = Region::whole(&ty.shape);
            if let Need::Part(Cut { along: Along::Axis(axis), range }) = need {
                region = region.with(axis, range);
            }
            *step = operand_step(&ty.with_shape(region.shape()));
            reads.push(region);
        }
        Ok(Some(CutBody { body, reads }))
    }

    /// The types of the kernel's operands.
    pub(crate) fn operand_types(&self) -> Vec<Type> {
        self.steps[..self.arity()].iter().map(|step| step.meaning.result.clone()).collect()
    }

    /// The type of the result.
    pub(crate) fn result_type(&self) -> &Type {
        &self.steps[self.result].meaning.result
    }
}

fn operand_step(ty: &Type) -> BodyStep {
    BodyStep { meaning: Arc::new(Meaning::source(&OpKind::Input.into(), ty)), operands: Vec::new() }
}

/// What a cut of an op reads of one operand, unless that is all of it.
fn part_read(meaning: &Meaning, operand: usize, cut: &Cut) -> Option<Cut> {
    let (axis, window) = meaning.index_map.follower(operand, cut.along)?;
    let range = window.read(&cut.range, meaning.operands[operand].shape[axis]);
    Some(Cut { along: Along::Axis(axis), range })
}

impl Window {
    /// Index `i` reads index `i`.
    fn same(along: Along) -> Self {
        Self { along, mul: 1, div: 1, low: 0, high: 0 }
    }

    /// What is read through `inner` by the indices that this window reads, if that is a window.
    fn through(self, inner: Self) -> Option<Self> {
        if self == Self::same(self.along) {
            return Some(Self { along: self.along, ..inner });
        }
        if inner == Self::same(inner.along) {
            return Some(self);
        }
        let scaled = |offset: i64, own: i64| offset.checked_mul(inner.mul)?.checked_add(own);
        (self.div == 1).then_some(Self {
            along: self.along,
            mul: self.mul.checked_mul(inner.mul)?,
            div: inner.div,
            low: scaled(self.low, inner.low)?,
            high: scaled(self.high, inner.high)?,
        })
    }

    /// The grain at which cuts read only multiples of the `inner` grain through this window.
    fn grain_for(self, inner: usize) -> Option<usize> {
        if inner == 1 {
            return Some(1);
        }
        let edges = [self.low, self.high + 1 - self.mul];
        let is_aligned = self.div == 1 && edges.iter().all(|edge| edge % inner as i64 == 0);
        is_aligned.then(|| inner / gcd(inner, self.mul as usize))
    }
}
