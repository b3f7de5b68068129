//! Bugs that a planner might have, each put into a sound program, and each caught by the checker.

use std::sync::Arc;

use tuck_ir::{Variant, View};

use tuck_program::{Program, check};

use crate::support::{value, with_compilation, with_program};

/// `a` is read after `b` is made, through the view `t`.
const SHARED: &str = "graph main(x: f32[4, 4], w: weight f32[4, 4]) {
  a = matmul(x, w)
  b = relu(a)
  t = transpose(a)
  c = matmul(b, t)
  d = transpose(c)
  y = add(c, d)
  return y
}";

const SPLIT: &str = "graph main(x: f32[4, 6], w: weight f32[6, 3]) {
  whole h(x: f32[4, 6], w: f32[6, 3]) = matmul(x, w)
  top = cut(x, axis=0, start=0, end=2)
  upper = piece h[0:2, 0:3](top, w)
  bottom = cut(x, axis=0, start=2, end=4)
  lower = piece h[2:4, 0:3](bottom, w)
  y = join(upper, lower, axis=0)
  return y
}";

/// What the checker says of a program that it accepted until `spoil` changed it.
fn fault(text: &str, passes: &str, spoil: impl FnOnce(&mut Program)) -> String {
    with_program(text, passes, |oracle, mut program| {
        spoil(&mut program);
        check(oracle, &program, &[]).expect_err("the checker misses the bug").message.to_string()
    })
}

fn buffer(program: &Program, name: &str) -> usize {
    program.buffers.iter().position(|buffer| buffer.owner == value(program, name)).unwrap()
}

/// Has a step write over its first operand.
fn write_in_place(program: &mut Program, name: &str) {
    let writer = value(program, name);
    let target = program.plan[program.plan.graph[writer].operands[0]].clone();
    Arc::make_mut(&mut program.plan).storage[writer] =
        tuck_ir::Storage { variant: Variant::Over(0), ..target };
    program.buffers.retain(|buffer| buffer.owner != writer);
}

#[test]
fn a_write_over_a_value_that_a_view_still_shows() {
    let fault =
        fault(SHARED, "inplace: { chains: false }, lower", |program| write_in_place(program, "b"));
    assert_eq!(fault, "`b` overwrites `t` before `c` reads it");
}

#[test]
fn a_write_over_an_operand_that_is_also_read_transposed() {
    let fault = fault(SHARED, "inplace, lower", |program| write_in_place(program, "y"));
    assert_eq!(fault, "`y` overlaps, in a way that its op doesn't allow, `d`");
}

#[test]
fn a_write_in_place_by_an_op_that_has_no_such_variant() {
    let fault = fault(SHARED, "lower", |program| write_in_place(program, "c"));
    assert_eq!(fault, "`c` can't be written over `b`");
}

#[test]
fn an_early_free_that_the_packer_exploits() {
    let text = "graph main(x: f32[64]) {\n a = neg(x)\n b = abs(a)\n y = add(b, x)\n return y\n}";
    let fault = fault(text, "lower, pack", |program| {
        let freed = buffer(program, "x");
        let first_reader = value(program, "a");
        program.buffers[freed].blocks[0].members[0].last = Some(first_reader);
        let (packed, _) = tuck_lower::pack(program, 64, &Default::default(), &|| ());
        assert!(packed.arena_bytes() < program.arena_bytes());
        *program = packed;
    });
    assert_eq!(fault, "`b` overwrites `x` before `y` reads it");
}

#[test]
fn offsets_that_overlap_by_one_element() {
    let fault = fault(SHARED, "lower", |program| {
        let before = buffer(program, "b");
        let moved = buffer(program, "t");
        let end = program.buffers[before].blocks[0].offset + program.buffers[before].bytes();
        program.buffers[moved].blocks[0].offset = end - 4;
    });
    assert_eq!(fault, "`t` overwrites `b` before `c` reads it");
}

#[test]
fn a_view_with_the_wrong_strides() {
    let fault = fault(SHARED, "inplace, lower", |program| {
        let transposed = value(program, "t");
        Arc::make_mut(&mut program.plan).storage[transposed].view = View::dense(&[4, 4]);
    });
    assert_eq!(fault, "`t` is not the view of its operand that its op gives");
}

