//! What ops declare about their pieces, views and holdings is true of their values.

use std::sync::Arc;

use fastrand::Rng;
use tuck_eval::{Drawer, apply, compare, evaluate};
use tuck_ir::{DType, Node, OpKind, Piece, Region, Scalar, Tensor, View, Whole};
use tuck_ops::{Addends, Along, Cut, Meaning, Oracle, Read, cut_again};
use tuck_program::computes_region;

use crate::instances::{ASSEMBLY, COMPUTATIONS, Family, OpGenerator, VIEWS};
use crate::{oracle, try_graph};

const SEEDS: u64 = 200;

/// An op, drawn operands, and its result on them.
struct Instance {
    text: String,
    meaning: Arc<Meaning>,
    operands: Vec<Tensor>,
    result: Tensor,
    rng: Rng,
}

fn instances(family: Family) -> impl Iterator<Item = Instance> {
    (0..SEEDS).filter_map(move |seed| {
        let mut generator = OpGenerator::new(seed);
        let expression = family(&mut generator);
        let parameters = generator.parameters.join(", ");
        let graph = try_graph(&parameters, &format!("y = {expression}")).ok()?;
        let y = graph.outputs[0].value;
        let drawer = Drawer::new(&oracle(), &graph, seed).unwrap();
        let operands: Vec<_> =
            graph[y].operands.iter().map(|&operand| drawer.draw(&graph[operand])).collect();
        let result = apply(&oracle(), &graph[y].op, &operands).unwrap();
        let text = format!("{expression} on {parameters}");
        let meaning = oracle().meaning(&graph, y).unwrap();
        Some(Instance { text, meaning, operands, result, rng: generator.rng })
    })
}

/// The buffer position of each index of a view, in row-major order.
fn positions(view: &View) -> Vec<usize> {
    let extend = |outer: Vec<isize>, &(extent, stride): &(usize, isize)| {
        outer
            .into_iter()
            .flat_map(|start| (0..extent as isize).map(move |i| start + i * stride))
            .collect()
    };
    view.axes()
        .iter()
        .fold(vec![view.offset()], extend)
        .into_iter()
        .map(|position| position as usize)
        .collect()
}

fn seen_through(view: &View, buffer: &Tensor) -> Tensor {
    let positions = positions(view);
    Tensor::from_fn(buffer.ty().with_shape(view.shape()), |i| buffer.get(positions[i]))
}

fn part(tensor: &Tensor, region: &Region) -> Tensor {
    seen_through(&View::dense(&tensor.ty().shape).region(region), tensor)
}

/// A buffer that holds `tensor` under a random view, with its axes reordered, spaced out and
/// reversed.
fn laid_out(tensor: &Tensor, rng: &mut Rng) -> (View, Tensor) {
    let mut axes: Vec<_> = tensor.ty().shape.iter().map(|&extent| (extent, 0)).collect();
    let mut order: Vec<_> = (0..axes.len()).rev().collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let mut size = 1;
    for axis in order {
        let (extent, stride) = &mut axes[axis];
        *stride = size * rng.choice([1, 1, 1, 1, 2, -1]).unwrap();
        size = (*stride * *extent as isize).abs();
    }
    let view = View::new(0, axes);
    let view = view.shifted(3 - view.span().start);
    let mut buffer = vec![Scalar::Int(99); view.span().end as usize];
    for (position, element) in positions(&view).into_iter().zip(tensor.iter()) {
        buffer[position] = element;
    }
    (view, Tensor::from_fn(tensor.ty().with_shape([buffer.len()]), |position| buffer[position]))
}

impl Instance {
    fn assert_close(&self, expected: &Tensor, actual: &Tensor, cut: &Cut) {
        assert_eq!(expected.ty(), actual.ty(), "{cut:?} of {}", self.text);
        // Only cutting a sum changes the order of the arithmetic. Its terms are about 1, and may
        // cancel.
        let largest = expected
            .iter()
            .map(|x| x.as_f64().abs())
            .filter(|&x| x > 0.0)
            .reduce(f64::max)
            .unwrap_or(1.0);
        let tolerance = match (cut.along, expected.ty().dtype) {
            (Along::Axis(_), _) => 0.0,
            (Along::Sum, DType::F64) => 1e-12 / largest.min(1.0),
            (Along::Sum, _) => 1e-5 / largest.min(1.0),
        };
        assert_eq!(
            compare(expected, actual, tolerance).first_wrong,
            None,
            "{cut:?} of {}",
            self.text
        );
    }

