//! Chains, whose producer makes the link a block at a time in the workspace.
//!
//! - A stencil takes the link in `lines`.
//! - A matmul takes it in `rows`, which an attention passes through a running `softmax`.
//! - A pointwise conv is an ordinary product, whose panels are computed and not copied.
//!
//! A link is held as f32, unless it is bytes that a max pool reads. No two tiles compute the same
//! element of it.

mod lines;
mod rows;
mod softmax;

use tuck_ir::DType;
use tuck_ops::{ChainKind, Checked};
use tuck_step::{Computation, FIRST_SPATIAL_AXIS, PlacedChain, Product, ProductKind};

use self::lines::{LineJob, LineStencil};
use self::rows::RowJob;
use super::convolution::{convolution_factors, depthwise_of_f32, weight_rows};
use super::product::{ProductFactors, ProductJob, RightFactor};
use super::quantized::{BytePoolJob, ByteProductJob, convolution_product};
use super::stencil::StencilJob;
use crate::formula::Formula;
use crate::grid::{Grid, GridBlock};
use crate::job::TiledJob;
use crate::patch::Patch;
use crate::place::Place;
use crate::workspace::ThreadWorkspace;

/// The job that runs a chain.
pub(crate) fn chain_job(
    chain: &PlacedChain<'_, Place>,
    threads: usize,
) -> Checked<Box<dyn TiledJob>> {
    let link = &chain.producer.result;
    let first_col_axis = match chain.kind {
        ChainKind::Stencil | ChainKind::Pointwise => FIRST_SPATIAL_AXIS,
        ChainKind::Rows | ChainKind::Attention(_) => link.axes().len() - 1,
    };
    let to_grid = |place: &Place| Grid::split(place, first_col_axis);
    let stage_product =
        |product: &Product<'_, Place>| stage_product(product).ok_or_else(|| chain.malformed());
    let maker = match chain.producer.computation()? {
        Computation::Map { kernel, operands, result } => {
            LinkMaker::Map(Box::new(Formula::map(kernel, operands, result, &to_grid)))
        }
        Computation::Product(
            ref product @ Product {
                kind: ProductKind::Convolution(ref convolution),
                zero_points: Some(ref zeros),
                ..
            },
        ) => {
            let job = convolution_product(product, zeros, convolution, &Place::clone, 1);
            LinkMaker::ByteProduct(Box::new(job))
        }
        Computation::Product(product) => LinkMaker::Product(Box::new(stage_product(&product)?)),
        _ => return Err(chain.malformed()),
    };
    let producer = Producer { maker, dtype: chain.link_dtype() };

    let product = match chain.consumer.computation()? {
        Computation::Product(product) => product,
        Computation::Pool(pool) => {
            // A product of floats keeps its sums in the link, which must then be held as f32.
            let byte_pool = BytePoolJob::new(&pool).filter(|_| producer.product().is_none());
            let stencil = match byte_pool {
                Some(job) => LineStencil::Bytes(Box::new(job)),
                None => LineStencil::Floats(Box::new(StencilJob::pool(&pool))),
            };
            return Ok(Box::new(LineJob::new(producer, stencil, &pool.window, threads)));
        }
        _ => return Err(chain.malformed()),
    };
    Ok(match (&product.kind, chain.kind) {
        (ProductKind::Matrices(_), kind) => {
            let depth = link.view().shape()[first_col_axis];
            Box::new(RowJob::new(producer, stage_product(&product)?, depth, kind, threads))
        }
        (ProductKind::Convolution(convolution), ChainKind::Stencil) => {
            let stencil =
                depthwise_of_f32(&product, convolution, &weight_rows(convolution), &to_grid);
            let stencil = LineStencil::Floats(Box::new(stencil));
            Box::new(LineJob::new(producer, stencil, &convolution.window, threads))
        }
        (ProductKind::Convolution(convolution), _) => {
            let right = RightFactor::Computed(Box::new(producer));
            let factors = ProductFactors { right, ..convolution_factors(convolution) };
            Box::new(ProductJob::new(&product, factors, &to_grid, threads).with_each_panel_once())
        }
        (ProductKind::Blocks(_), _) => return Err(chain.malformed()),
    })
}

/// A matmul or a forward convolution. The chain's own job shares its work among the threads.
fn stage_product(product: &Product<'_, Place>) -> Option<ProductJob> {
    Some(match &product.kind {
        ProductKind::Matrices(matrices) => ProductJob::matmul(product, matrices, 1),
        ProductKind::Convolution(convolution) => {
            let to_grid = |place: &Place| Grid::split(place, FIRST_SPATIAL_AXIS);
            ProductJob::new(product, convolution_factors(convolution), &to_grid, 1)
        }
        ProductKind::Blocks(_) => return None,
    })
}

/// The first stage of a chain.
pub(super) struct Producer {
    maker: LinkMaker,
    /// The link's own type.
    dtype: DType,
}

enum LinkMaker {
    Map(Box<Formula>),
    Product(Box<ProductJob>),
    ByteProduct(Box<ByteProductJob>),
}

impl Producer {
    /// Computes a block of the link into `target`, whose rows must have room for whole vectors.
    pub(super) unsafe fn compute(
        &self,
        block: &GridBlock,
        target: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        match &self.maker {
            LinkMaker::Map(formula) => formula.run_into(block, None, target, workspace),
            LinkMaker::Product(product) => product.compute_into(block, target, workspace),
            LinkMaker::ByteProduct(product) => product.compute_into(block, target, workspace),
        }
        if self.dtype.is_half() {
            (workspace.routines.round_to_half)(self.dtype, target, target);
        }
    }

    /// The product of floats, if the producer is one.
    fn product(&self) -> Option<&ProductJob> {
        match &self.maker {
            LinkMaker::Map(_) | LinkMaker::ByteProduct(_) => None,
            LinkMaker::Product(product) => Some(product),
        }
    }
}
