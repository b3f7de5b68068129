//! Copying the k-th output of a type to the k-th input of that type, as a streaming model needs.

use std::ops::Range;

use tuck_driver::Request;
use tuck_ir::Value;
use tuck_program::{Program, check_feedback};

use crate::database;
use crate::support::{value, with_program};

const PASSES: &str = "inplace, lower, pack";

/// Each output could be written over the other's input.
const CROSSED: &str = "graph main(h: f32[16], c: f32[16]) {
  next_h = neg(c)
  next_c = abs(h)
  return next_h, next_c
}";

/// How many inputs of a program for one tile have their successor's bytes, and how many don't.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Successors {
    pub(crate) same: usize,
    pub(crate) apart: usize,
}

/// Asserts that no input which has a successor shares a byte with another output, or only some of
/// its bytes with that one.
pub(crate) fn assert_feeds_back(program: &Program) -> Successors {
    let graph = &program.plan.graph;
    let bytes = |value: Value| -> Range<usize> {
        // The memories are taken to lie far apart.
        let start = (program.arena_of(value).unwrap() << 40) + program.address(value).unwrap();
        start..start + graph[value].ty.bytes()
    };
    let mut found = Successors::default();
    for (input, node) in graph.arguments().filter(|(_, node)| node.ty.elements() > 0) {
        let earlier = graph.arguments().filter(|(other, its)| *other < input && its.ty == node.ty);
        let mut alike = graph.results().filter(|output| graph[output.value].ty == node.ty);
        let Some(successor) = alike.nth(earlier.count()) else { continue };
        let target = bytes(input);
        let is_same = bytes(successor.value) == target;
        for output in graph.results().filter(|output| !is_same || output.name != successor.name) {
            let own = bytes(output.value);
            assert!(
                own.is_empty() || own.end <= target.start || target.end <= own.start,
                "copying `{}` to `{}` spoils `{}` in\n{program}",
                successor.name,
                node.name,
                output.name
            );
        }
        found.same += usize::from(is_same);
        found.apart += usize::from(!is_same);
    }
    found
}

#[test]
fn state_that_is_updated_in_place_costs_nothing() {
    let text = CROSSED.replace("neg(c)", "neg(h)").replace("abs(h)", "abs(c)");
    with_program(&text, PASSES, |_, program| {
        assert_eq!(assert_feeds_back(&program), Successors { same: 2, apart: 0 });
        assert_eq!(program.arena_bytes(), 128);
        assert_eq!(program.steps().count(), 2);
    });
}

#[test]
fn a_successor_takes_the_bytes_of_an_input_that_is_finished_with() {
    let text = "graph main(x: f32[16, 16], down: weight f32[16, 1], up: weight f32[1, 16]) {
      y = matmul(matmul(x, down), up)
      return y
    }";
    with_program(text, PASSES, |_, program| {
        assert_eq!(assert_feeds_back(&program), Successors { same: 1, apart: 0 });
        assert_eq!(program.arena_bytes(), 4 * (16 * 16 + 16));
    });
}

#[test]
fn pieces_read_an_input_that_is_copied_out_of_the_way() {
    // `x` is returned as it is, so `y` can be fed back only to a copy of it.
    let text = "graph main(x: f32[4, 4], w: weight f32[4, 4]) {
      whole h(x: f32[4, 4], w: f32[4, 4]) = matmul(x, w)
      upper = piece h[0:2, 0:4](cut(x, axis=0, start=0, end=2), w)
      lower = piece h[2:4, 0:4](cut(x, axis=0, start=2, end=4), w)
      y = join(upper, lower, axis=0)
      return y, x as old
    }";
    with_program(text, PASSES, |_, program| {
        assert!(program.to_string().contains("cut(x.copy"), "{program}");
        assert_feeds_back(&program);
    });
}

#[test]
fn outputs_in_the_way_of_an_input_are_kept_from_it() {
    let delay_line = "graph main(new: f32[16], old: f32[16]) {
      y = add(new, old)
      return y, new as next
    }";
    let sliding_window = "graph main(window: f32[16], frame: f32[4]) {
      next = slice(concat(window, frame, axis=0), starts=[4], ends=[20])
      return next
    }";
    for text in [CROSSED, delay_line, sliding_window] {
        with_program(text, PASSES, |_, program| {
            assert_ne!(assert_feeds_back(&program), Successors::default());
        });
    }
}

#[test]
fn a_result_may_trail_its_input_only_without_feedback() {
    let text = "graph main(x: f32[4, 16], w: weight f32[16, 16]) {
      whole h(x: f32[4, 16], w: f32[16, 16]) = matmul(x, w)
      top = cut(x, axis=0, start=0, end=2)
      upper = piece h[0:2, 0:16](top, w)
      bottom = cut(x, axis=0, start=2, end=4)
      lower = piece h[2:4, 0:16](bottom, w)
      y = join(upper, lower, axis=0)
      return y
    }";
    let arena = |passes: &str| with_program(text, passes, |_, program| program.arena_bytes());
    assert_eq!(arena(PASSES), 512);
    assert_eq!(arena("inplace, lower, { pack: { feedback: false } }"), 384);
}

#[test]
fn the_checker_refuses_an_input_under_another_output_or_a_part_of_its_own() {
    with_program(CROSSED, "lower", |_, program| {
        let fault = |output: &str, offset: usize| {
            let mut moved = program.clone();
            let owner = value(&program, output);
            let buffer = moved.buffers.iter_mut().find(|buffer| buffer.owner == owner).unwrap();
            buffer.blocks[0].offset = offset;
            check_feedback(&moved).err().map(|error| error.message.to_string())
        };
        let spoils = |output: &str| {
            let cause = format!("`h` shares bytes with the output `{output}`");
            format!("{cause}, so `next_h` can't be copied back to it")
        };
        assert_eq!(program.address(value(&program, "h")), Some(0));
        assert_eq!(fault("next_h", 0), None);
        assert_eq!(fault("next_h", 4), Some(spoils("next_h")));
        assert_eq!(fault("next_c", 0), Some(spoils("next_c")));
    });
}

#[test]
fn a_written_program_keeps_its_steps_and_says_that_it_cannot_be_fed_back() {
    let text = "program main(h: f32[16], c: f32[16]) {
      buffer h at 0 { 0:64 live start to end }
      buffer c at 64 { 0:64 live start to end }

      next_h = neg(c) over c @ c
      next_c = abs(h) over h @ h
      return next_h, next_c
    }";
    let mut db = database();
    db.set_file("stored.tuck", text.to_string());
    let compilation = db.compile(&Request::new("stored.tuck", "default")).unwrap();
    assert_eq!(compilation.program().unwrap().steps().count(), 2);
    let mut notes = compilation.notes(compilation.pipeline().passes.len());
    assert!(notes.any(|note| note.code == "feedback"));
}