    /// The result of one cut, from just what it says that it reads.
    fn piece(&self, cut: &Cut, partial: Option<&Tensor>) -> Tensor {
        let oracle = oracle();
        let meaning = &self.meaning;
        let fail = |error| -> ! { panic!("{cut:?} of {}: {error:?}", self.text) };
        let restriction = meaning.restrict(&oracle, cut).unwrap_or_else(|error| fail(error));
        let reads_alone = meaning.reads_of_cut(&oracle, cut, Addends::Last).unwrap();
        assert_eq!(reads_alone, restriction.reads, "{cut:?} of {}", self.text);
        let read = |read: &Read| match read {
            Read::Operand(position, region) => part(&self.operands[*position], region),
            Read::Partial => partial.unwrap().clone(),
        };
        let reads: Vec<_> = restriction.reads.iter().map(read).collect();
        let body = &restriction.body;
        let mut argument =
            |node: &Node| Ok(reads[body.nodes.iter().position(|own| own == node).unwrap()].clone());
        let of_body =
            evaluate(&oracle, body, &mut argument).unwrap_or_else(|error| fail(error)).remove(0);

        let region = meaning.region_of(cut);
        assert_eq!(meaning.cut_of(&region).as_ref(), Some(cut), "{}", self.text);
        let operands = meaning.operands.iter().map(|ty| ("x".into(), ty.clone())).collect();
        let whole = Arc::new(Whole { name: "y".into(), op: meaning.op.clone(), operands });
        let op = OpKind::Piece(Piece { whole, region }).into();
        let of_piece = apply(&oracle, &op, &reads).unwrap_or_else(|error| fail(error));
        // A body evaluated as a graph rounds f16 after every step, which an op doesn't.
        if meaning.operands.iter().chain([&meaning.result]).all(|ty| !ty.dtype.is_half()) {
            self.assert_close(&of_body, &of_piece, cut);
        }
        let types: Vec<_> = reads.iter().map(|read| read.ty().clone()).collect();
        let local = oracle.shape(&op, &types).unwrap();
        assert!(local.inlined().is_none(), "{cut:?} of {} is not one kernel", self.text);
        self.assert_only_right_reads_are_proved(cut, &local, &restriction.reads);
        of_piece
    }

    /// The checker accepts what a piece reads, and refuses any one read that is moved by an index.
    fn assert_only_right_reads_are_proved(&self, cut: &Cut, local: &Meaning, reads: &[Read]) {
        let region = self.meaning.region_of(cut);
        let is_proved = |reads: &[Read]| computes_region(&self.meaning, local, &region, reads);
        assert!(is_proved(reads), "the checker refuses {cut:?} of {}", self.text);
        for (index, read) in reads.iter().enumerate() {
            let Read::Operand(position, right) = read else { continue };
            let Region(ranges) = right;
            let shape = &self.meaning.operands[*position].shape;
            let has_room = |axis: &usize| !right.is_empty() && ranges[*axis].end < shape[*axis];
            let Some(axis) = (0..shape.len()).find(has_room) else { continue };
            let moved = right.clone().with(axis, ranges[axis].start + 1..ranges[axis].end + 1);
            let mut wrong = reads.to_vec();
            wrong[index] = Read::Operand(*position, moved);
            assert!(!is_proved(&wrong), "the checker takes {wrong:?} for {cut:?} of {}", self.text);
        }
    }

    /// Cuts the work at random in each way that it allows, and says in how many.
    fn check_cuts(&mut self) -> usize {
        let ways = (0..self.result.ty().rank()).map(Along::Axis).chain([Along::Sum]);
        let divisible =
            |along| Some((along, self.meaning.index_map.divisible(along, self.result.ty())?));
        let ways: Vec<_> = ways.filter_map(divisible).collect();
        for &(along, (extent, grain)) in &ways {
            let mut start = 0;
            let mut partial = None;
            while start < extent {
                let most = if start == 0 { extent - grain } else { extent - start };
                let length = grain * self.rng.usize(1..=most / grain);
                let cut = Cut { along, range: start..start + length };
                let piece = self.piece(&cut, partial.as_ref());
                start = cut.range.end;
                match along {
                    Along::Axis(_) => self.assert_close(
                        &part(&self.result, &self.meaning.region_of(&cut)),
                        &piece,
                        &cut,
                    ),
                    Along::Sum if start == extent => self.assert_close(&self.result, &piece, &cut),
                    Along::Sum => partial = Some(piece),
                }
            }
        }
        ways.len()
    }
}

#[test]
fn pieces_reproduce_the_whole() {
    for (index, family) in COMPUTATIONS.into_iter().chain(VIEWS).chain([ASSEMBLY]).enumerate() {
        let cuts: usize = instances(family).map(|mut instance| instance.check_cuts()).sum();
        assert!(cuts as u64 > SEEDS / 2, "family {index} was cut only {cuts} times");
    }
}

impl Instance {
    /// Some rows of an axis of the work, but not all, if the map allows that.
    fn random_cut(&mut self, meaning: &Meaning, along: Along) -> Option<Cut> {
        let (extent, grain) = meaning.index_map.divisible(along, &meaning.result)?;
        let length = self.rng.usize(1..extent / grain);
        let start = self.rng.usize(..=extent / grain - length);
        Some(Cut { along, range: start * grain..(start + length) * grain })
    }

