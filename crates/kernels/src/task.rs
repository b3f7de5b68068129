//! From the description of a step to the jobs that compute it.

use tuck_ir::{Diagnostic, Type, Variant};
use tuck_ops::{Checked, Meaning};
use tuck_step::{Computation, ProductKind, describe};

use crate::job::{SerialJob, TiledJob};
use crate::jobs::{
    BlockProductJob, BytePoolJob, CopyJob, FlatCopyJob, IndexedJob, MapJob, ProductJob, ResizeJob,
    RunningSumJob, SortJob, StencilJob, UnpoolJob, border_jobs, chain_job, convolution_jobs,
    quantized_matmul,
};
use crate::place::Place;

/// About the work that repays waking another thread, in arithmetic operations.
const HEAVY_WORK: u64 = 4 << 20;
/// About what moving an element costs, in the same unit.
const ELEMENT_WORK: u64 = 32;

/// An op that is ready to run on fixed places.
#[derive(Default)]
pub struct Task {
    /// They run in order. No step has jobs of both kinds.
    pub(crate) serial: Vec<Box<dyn SerialJob>>,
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
        may_round: bool,
    ) -> Checked<Self> {
        // The loops check no bounds, so a place of another type must never reach them.
        if !have_types(operands, &meaning.operands) || !has_type(result, &meaning.result) {
            let op = meaning.op.label();
            return Err(Diagnostic::bug(format!("`{op}` was given places of the wrong types")));
        }

        let mut task = Self { is_heavy: is_heavy(meaning), ..Self::default() };
        let threads = if task.is_heavy { threads } else { 1 };
        for computation in describe(meaning, variant, operands, result)? {
            task.add(computation, threads, may_round)?;
        }
        Ok(task)
    }

    /// A copy between two places of one shape and type.
    pub(crate) fn copy(from: &Place, to: &Place) -> Self {
        let mut task = Self::default();
        task.add_serial(CopyJob::new(from, to));
        task
    }

    fn add(
        &mut self,
        computation: Computation<'_, Place>,
        threads: usize,
        may_round: bool,
    ) -> Checked<()> {
        match computation {
            Computation::Map { kernel, operands, result } => {
                self.add_tiled(MapJob::new(kernel, operands, result));
            }
            Computation::Product(product) => match &product.kind {
                ProductKind::Matrices(matrices) => match &product.zero_points {
                    Some(zeros) => {
                        self.tiled.push(quantized_matmul(&product, zeros, matrices, threads));
                    }
                    None => self.add_tiled(ProductJob::matmul(&product, matrices, threads)),
                },
                ProductKind::Blocks(blocks) => {
                    self.add_tiled(BlockProductJob::new(&product, blocks));
                }
                ProductKind::Convolution(convolution) => {
                    self.tiled.extend(convolution_jobs(&product, convolution, threads, may_round));
                }
            },
            Computation::Chain(chain) => self.tiled.push(chain_job(&chain, threads)?),
            Computation::Pool(pool) => match BytePoolJob::new(&pool) {
                Some(job) => self.add_tiled(job),
                None => self.add_tiled(StencilJob::pool(&pool)),
            },
            Computation::Unpool(unpool) => self.add_serial(UnpoolJob::new(unpool)),
            Computation::Copy { from, to } => self.add_serial(CopyJob::new(&from, &to)),
            Computation::FlatCopy { from, to } => self.add_serial(FlatCopyJob::new(from, to)),
            Computation::Border(border) => self.serial.extend(border_jobs(&border)),
            Computation::Gather(access) => self.add_serial(IndexedJob::gather(&access)),
            Computation::Scatter { access, combine } => {
                self.add_serial(IndexedJob::scatter(&access, combine));
            }
            Computation::Sort { op, operand, result } => {
                self.add_serial(SortJob::new(op, operand, result));
            }
            Computation::RunningSum { op, operand, result } => {
                self.add_serial(RunningSumJob::new(op, operand, result));
            }
            Computation::Resize { op, operand, result } => {
                self.add_tiled(ResizeJob::new(op, operand, result));
            }
        }
        Ok(())
    }

    fn add_serial(&mut self, job: impl SerialJob + 'static) {
        self.serial.push(Box::new(job));
    }

    fn add_tiled(&mut self, job: impl TiledJob + 'static) {
        self.tiled.push(Box::new(job));
    }
}

fn has_type(place: &Place, ty: &Type) -> bool {
    place.dtype() == ty.dtype && place.view().shape() == *ty.shape
}

fn have_types(places: &[Place], types: &[Type]) -> bool {
    places.len() == types.len() && places.iter().zip(types).all(|(place, ty)| has_type(place, ty))
}

fn is_heavy(meaning: &Meaning) -> bool {
    let read: usize = meaning.operands.iter().map(Type::elements).sum();
    let moved = (read + meaning.result.elements()) as u64;
    meaning.flops.max(moved * ELEMENT_WORK) >= HEAVY_WORK
}