#[test]
fn a_weight_that_is_marked_as_spilled() {
    let fault = fault(SHARED, "lower", |program| {
        let weight = value(program, "w");
        Arc::make_mut(&mut program.plan).storage[weight].is_remote = true;
    });
    assert_eq!(fault, "`w` lies in remote memory, but is not spilled there");
}

#[test]
fn a_lazy_value_that_is_marked_as_spilled() {
    let text =
        "graph main(x: f32[4], w: weight f32[4]) {\n v = neg(w)\n y = add(x, v)\n return y\n}";
    let fault = fault(text, "lower", |program| {
        let derived = value(program, "v");
        Arc::make_mut(&mut program.plan).storage[derived].variant = Variant::Lazy;
        Arc::make_mut(&mut program.plan).storage[derived].is_remote = true;
    });
    assert_eq!(fault, "`v` lies in remote memory, but is not spilled there");
}

#[test]
fn a_piece_that_reads_the_wrong_rows() {
    let fault = fault(SPLIT, "lower", |program| {
        let piece = value(program, "lower");
        let rows = value(program, "top");
        Arc::make_mut(&mut program.plan).graph.nodes[piece].operands[0] = rows;
    });
    assert!(fault.starts_with("`lower` reads `top`, which is not the region"), "{fault}");
}

#[test]
fn a_piece_that_reads_a_copy_of_the_wrong_rows() {
    let text = SPLIT
        .replace("  upper =", "  copy = identity(top)\n  upper =")
        .replace("(top, w)", "(copy, w)");
    let fault = fault(&text, "lower", |program| {
        let (piece, rows) = (value(program, "lower"), value(program, "copy"));
        Arc::make_mut(&mut program.plan).graph.nodes[piece].operands[0] = rows;
    });
    assert!(fault.starts_with("`lower` reads `copy`, which is not the region"), "{fault}");
}

#[test]
fn a_piece_that_reads_past_the_cut_that_its_whole_reads() {
    let text = SPLIT.replace(
        "(x: f32[4, 6], w: weight f32[6, 3]) {",
        "(all: f32[8, 6], w: weight f32[6, 3]) {
          first = cut(all, axis=0, start=0, end=2)
          x = identity(cut(all, axis=0, start=4, end=8))",
    );
    let text = text.replace("return y", "z = neg(first)\n return y, z");
    let fault = fault(&text, "lower", |program| {
        let (piece, rows) = (value(program, "upper"), value(program, "first"));
        Arc::make_mut(&mut program.plan).graph.nodes[piece].operands[0] = rows;
    });
    assert!(fault.starts_with("`upper` reads `first`, which is not the region"), "{fault}");
}

#[test]
fn pieces_that_are_joined_out_of_order() {
    let fault = fault(SPLIT, "lower", |program| {
        let join = value(program, "y");
        Arc::make_mut(&mut program.plan).graph.nodes[join].operands.reverse();
    });
    assert_eq!(fault, "`y` reads a value of which some piece is missing or out of place");
}

/// The lower piece of [`SPLIT`] is cut again, by columns.
fn split_twice() -> String {
    let lower = "narrow = cut(w, axis=1, start=0, end=1)
      left = piece h[2:4, 0:1](bottom, narrow)
      middle = cut(w, axis=1, start=1, end=2)
      centre = piece h[2:4, 1:2](bottom, middle)
      right = piece h[2:4, 2:3](bottom, cut(w, axis=1, start=2, end=3))
      lower = join(left, centre, right, axis=1)";
    SPLIT.replace("lower = piece h[2:4, 0:3](bottom, w)", lower)
}

#[test]
fn a_piece_of_a_piece_that_is_wrong_along_either_axis() {
    for (position, wrong) in [(0, "top"), (1, "narrow")] {
        let fault = fault(&split_twice(), "lower", |program| {
            let piece = value(program, "centre");
            let read = value(program, wrong);
            Arc::make_mut(&mut program.plan).graph.nodes[piece].operands[position] = read;
        });
        let expected = format!("`centre` reads `{wrong}`, which is not the region");
        assert!(fault.starts_with(&expected), "{fault}");
    }
}

