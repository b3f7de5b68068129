//! From the meaning of an op to the jobs that compute it.

use tuck_ir::{Diagnostic, Type, Variant};
use tuck_ops::primitive::Combine;
use tuck_ops::{Checked, Kernel, Meaning, Primitive, Work};

use crate::formula::Epilogue;
use crate::grid::{Block, Tiling};
use crate::indexed::Indexed;
use crate::lines::{RunningSum, Sort};
use crate::product::Product;
use crate::resize::Resample;
use crate::stencil::Stencil;
use crate::sweep::Sweep;
use crate::unpool::Unpool;
use crate::workspace::Workspace;
use crate::{Place, convolution, transfer};

/// About the work that repays waking another thread, in arithmetic operations.
const HEAVY_WORK: u64 = 4 << 20;
/// About what moving an element costs, in the same unit.
const ELEMENT_WORK: u64 = 32;

/// Work that one thread does, in order.
pub(crate) trait Job: Send + Sync {
    unsafe fn run(&self, workspace: &mut Workspace) -> Checked<()>;
}

/// Work in independent tiles. No element's value depends on how they are cut, or on their order.
pub(crate) trait TiledJob: Send + Sync {
    fn tiling(&self) -> &Tiling;

    /// The same work, in the least blocks that it can run in.
    fn finest_tiling(&self) -> Tiling {
        Tiling { tile_rows: 1, tile_cols: 1, ..*self.tiling() }
    }

    unsafe fn run(&self, batch: usize, block: &Block, workspace: &mut Workspace);
}

/// An op that is ready to run on fixed places.
#[derive(Default)]
pub struct Task {
    pub(crate) serial: Vec<Box<dyn Job>>,
    pub(crate) tiled: Vec<Box<dyn TiledJob>>,
    /// Whether it is worth sharing between threads.
    pub(crate) is_heavy: bool,
}

impl Task {
    pub(crate) fn new(
        meaning: &Meaning,
        variant: &Variant,
        operands: &[Place],
        result: &Place,
        threads: usize,
    ) -> Checked<Self> {
        let fits = |(place, ty): (&Place, &Type)| {
            place.dtype() == ty.dtype && place.view.shape() == *ty.shape
        };
        let mut typed = operands.iter().zip(&meaning.operands).chain([(result, &meaning.result)]);
        if operands.len() != meaning.operands.len() || !typed.all(fits) {
            return Err(Diagnostic::bug(format!(
                "`{}` was given places of the wrong types",
                meaning.op.label()
            )));
        }
        let moved: usize =
            meaning.operands.iter().chain([&meaning.result]).map(Type::elements).sum();
        let is_heavy = meaning.flops.max(moved as u64 * ELEMENT_WORK) >= HEAVY_WORK;
        let mut task = Self { is_heavy, ..Self::default() };
        match (&meaning.kernel, meaning.primitive()) {
            _ if meaning.result.elements() == 0 => {}
            (Some(kernel), _) => {
                task.add_kernel(kernel, operands, result, if is_heavy { threads } else { 1 })?
            }
            (None, Some(primitive)) => {
                task.add_primitive(primitive, meaning, variant, operands, result)?
            }
            (None, None) => return Err(not_a_kernel(&meaning.op.label())),
        }
        Ok(task)
    }

    pub(crate) fn add(&mut self, job: impl Job + 'static) {
        self.serial.push(Box::new(job));
    }

    pub(crate) fn add_tiled(&mut self, job: impl TiledJob + 'static) {
        self.tiled.push(Box::new(job));
    }

    fn add_kernel(
        &mut self,
        kernel: &Kernel,
        operands: &[Place],
        result: &Place,
        threads: usize,
    ) -> Checked<()> {
        let Some(head) = kernel.head().map(|head| &kernel.steps[head]) else {
            self.add_tiled(Sweep::new(kernel, operands, result));
            return Ok(());
        };
        let read = |position: usize| head.operands.get(position).map(|&operand| &operands[operand]);
        let (Some(left), Some(right)) = (read(0), read(1)) else {
            return Err(not_a_kernel("head"));
        };
        let epilogue = Epilogue { kernel, operands, result, bias: read(2) };
        match &head.work {
            Work::Apply(Primitive::MatMul(op)) => {
                self.add_tiled(Product::matmul(op, left, right, &epilogue, threads))
            }
            Work::Apply(Primitive::Conv(conv)) => {
                convolution::forward(self, conv, left, right, &epilogue, threads)
            }
            Work::Apply(Primitive::ConvTranspose(conv)) => {
                convolution::transposed(self, conv, left, right, &epilogue, threads);
            }
            _ => return Err(not_a_kernel("head")),
        }
        Ok(())
    }

    fn add_primitive(
        &mut self,
        primitive: &Primitive,
        meaning: &Meaning,
        variant: &Variant,
        operands: &[Place],
        result: &Place,
    ) -> Checked<()> {
        let x = &operands[0];
        let mut scatter = |indexed: Indexed, combine: Combine| {
            transfer::copy(self, x, result);
            self.add(indexed.scattering(combine));
        };
        match primitive {
            Primitive::ScatterElements(op) => {
                scatter(
                    Indexed::elements(result, &operands[1], &operands[2], op.axis),
                    op.reduction,
                );
            }
            Primitive::ScatterNd(op) => {
                scatter(Indexed::nd(result, &operands[1], &operands[2], 0), op.reduction)
            }
            Primitive::Gather(op) => self.add(Indexed::slices(x, &operands[1], result, op.axis)),
            Primitive::GatherElements(op) => {
                self.add(Indexed::elements(x, &operands[1], result, op.axis))
            }
            Primitive::GatherNd(op) => {
                self.add(Indexed::nd(x, &operands[1], result, op.batch_dims))
            }
            Primitive::ArgSort(op) => self.add(Sort::new(op, x, result)),
            Primitive::CumSum(op) => self.add(RunningSum::new(op, x, result)),
            Primitive::MaxPool(op) => self.add_tiled(Stencil::max_pool(op, x, result)),
            Primitive::MaxPoolGradient(op) => self.add(Unpool::new(op, x, &operands[1], result)),
            Primitive::AveragePool(op) => self.add_tiled(Stencil::average_pool(op, x, result)),
            Primitive::Resize(op) => self.add_tiled(Resample::new(op, x, result)),
            Primitive::Concat(_) | Primitive::Join(_) => {
                transfer::assemble(self, meaning, variant, operands, result)
            }
            Primitive::Pad(op) => {
                transfer::assemble(self, meaning, variant, operands, result);
                transfer::border(self, op, &meaning.operands[0].shape, result);
            }
            Primitive::Reshape(_) => transfer::reshape(self, x, result),
            _ => {
                let view =
                    meaning.view(&x.view).ok_or_else(|| not_a_kernel(&meaning.op.label()))?;
                transfer::copy(self, &x.with(view), result);
            }
        }
        Ok(())
    }
}

fn not_a_kernel(op: &str) -> Diagnostic {
    Diagnostic::bug(format!("`{op}` is a step, but is neither a primitive nor one kernel"))
}
