//! Programs on several tiles: their text, the checker, the simulator and the bytes that cross.

use std::collections::BTreeSet;

use fastrand::Rng;

use tuck_ir::{Layout, Node, Region, Scalar, Share, Storage, Tensor, Value, View};
use tuck_ops::{Along, Cut, Meaning, Oracle};
use tuck_program::{Block, Member, Program, check};
use tuck_run::{Executor, Options, Weight};

use crate::support::{with_compilation, with_program};

/// `x` lies by rows, and `w` and `h` by columns.
const TWO_TILES: &str = "program main(x: f32[2, 4], w: weight f32[4, 4]) {
  tiles 2
  layout x { 0:4 on 0:2 by 4 }
  layout w { 0 + [4, 2] strides [4, 1] on 0:2 by 2 }
  layout h { 0 + [2, 2] strides [4, 1] on 0:2 by 2 }
  buffer x on 0:2 at 0 { 0:16 live start to h }
  buffer h on 0:2 at [16, 32] { 0:16 live h to end }

  h: f32[2, 4] = matmul(x, w)
  y: f32[2, 4] = neg(h) over h
  return y
}
";

/// It has views, broadcasts, a window, a reduction, a concat and writes in place.
const MIXED: &str = "graph main(x: f32[1, 2, 4, 6], k: weight f32[3, 2, 3, 3], \
                     w: weight f32[6, 4], b: weight f32[4]) {
  c = reshape(conv(x, k, pads=[1, 1, 1, 1]), shape=[12, 6])
  h = add(matmul(c, w), b)
  t = transpose(slice(h, starts=[2], ends=[6]))
  s = softmax(t, axis=1)
  y = concat(mul(s, s), neg(h), axis=0)
  return y
}";

/// What is said of the two-tile program once some of its text is replaced.
fn refusal(old: &str, new: &str) -> String {
    assert!(TWO_TILES.contains(old));
    with_compilation(&TWO_TILES.replace(old, new), "passes: [pack]", |compilation| {
        compilation.program().unwrap_err()[0].message.to_string()
    })
}

/// The output `y`, where every parameter counts up from 0 in steps of 1/16.
fn run(oracle: &dyn Oracle, program: &Program) -> Vec<f32> {
    let counting =
        |node: &Node| Tensor::from_fn(node.ty.clone(), |at| Scalar::Float(at as f64 / 16.0));
    let options = Options { poison: true, ..Options::default() };
    let mut executor =
        Executor::new(oracle, program, &mut |node| Ok(Weight::Tensor(counting(node))), options)
            .unwrap();
    for (_, input) in program.plan.graph.inputs() {
        executor.input_mut(&input.name).unwrap().copy_from_slice(counting(input).bytes());
    }
    executor.run().unwrap();
    let bytes = executor.output("y").unwrap();
    let (floats, _) = bytes.as_chunks();
    floats.iter().copied().map(f32::from_le_bytes).collect()
}

/// The position in its buffer of each element of a view, in row-major order.
fn positions(view: &View) -> Vec<isize> {
    let mut positions = vec![view.offset()];
    for &(extent, stride) in view.axes() {
        let along_axis =
            |start: isize| (0..extent as isize).map(move |index| start + index * stride);
        positions = positions.into_iter().flat_map(along_axis).collect();
    }
    positions
}

/// Boxes of a matrix, some transposed, reversed or padded, on any tiles.
fn any_layout(rng: &mut Rng, length: usize, tiles: usize) -> Layout {
    let divisors: Vec<_> = (1..=length).filter(|&it| length.is_multiple_of(it)).collect();
    let columns = rng.choice(divisors).unwrap();
    let rows = length / columns;
    // One cut along each axis makes up to four boxes.
    let row_cut = rng.usize(..=rows);
    let column_cut = rng.usize(..=columns);
    let mut shares = Vec::new();
    for own_rows in [0..row_cut, row_cut..rows] {
        for own_columns in [0..column_cut, column_cut..columns] {
            let region = Region(vec![own_rows.clone(), own_columns]);
            if region.is_empty() {
                continue;
            }
            let upright = View::dense(&[rows, columns]).region(&region);
            let transposed = upright.permuted(&[1, 0]);
            let reversed = upright.stepped(0, own_rows.len() - 1, own_rows.len(), -1);
            let tile = rng.usize(..tiles);
            let elements = rng.choice([transposed, reversed, upright]).unwrap();
            shares.push(Share { tile, elements, padding: rng.usize(..2) });
        }
    }
    Layout::new(shares)
}