#[test]
fn a_sum_that_adds_its_residual_twice_or_never() {
    let outcome = |first_reads: &str, last_reads: &str| {
        let text = format!(
            "graph main(x: f32[4, 6], w: weight f32[6, 3], r: f32[4, 3]) {{
              whole h(x: f32[4, 6], w: f32[6, 3], r: f32[4, 3]) = fused {{ add(matmul(x, w), r) }}
              a = piece h[0:4, 0:3, 0:2](cut(x, axis=1, start=0, end=2), cut(w, axis=0, start=0, end=2){first_reads})
              y = piece h[0:4, 0:3, 2:6](cut(x, axis=1, start=2, end=6), cut(w, axis=0, start=2, end=6){last_reads}, a)
              return y
            }}"
        );
        with_compilation(&text, "passes: [lower]", |compilation| {
            compilation.program().map(|_| ()).map_err(|errors| errors[0].message.to_string())
        })
    };
    assert_eq!(outcome(", r", ""), Ok(()));
    assert_eq!(outcome("", ", r"), Ok(()));
    for wrong in [outcome(", r", ", r"), outcome("", "")] {
        assert!(wrong.unwrap_err().contains("whose epilogue doesn't run just once"));
    }
}

#[test]
fn a_write_over_an_input_that_is_kept() {
    let text = "graph main(x: f32[8]) {\n y = neg(x)\n return y\n}";
    with_program(text, "inplace, lower", |oracle, program| {
        let fault = check(oracle, &program, &[value(&program, "x")]).unwrap_err();
        assert_eq!(&*fault.message, "`y` overwrites `x` before the run ends");
    });
}

#[test]
fn a_slice_or_a_reshape_that_shows_other_elements() {
    let text = "graph main(x: f32[4, 6]) {
      s = slice(x, starts=[5], ends=[0], axes=[1], steps=[-2])
      r = reshape(s, shape=[2, 2, 3])
      y = reduce_sum(r)
      return y
    }";
    let wrong = [
        ("s", View::new(4, [(4, 6), (3, -2)])),
        ("s", View::new(5, [(4, 6), (3, -1)])),
        ("r", View::new(5, [(2, 6), (2, 12), (3, -2)])),
    ];
    for (name, view) in wrong {
        let fault = fault(text, "inplace, lower", |program| {
            let viewed = value(program, name);
            Arc::make_mut(&mut program.plan).storage[viewed].view = view;
        });
        assert_eq!(fault, format!("`{name}` is not the view of its operand that its op gives"));
    }
}

#[test]
fn a_part_that_is_held_in_the_place_of_another() {
    let text = "graph main(a: f32[4], b: f32[4]) {\n y = concat(a, b, axis=0)\n return y\n}";
    let fault = fault(text, "inplace, lower", |program| {
        let concat = value(program, "y");
        Arc::make_mut(&mut program.plan).graph.nodes[concat].operands.reverse();
    });
    assert_eq!(fault, "`y` doesn't hold, in its place, `b`");
}

const COUNTER: &str = "graph main(x: f32[16], h: state f32[16]) {
  next = add(h, x)
  y = matmul(next, next)
  return y, next into h
}";

#[test]
fn a_next_value_that_is_left_beside_its_state() {
    let fault = fault(COUNTER, "lower", |program| {
        let input = value(program, "x");
        let next = value(program, "next");
        let storage = &mut Arc::make_mut(&mut program.plan).storage[next];
        storage.buffer = input;
        storage.variant = Variant::Over(1);
    });
    assert_eq!(fault, "`next` is the next value of `h`, but lies elsewhere");
}

#[test]
fn a_later_step_that_writes_over_state() {
    let text = COUNTER.replace("matmul(next, next)", "neg(next)");
    let fault = fault(&text, "lower", |program| write_in_place(program, "y"));
    assert_eq!(fault, "`y` overwrites `next` before the run ends");
}

#[test]
fn a_result_that_is_the_state_itself() {
    let fault = fault(COUNTER, "lower", |program| {
        let next = value(program, "next");
        Arc::make_mut(&mut program.plan).graph.outputs[0].value = next;
    });
    assert_eq!(fault, "`next` shares bytes with the state `h` between runs");
}
