//! The ops that hold graphs. A loop becomes its body, once for each step.

use tuck_ir::{DType, Diagnostic, Name, Origin, Scalar, Tensor, Value};
use tuck_ops::{Builder, Checked};

use super::Walk;
use crate::call::{Attributes, unsupported};
use crate::demand::Demand;
use crate::frame::{Bound, Frame};
use crate::proto::Graph;
use crate::{convert, malformed, steps};

/// Why a node gives nothing.
pub(super) enum Stop {
    /// A fault of its own.
    Refused(Diagnostic),
    /// Something that it needs has been refused already.
    Failed,
    /// A fault that ends the walk.
    Fatal(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Refused(error)
    }
}

pub(super) type Walked<T> = Result<T, Stop>;

/// A node that holds graphs, and where it lies.
pub(super) struct Holder<'h, 'm> {
    pub frame: &'h Frame<'h, 'm>,
    pub attributes: Attributes<'m>,
    /// The name of its first result.
    pub place: &'h Name,
}

impl<'m> Holder<'_, 'm> {
    pub(super) fn graph(&self, name: &str) -> Checked<&'m Graph> {
        let graph =
            self.attributes.iter().find(|it| it.0 == name).and_then(|it| it.1.graph.as_deref());
        graph.ok_or_else(|| malformed(format!("it has no `{name}`")))
    }

    /// An attribute of `count` integers, which are zeros if it is left out.
    fn ints(&self, name: &str, count: usize) -> Checked<Vec<i64>> {
        match self.attributes.iter().find(|it| it.0 == name) {
            None => Ok(vec![0; count]),
            Some((_, list)) if list.ints.len() == count => Ok(list.ints.clone()),
            Some(_) => Err(malformed(format!("`{name}` needs {count} integers"))),
        }
    }
}

/// An axis that a `Scan` goes along.
#[derive(Clone, Copy)]
struct Course {
    axis: i64,
    is_reversed: bool,
}

impl<'o, 'm> Walk<'o, 'm> {
    /// What a graph gives for these inputs. `step` tells its values from those of its other steps.
    pub(super) fn enter(
        &mut self,
        holder: &Holder<'_, 'm>,
        graph: &'m Graph,
        step: &str,
        inputs: Vec<Bound>,
        demand: Option<Demand<'m>>,
    ) -> Walked<Vec<Bound>> {
        let (outer, names) = (holder.frame, graph.true_inputs());
        if names.len() != inputs.len() {
            return Err(malformed(format!(
                "its graph takes {} inputs, but is given {}",
                names.len(),
                inputs.len()
            ))
            .into());
        }
        let mut frame = Frame {
            outer: Some(outer),
            attributes: outer.attributes.clone(),
            prefix: format!("{}/{step}", holder.place),
            opset: outer.opset,
            depth: outer.depth + 1,
            demand,
            ..Frame::default()
        };
        names.iter().zip(inputs).try_for_each(|(input, bound)| frame.bind(&input.name, bound))?;
        self.graph(graph, &mut frame).map_err(Stop::Fatal)?;
        let result =
            |name: &str| if frame.needs(name) { frame.get(name) } else { Ok(Bound::Absent) };
        graph.outputs.iter().map(|output| result(&output.name).map_err(Stop::Fatal)).collect()
    }

    /// One step of a loop, which gives at least `carried` results. A fault ends the loop, so that
    /// it is told once.
    fn step(
        &mut self,
        holder: &Holder<'_, 'm>,
        step: usize,
        inputs: Vec<Bound>,
        carried: usize,
    ) -> Walked<Vec<Bound>> {
        let results =
            self.enter(holder, holder.graph("body")?, &format!("{step}/"), inputs, None)?;
        if results.len() < carried {
            return Err(malformed("its body has too few outputs").into());
        }
        if results.iter().any(|result| matches!(result, Bound::Failed)) {
            Err(Stop::Failed)
        } else {
            Ok(results)
        }
    }

    /// A step that is never run, but shows the types of what a loop of no steps stacks.
    fn rehearse(
        &mut self,
        holder: &Holder<'_, 'm>,
        inputs: Vec<Bound>,
        carried: usize,
    ) -> Walked<Vec<Bound>> {
        let first = self.builder.graph().nodes.len();
        let results = self.step(holder, 0, inputs, carried)?;
        let library = self.builder.oracle().library();
        if self.builder.graph().nodes.raw[first..].iter().any(|node| library.has_effects(&node.op))
        {
            return Err(unsupported("side effects in a loop of no steps").into());
        }
        Ok(results)
    }