/// The same plan with any layouts, and with bytes of its own for every block.
fn scattered(rng: &mut Rng, program: &Program) -> Program {
    let mut program = Program { tiles: 3, ..program.clone() };
    // How many bytes of each tile are taken so far.
    let mut ends = [0; 3];
    let lengths = program.plan.buffer_lengths();
    for buffer in &mut program.buffers {
        buffer.layout = any_layout(rng, lengths[buffer.owner], 3);
        buffer.blocks.clear();
        for stored in buffer.layout.stored().chunk_by(|(a, _), (b, _)| a.tile == b.tile) {
            let (first, _) = stored[0];
            let tile = first.tile;
            let bytes = 4 * stored.iter().map(|(share, _)| share.slots()).sum::<usize>();
            let members = vec![Member { bytes: 0..bytes, first: None, last: None }];
            buffer.blocks.push(Block { tile, offset: ends[tile], members });
            ends[tile] += bytes;
        }
    }
    for (value, node) in program.plan.graph.iter().filter(|(_, node)| node.op.is_static_source()) {
        program.weights.insert(value, any_layout(rng, node.ty.elements(), 3));
    }
    program.weights.retain(|owner, layout| *layout != Layout::whole(0, lengths[*owner]));
    program
}

/// The tile that holds the element at a position of a value's buffer.
fn tile_of(program: &Program, value: Value, element: isize) -> usize {
    let layout = program.layout_of(value);
    let holds = |share: &&Share| positions(&share.elements).contains(&element);
    layout.shares().iter().find(holds).unwrap().tile
}

/// The region of the operand at `position` that a step reads for one element of its result, which
/// `index` gives in row-major order.
fn read_for_element(meaning: &Meaning, position: usize, index: isize) -> Region {
    let shape = &meaning.operands[position].shape;
    let indices = View::dense(&meaning.result.shape);
    let Region(mut ranges) = Region::whole(shape);
    // Each axis along which the op can be cut narrows what it reads.
    for (axis, &(extent, stride)) in indices.axes().iter().enumerate() {
        let Some(grain) = meaning.index_map.grains[axis] else { continue };
        let coordinate = (index / stride.max(1)) as usize % extent;
        let start = coordinate / grain * grain;
        let cut = Cut { along: Along::Axis(axis), range: start..start + grain };
        let Region(narrowed) = meaning.index_map.read(&cut, position, shape);
        for (range, own) in ranges.iter_mut().zip(narrowed) {
            *range = range.start.max(own.start)..range.end.min(own.end);
        }
    }
    Region(ranges)
}

/// The bytes that cross tiles, found one element of each result at a time.
fn counted_singly(oracle: &dyn Oracle, program: &Program) -> usize {
    let plan = &program.plan;
    // In one step, a tile fetches an element once for each distinct view that reads it.
    let mut fetched = BTreeSet::new();
    for step in program.steps().map(|step| step.value) {
        let meaning = oracle.meaning(&plan.graph, step).unwrap();
        let variant = &plan[step].variant;
        let indices = View::dense(&meaning.result.shape);
        let elements = positions(&plan[step].view);
        let written = meaning.written(variant);
        for index in written.iter().flat_map(|region| positions(&indices.region(region))) {
            let tile = tile_of(program, step, elements[index as usize]);
            for (position, &operand) in plan.graph[step].operands.iter().enumerate() {
                if variant.holds(position) {
                    continue;
                }
                let Storage { buffer, view, .. } = &plan[operand];
                let read = view.region(&read_for_element(&meaning, position, index));
                for element in positions(&read) {
                    if tile_of(program, operand, element) != tile {
                        fetched.insert((step, tile, *buffer, view.axes(), view.offset(), element));
                    }
                }
            }
        }
    }
    4 * fetched.len()
}

#[test]
fn a_program_on_two_tiles_prints_as_it_was_written_and_runs() {
    with_compilation(TWO_TILES, "passes: [pack]", |compilation| {
        assert_eq!(compilation.after(0).unwrap().to_string(), TWO_TILES);
        let program = compilation.program().unwrap();
        let expected =
            [56.0, 62.0, 68.0, 74.0, 152.0, 174.0, 196.0, 218.0].map(|sum: f32| -sum / 256.0);
        assert_eq!(run(compilation.oracle(), &program), expected);
        // Each tile fetches the row of `x` that it lacks.
        assert_eq!(program.exchanged_bytes(compilation.oracle()).unwrap(), 2 * 16);
        assert_eq!(program.tile_bytes().iter().sum::<usize>(), program.arena_bytes());
    });
}

#[test]
fn the_checker_catches_a_moved_offset() {
    assert_eq!(
        refusal("[16, 32]", "[16, 12]"),
        "`h` overlaps, in a way that its op doesn't allow, `x`"
    );
    let late_read = TWO_TILES.replace("neg(h) over h", "neg(x)").replace(
        "\n\n  h:",
        "\n  layout y { 0:8 on 1 }\n  buffer y on 1 at 44 { 0:32 live y to end }\n\n  h:",
    );
    let said = with_compilation(
        &late_read.replace("return y", "return y, h"),
        "passes: [pack]",
        |compilation| compilation.program().unwrap_err(),
    );
    assert_eq!(&*said[0].message, "`y` overwrites `h` on tile 1 before the run ends");
}

