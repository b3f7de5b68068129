//! Working out what an op's `kernel` declares, for given operands and attributes.

use tuck_config::{Code, FormatRule, KernelDeclaration};
use tuck_ir::{Diagnostic, Limit, Site, Type};

use super::OpInstance;
use crate::language::Datum;
use crate::{BodyStep, Checked, FlatBody, Format, IndexMap, Meaning, OpCost, TargetKernel};

/// The largest alignment that a target or a kernel may ask for.
const MAX_ALIGNMENT: usize = 1 << 20;

impl OpInstance<'_> {
    /// The meaning of an op that the target's code runs, given that of its definition alone.
    pub(super) fn with_target_kernel(
        &mut self,
        plain: Meaning,
        declared: &KernelDeclaration,
    ) -> Checked<Meaning> {
        let oracle = self.builder.oracle();
        let body = plain.body().map(|it| FlatBody::of(oracle, it, self.operands)).transpose()?;
        let uncut = IndexMap::opaque(self.operands, &plain.result);
        let mut body_map = uncut.clone();
        if let Some(body) = &body {
            self.check_body_is_local(body, &declared.site)?;
            body_map = body.index_map(self.operands, &plain.result);
        }

        self.bind_result(&plain.result);
        let mut operand_formats = Vec::new();
        for (ty, rule) in plain.operands.iter().zip(&declared.input_formats) {
            operand_formats.push(self.format(declared, rule.as_ref(), ty)?);
        }
        let mut kernel = TargetKernel {
            overlap: None,
            call: plain.op.clone(),
            body,
            body_map,
            operand_formats,
            result_format: self.format(declared, declared.result_format.as_ref(), &plain.result)?,
            memory: declared.memory.clone(),
            scratch_bytes: self.scratch_bytes(declared.scratch.as_ref())?,
            cost: self.declared_cost(declared.cost.as_ref())?,
            piece_overheads: vec![OpCost::ZERO; plain.result.rank()],
        };
        if let Some(rule) = &declared.overlap {
            kernel.overlap = self.declared_overlap(rule, &kernel, &plain.result)?;
        }
        let target_kernel = Some(Box::new(kernel));
        let mut meaning =
            Meaning { kernel: None, chain: None, index_map: uncut, target_kernel, ..plain };
        self.allow_cuts(&mut meaning, declared)?;
        Ok(meaning)
    }

    /// Lets the kernel's expressions ask about its result.
    pub(super) fn bind_result(&mut self, ty: &Type) {
        let name = KernelDeclaration::RESULT.into();
        let result = self.builder.input(&name, ty.clone());
        self.scope.bind(&name, Datum::Tensor(result));
    }

    pub(super) fn declared_cost(&mut self, code: Option<&Code>) -> Checked<Option<OpCost>> {
        code.map(|code| self.scope.op_cost(&mut self.builder, code)).transpose()
    }

    /// Refuses a body that reaches other replicas or remote memory, which only a step of the
    /// program itself can do.
    fn check_body_is_local(&self, body: &FlatBody, site: &Site) -> Checked<()> {
        for BodyStep { meaning, .. } in &body.steps {
            if meaning.collective().is_some() || meaning.exchange().is_some() {
                let why = format!("can't do the `{}` in its body", meaning.op.label());
                return Err(self.bad_kernel(site, why, "call that op from the program itself"));
            }
        }
        Ok(())
    }

    fn scratch_bytes(&mut self, code: Option<&Code>) -> Checked<usize> {
        let Some(code) = code else { return Ok(0) };
        let bytes = self.scope.size(&mut self.builder, code)?;
        Limit::ELEMENTS
            .check(bytes, format_args!("the scratch of `{}`", self.header.name))
            .map_err(|error| error.at(code.site.clone(), "declared here"))?;
        Ok(bytes)
    }

    /// The format of a tensor of this type. An empty tensor needs none.
    fn format(
        &mut self,
        declared: &KernelDeclaration,
        rule: Option<&FormatRule>,
        ty: &Type,
    ) -> Checked<Option<Format>> {
        let dense = FormatRule { order: None, pad_to: None, align: None };
        let rule = rule.or(declared.is_dense.then_some(&dense));
        let Some(rule) = rule.filter(|_| ty.elements() > 0) else { return Ok(None) };

        let order = match &rule.order {
            Some(code) => self.axis_order(code, ty)?,
            None => (0..ty.rank()).collect(),
        };
        let multiples = match &rule.pad_to {
            Some(code) => self.multiples(code, ty)?,
            None => vec![1; ty.rank()],
        };
        let alignment = match &rule.align {
            Some(code) => self.alignment(code)?,
            None => 1,
        };
        Ok(Some(Format::new(&ty.shape, order, multiples, alignment)))
    }

    fn axis_order(&mut self, code: &Code, ty: &Type) -> Checked<Vec<usize>> {
        let order = self.scope.shape(&mut self.builder, code)?;
        if order.len() == ty.rank() && (0..ty.rank()).all(|axis| order.contains(&axis)) {
            return Ok(order);
        }
        let why = format!("can't store the axes of {ty} in the order {order:?}");
        Err(self.bad_kernel(&code.site, why, "name every axis once, or `require` the rank"))
    }

    fn multiples(&mut self, code: &Code, ty: &Type) -> Checked<Vec<usize>> {
        let multiples = self.scope.shape(&mut self.builder, code)?;
        if multiples.len() != ty.rank() || multiples.contains(&0) {
            let why = format!("can't pad {ty} to multiples of {multiples:?}");
            let help = "give a number from 1 up for each axis, or `require` the rank";
            return Err(self.bad_kernel(&code.site, why, help));
        }
        let rounded = |(extent, &multiple): (&usize, &usize)| extent.next_multiple_of(multiple);
        let shape: Vec<usize> = ty.shape.iter().zip(&multiples).map(rounded).collect();
        let padded = ty.with_shape(shape);
        padded.check_size().map_err(|error| error.at(code.site.clone(), "with this padding"))?;
        Ok(multiples)
    }

    fn alignment(&mut self, code: &Code) -> Checked<usize> {
        let bytes = self.scope.size(&mut self.builder, code)?;
        if bytes.is_power_of_two() && bytes <= MAX_ALIGNMENT {
            return Ok(bytes);
        }
        let why = format!("can't align a tensor to {bytes} bytes");
        Err(self.bad_kernel(&code.site, why, "give a power of two, up to 1048576"))
    }

    pub(super) fn bad_kernel(&self, site: &Site, why: String, help: &'static str) -> Diagnostic {
        let message = format!("the kernel of `{}` {why}", self.header.name);
        Diagnostic::misuse("bad-kernel", message).at(site.clone(), "declared here").help(help)
    }
}
