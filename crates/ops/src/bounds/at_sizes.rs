//! A bounded op as the static op that it is in one run.
//!
//! A body is not evaluated again. Its extents are replaced where they stand, so a kernel stays the
//! same kernel and a chain the same chain, however small the run is.

use std::sync::Arc;

use tuck_ir::{Graph, Node, Sizes, Type, broadcast};

use crate::primitive::Cut;
use crate::{
    Chain, Checked, Definition, IndexMap, Kernel, KernelStep, Meaning, Oracle, Primitive, Stage,
    Work,
};

impl Meaning {
    /// The static op that this is in a run of these sizes. A piece becomes the op that computes it.
    /// A call keeps its function, whose nodes are still bounded.
    pub fn at(&self, oracle: &dyn Oracle, sizes: &Sizes) -> Checked<Self> {
        if !self.is_bounded() {
            return Ok(self.clone());
        }
        let operands: Vec<Type> = self.operands.iter().map(|ty| ty.at(sizes)).collect();
        let definition = match &self.definition {
            Definition::Primitive(primitive) => {
                let op = match primitive {
                    Primitive::Cut(cut) => cut_within(cut, &operands[0]).op(),
                    _ => self.local_op().at(sizes),
                };
                return Ok(Self::clone(&*oracle.shape(&op, &operands)?));
            }
            Definition::Body(body) => Definition::Body(Arc::new(body_at(body, sizes))),
            other => other.clone(),
        };

        let kernel = self.kernel.as_ref().map(|kernel| kernel.at(sizes));
        let chain = self.chain.as_ref().map(|chain| chain.at(oracle, sizes)).transpose()?;
        let flops = match (&kernel, &chain) {
            (Some(kernel), _) => kernel.flops(),
            (None, Some(chain)) => chain.stages.iter().map(|stage| stage.meaning.flops).sum(),
            (None, None) => self.flops,
        };
        let result = self.result.at(sizes);
        let mut meaning = Self {
            op: self.local_op().at(sizes),
            index_map: IndexMap::opaque(&operands, &result),
            operands,
            result,
            definition,
            kernel,
            chain: chain.map(Arc::new),
            flops,
            op_of_piece: None,
            derivation: None,
            ..self.clone()
        };
        if !meaning.is_pinned {
            meaning.index_map = meaning.local_index_map();
        }
        Ok(meaning)
    }
}

/// As much of a cut as lies within its operand.
fn cut_within(cut: &Cut, operand: &Type) -> Primitive {
    let length = operand.shape[cut.axis];
    Primitive::Cut(Cut { axis: cut.axis, start: cut.start.min(length), end: cut.end.min(length) })
}

fn body_at(body: &Graph, sizes: &Sizes) -> Graph {
    let node_at =
        |node: &Node| Node { op: node.op.at(sizes), ty: node.ty.at(sizes), ..node.clone() };
    Graph { nodes: body.nodes.iter().map(node_at).collect(), outputs: body.outputs.clone() }
}

impl Kernel {
    fn at(&self, sizes: &Sizes) -> Self {
        let step_at = |step: &KernelStep| KernelStep { ty: step.ty.at(sizes), ..step.clone() };
        let steps: Vec<_> = self.steps.iter().map(step_at).collect();
        let in_domain = (0..steps.len()).filter(|&step| !self.head_reads(step));
        // Inference has shown that the steps broadcast at every size.
        let domain = in_domain.fold(Vec::new(), |domain, step| {
            broadcast(&domain, &steps[step].ty.shape).unwrap_or(domain)
        });
        Self { steps, domain, axes: self.axes.clone() }
    }

    fn flops(&self) -> u64 {
        let of_step = |(position, step): (usize, &KernelStep)| match &step.work {
            Work::Apply(primitive) => {
                primitive.semantics().flops(&self.operand_types(position), &step.ty)
            }
            Work::Operand(_) | Work::Literal(_) => 0,
        };
        self.steps.iter().enumerate().map(of_step).fold(0, u64::saturating_add)
    }
}

impl Chain {
    fn at(&self, oracle: &dyn Oracle, sizes: &Sizes) -> Checked<Self> {
        let stage_at = |stage: &Stage| {
            Ok(Stage { meaning: stage.meaning.at(oracle, sizes)?, sources: stage.sources.clone() })
        };
        Ok(Self {
            kind: self.kind,
            stages: self.stages.iter().map(stage_at).collect::<Checked<_>>()?,
        })
    }
}