#[test]
fn the_checker_catches_a_wrong_layout() {
    let rows = "0:4 on 0:2 by 4";
    assert_eq!(refusal(rows, "0:4 on 0, 5:8 on 1"), "`x` has only 7 of its 8 elements on any tile");
    assert_eq!(refusal(rows, "0:4 on 0:2 by 3"), "`x` has some element twice, on tiles 0 and 1");
    assert_eq!(
        refusal(rows, "0:4 on 0:2 by 5"),
        "`x` has a share on tile 1 that reaches outside its 8 elements"
    );
    assert_eq!(refusal(rows, "0:4 on 1:3 by 4"), "`x` lies on tile 2, but the program has 2 tiles");
    assert_eq!(
        refusal(rows, "0:3 on 0, 3:8 on 1"),
        "`x` lies outside its buffer, or is not aligned"
    );
    assert_eq!(
        refusal("[4, 2] strides [4, 1]", "[4, 2] strides [1, 1]"),
        "`w` has a share on tile 0 that may hold some element twice"
    );
}

#[test]
fn a_layout_that_is_ill_written_is_refused() {
    assert_eq!(refusal("tiles 2", "tiles 0"), "these are no tiles");
    assert_eq!(refusal("[16, 32]", "[16]"), "the offsets don't match the tiles");
    assert_eq!(
        refusal("[2, 2] strides", "[99999999999, 99999999999] strides"),
        "this share is too large"
    );
    assert_eq!(refusal("layout w", "layout w, x"), "`x` has two layouts");
}

#[test]
fn any_layouts_give_the_same_answer_and_an_exact_count() {
    with_program(MIXED, "inline, fuse, inplace, lower", |oracle, whole| {
        let mut rng = Rng::with_seed(1);
        let expected = run(oracle, &whole);
        for _ in 0..12 {
            let program = scattered(&mut rng, &whole);
            check(oracle, &program, &[]).unwrap();
            assert_eq!(run(oracle, &program), expected, "{program}");
            assert_eq!(
                program.exchanged_bytes(oracle).unwrap(),
                counted_singly(oracle, &program),
                "{program}"
            );
            let text = program.to_string();
            assert_eq!(
                with_compilation(&text, "passes: [pack]", |compilation| compilation
                    .after(0)
                    .unwrap()
                    .to_string()),
                text
            );
        }
    });
}

#[test]
fn a_tile_that_overflows_is_refused_with_its_largest_buffers() {
    let said = with_compilation(
        TWO_TILES,
        "target: { tiles: 2, alignment: 16, tile_memory: 60 }\npasses: [pack]",
        |compilation| compilation.program().unwrap_err(),
    );
    assert_eq!(
        &*said[0].message,
        "tile 0 needs 64 B and has 60 B: 32 B of arena, fullest at `h`, and 32 B of weights; \
         its largest buffers are `w` (32 B), `x` (16 B), `h` (16 B)"
    );
}

#[test]
fn a_share_keeps_the_lifetimes_of_its_parts() {
    let text = "graph main(x: f32[64]) {
      a = neg(slice(x, starts=[0], ends=[16]))
      y = mul(reduce_sum(a), slice(x, starts=[16], ends=[64]))
      return y
    }";
    with_compilation(text, "target: { tiles: 2 }\npasses: [inplace, lower, pack]", |compilation| {
        let program = compilation.program().unwrap();
        let members = |block: &Block| {
            block.members.iter().map(|member| (member.bytes.start, member.bytes.end)).collect()
        };
        let blocks: Vec<Vec<_>> = program.buffers[0].blocks.iter().map(members).collect();
        assert_eq!(blocks, [vec![(0, 64), (64, 128)], vec![(0, 128)]], "{program}");
    });
}

#[test]
fn fit_goes_past_its_budget_until_no_tile_overflows() {
    let text = "graph main(x: f32[64, 64]) {
      b = expand(reshape(exp(x), shape=[1, 64, 64]), shape=[8, 64, 64])
      y = reduce_sum(matmul(b, x), axes=[0, 1])
      return y
    }";
    let pipeline = "extends: smallest\ntarget: { tiles: 4, tile_memory: 24KiB, memory: 1MiB }";
    let tiles =
        with_compilation(text, pipeline, |compilation| compilation.program().unwrap().tile_bytes());
    assert!(tiles.iter().all(|&bytes| bytes <= 24 << 10), "{tiles:?}");
}