    /// Cuts a piece again along each other axis that it allows, and says along how many.
    fn check_second_cuts(&mut self, along: Along) -> usize {
        let oracle = oracle();
        let meaning = self.meaning.clone();
        let Some(cut) = self.random_cut(&meaning, along) else { return 0 };
        let operands = meaning.operands.iter().map(|ty| ("x".into(), ty.clone())).collect();
        let whole = Arc::new(Whole { name: "y".into(), op: meaning.op.clone(), operands });
        let piece = Piece { whole, region: meaning.region_of(&cut) };

        let regions_of = |op: &Meaning, cut: &Cut, operands: &[Tensor]| -> Vec<Tensor> {
            let reads = op.restrict(&oracle, cut).unwrap().reads;
            let region = |read: Read| match read {
                Read::Operand(position, region) => part(&operands[position], &region),
                Read::Partial => unreachable!("no sum is cut"),
            };
            reads.into_iter().map(region).collect()
        };
        let reads = regions_of(&meaning, &cut, &self.operands);
        let types: Vec<_> = reads.iter().map(|read| read.ty().clone()).collect();
        let op = OpKind::Piece(piece.clone()).into();
        let mut local = Meaning::clone(&oracle.shape(&op, &types).unwrap());
        local.index_map = local.second_index_map(&oracle).unwrap();

        let mut count = 0;
        for axis in 0..meaning.result.rank() {
            let Some(second) = self.random_cut(&local, Along::Axis(axis)) else { continue };
            let actual =
                apply(&oracle, &cut_again(&piece, &second), &regions_of(&local, &second, &reads))
                    .unwrap_or_else(|error| {
                        panic!("{cut:?}, {second:?} of {}: {error}", self.text)
                    });
            let region = piece.region.clone().with(axis, second.range.clone());
            self.assert_close(&part(&self.result, &region), &actual, &second);
            count += 1;
        }
        count
    }
}

#[test]
fn pieces_of_pieces_reproduce_the_whole() {
    let mut count = 0;
    for mut instance in COMPUTATIONS.into_iter().chain(VIEWS).chain([ASSEMBLY]).flat_map(instances)
    {
        for axis in 0..instance.result.ty().rank() {
            count += instance.check_second_cuts(Along::Axis(axis));
        }
    }
    assert!(count as u64 > 5 * SEEDS, "only {count} pieces were cut again");
}

#[test]
fn only_an_epilogue_that_adds_can_start_a_sum() {
    let parameters = "a: f32[3, 4], b: f32[4, 5], c: f32[3, 5], d: f32[5]";
    for (body, has_addends) in [
        ("add(c, add(matmul(a, b), d))", true),
        ("add(matmul(a, b), mul(c, d))", true),
        ("add(matmul(a, b), 1)", false),
        ("add(mul(matmul(a, b), d), c)", false),
        ("relu(add(matmul(a, b), c))", false),
        ("t = matmul(a, b); add(add(t, c), t)", false),
    ] {
        let graph = try_graph(parameters, &format!("y = fused {{ {body} }}")).unwrap();
        let meaning = oracle().meaning(&graph, graph.outputs[0].value).unwrap();
        assert_eq!(meaning.has_addends(), has_addends, "{body}");
        if has_addends {
            let operand_count = |range| {
                let cut = Cut { along: Along::Sum, range };
                meaning.restrict_with(&oracle(), &cut, Addends::First).unwrap().reads.len()
            };
            assert_eq!([0..2, 2..4].map(operand_count), [4, 3], "{body}");
        }
    }
}

#[test]
fn a_view_of_the_operand_is_the_result() {
    let mut checked = 0;
    for Instance { text, meaning, operands, result, mut rng } in
        VIEWS.into_iter().flat_map(instances)
    {
        assert!(meaning.view(&View::dense(&operands[0].ty().shape)).is_some(), "{text}");
        let (view, buffer) = laid_out(&operands[0], &mut rng);
        if let Some(derived) = meaning.view(&view) {
            assert_eq!(seen_through(&derived, &buffer), result, "{text} under {view:?}");
            checked += 1;
        }
    }
    assert!(checked > SEEDS);
}

#[test]
fn a_view_of_the_result_is_the_operand() {
    let mut checked = 0;
    for Instance { text, meaning, operands, result, mut rng } in
        VIEWS.into_iter().flat_map(instances)
    {
        let (view, buffer) = laid_out(&result, &mut rng);
        if let Some(derived) = meaning.operand_view(&view) {
            assert_eq!(seen_through(&derived, &buffer), operands[0], "{text} under {view:?}");
            checked += 1;
        }
    }
    assert!(checked > SEEDS / 2);
}

#[test]
fn a_held_region_is_the_operand() {
    for Instance { text, meaning, operands, result, .. } in instances(ASSEMBLY) {
        for (position, operand) in operands.iter().enumerate() {
            assert_eq!(part(&result, &meaning.held(position).unwrap()), *operand, "{text}");
        }
    }
}