    pub(super) fn tensor(&mut self, bound: &Bound) -> Walked<Value> {
        let values = self.read(std::slice::from_ref(bound)).ok_or(Stop::Failed)?;
        Ok(values[0].ok_or_else(|| malformed("a value that it needs is left out"))?)
    }

    /// The one element of a value that must be static.
    fn element(&mut self, bound: &Bound, role: &str) -> Walked<i128> {
        let value = self.tensor(bound)?;
        let element = self.known.value(&self.builder, value, role)?.only();
        Ok(element.ok_or_else(|| malformed(format!("`{role}` is not a single element")))?.as_int())
    }

    /// Adds nodes that are named after their holder.
    pub(super) fn make(
        &mut self,
        holder: &Holder,
        make: impl FnOnce(&mut Builder<'o>) -> Checked<Value>,
    ) -> Checked<Bound> {
        let name = self.builder.names().fresh(&format!("{}/step", holder.place).into());
        self.builder.define(&name, Origin::default(), make).map(Bound::Value)
    }

    pub(super) fn scalar(
        &mut self,
        holder: &Holder,
        dtype: DType,
        value: Scalar,
    ) -> Checked<Bound> {
        self.make(holder, |builder| builder.add(&Tensor::scalar(dtype, value).into(), &[]))
    }

    /// One result of the first `count` steps, along a new axis. There is always a step to take the
    /// type from.
    fn stacked(
        &mut self,
        holder: &Holder,
        rows: &[Vec<Bound>],
        count: usize,
        column: usize,
        course: Course,
    ) -> Walked<Bound> {
        let mut parts =
            rows.iter().map(|row| self.tensor(&row[column])).collect::<Walked<Vec<_>>>()?;
        let each = self.builder[parts[0]].ty.clone();
        let axis = convert::axis(course.axis, each.rank() + 1)?;
        if course.is_reversed {
            parts.reverse();
        }
        Ok(self.make(holder, |builder| steps::stack(builder, &parts[..count], &each, axis))?)
    }

    pub(super) fn repeat(
        &mut self,
        holder: &Holder<'_, 'm>,
        inputs: &[Bound],
    ) -> Walked<Vec<Bound>> {
        let given =
            |index: usize| inputs.get(index).filter(|bound| !matches!(bound, Bound::Absent));
        let most = given(0).map(|count| self.element(count, "M")).transpose()?;
        // Without a condition to start from, the body's is passed on, but stops nothing.
        let condition = given(1)
            .cloned()
            .map_or_else(|| self.scalar(holder, DType::Bool, Scalar::Bool(true)), Ok)?;
        let mut carried: Vec<_> =
            [condition].into_iter().chain(inputs.iter().skip(2).cloned()).collect();
        let (width, mut rows) = (carried.len(), Vec::new());
        let arguments = |walk: &mut Self, step: usize, carried: &[Bound]| -> Checked<Vec<Bound>> {
            Ok([&[walk.scalar(holder, DType::I64, Scalar::Int(step as i128))?], carried].concat())
        };
        while most.is_none_or(|most| (rows.len() as i128) < most)
            && (given(1).is_none() || self.element(&carried[0], "cond")? != 0)
        {
            steps::bounded(rows.len() + 1)?;
            let inputs = arguments(self, rows.len(), &carried)?;
            rows.push(self.step(holder, rows.len(), inputs, width)?);
            carried = rows[rows.len() - 1][..width].to_vec();
        }
        let (count, columns) = (rows.len(), width..holder.graph("body")?.outputs.len());
        if count == 0 && !columns.is_empty() {
            let inputs = arguments(self, 0, &carried)?;
            rows.push(self.rehearse(holder, inputs, width)?);
        }
        let mut results = carried.split_off(1);
        for column in columns {
            results.push(self.stacked(
                holder,
                &rows,
                count,
                column,
                Course { axis: 0, is_reversed: false },
            )?);
        }
        Ok(results)
    }

    pub(super) fn scan(&mut self, holder: &Holder<'_, 'm>, inputs: &[Bound]) -> Walked<Vec<Bound>> {
        if holder.frame.opset >= Some(9) {
            return self.scan_one(holder, inputs, "scan_input_directions");
        }
        // In opset 8 everything has a first axis more, of which each index is scanned on its own.
        let [Bound::Absent, inputs @ ..] = inputs else {
            return Err(unsupported("`sequence_lens`").into());
        };
        let batched =
            inputs.iter().map(|input| Ok((self.tensor(input)?, 0))).collect::<Walked<Vec<_>>>()?;
        let (count, mut rows) = (self.common_extent(&batched)?, Vec::new());
        for sample in 0..count.max(1) {
            let inputs = batched
                .iter()
                .map(|&(x, _)| self.pick(holder, x, 0, sample))
                .collect::<Checked<Vec<_>>>()?;
            rows.push(self.scan_one(holder, &inputs, "directions")?);
        }
        let course = Course { axis: 0, is_reversed: false };
        (0..rows[0].len())
            .map(|column| self.stacked(holder, &rows, count, column, course))
            .collect()
    }

    /// The extent that all these values have, each along its own axis.
    fn common_extent(&self, along: &[(Value, usize)]) -> Checked<usize> {
        let mut extents: Vec<_> =
            along.iter().map(|&(x, axis)| self.builder[x].ty.shape.get(axis).copied()).collect();
        extents.dedup();
        let [Some(extent)] = extents[..] else {
            return Err(malformed("its inputs are not of one length"));
        };
        steps::bounded(extent)
    }

    /// One index of an axis. Zeros stand in for that of an empty one.
    fn pick(&mut self, holder: &Holder, x: Value, axis: usize, index: usize) -> Checked<Bound> {
        self.make(holder, |builder| match builder[x].ty.shape[axis] {
            0 => steps::zeros(builder, &steps::without(&builder[x].ty, axis)),
            _ => steps::pick(builder, x, axis, index),
        })
    }

    fn scan_one(
        &mut self,
        holder: &Holder<'_, 'm>,
        inputs: &[Bound],
        directions: &str,
    ) -> Walked<Vec<Bound>> {
        let scanned =
            holder.attributes.iter().find(|it| it.0 == "num_scan_inputs").map_or(0, |it| it.1.int);
        let width =
            usize::try_from(scanned).ok().and_then(|scanned| inputs.len().checked_sub(scanned));
        let width =
            width.ok_or_else(|| malformed(format!("`num_scan_inputs` can't be {scanned}")))?;
        let courses = |axes: &str, directions: &str, count: usize| -> Checked<Vec<Course>> {
            let pairs = holder.ints(axes, count)?.into_iter().zip(holder.ints(directions, count)?);
            Ok(pairs
                .map(|(axis, direction)| Course { axis, is_reversed: direction != 0 })
                .collect())
        };
        let stacks = holder.graph("body")?.outputs.len().saturating_sub(width);
        let reads = courses("scan_input_axes", directions, inputs.len() - width)?;
        let writes = courses("scan_output_axes", "scan_output_directions", stacks)?;
        let mut along = Vec::new();
        for (input, course) in inputs[width..].iter().zip(&reads) {
            let x = self.tensor(input)?;
            along.push((x, convert::axis(course.axis, self.builder[x].ty.rank())?));
        }
        let count = self.common_extent(&along)?;
        let (mut carried, mut rows) = (inputs[..width].to_vec(), Vec::new());
        for step in 0..count.max(1) {
            let mut inputs = carried.clone();
            for (&(x, axis), course) in along.iter().zip(&reads) {
                let index = if course.is_reversed { count.saturating_sub(step + 1) } else { step };
                inputs.push(self.pick(holder, x, axis, index)?);
            }
            if count == 0 {
                rows.push(self.rehearse(holder, inputs, width)?);
            } else {
                rows.push(self.step(holder, step, inputs, width)?);
                carried = rows[step][..width].to_vec();
            }
        }
        for (column, course) in (width..).zip(writes) {
            carried.push(self.stacked(holder, &rows, count, column, course)?);
        }
        Ok(carried)
    }

    /// The body on each element of the sequences among the inputs. Other inputs are the same for
    /// every step.
    pub(super) fn map(&mut self, holder: &Holder<'_, 'm>, inputs: &[Bound]) -> Walked<Vec<Bound>> {
        let count = self.sequence(inputs.first())?.len();
        let mut columns = vec![Vec::new(); holder.graph("body")?.outputs.len()];
        for step in 0..count {
            let element = |input: &Bound| match input {
                Bound::Sequence(all) if all.len() == count => Ok(Bound::Value(all[step])),
                Bound::Sequence(_) => Err(malformed("its sequences are not of one length")),
                other => Ok(other.clone()),
            };
            let inputs = inputs.iter().map(element).collect::<Checked<_>>()?;
            for (column, result) in columns.iter_mut().zip(self.step(holder, step, inputs, 0)?) {
                column.push(self.tensor(&result)?);
            }
        }
        Ok(columns.into_iter().map(|column| Bound::Sequence(column.into())).collect())
    }
}
