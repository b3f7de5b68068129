//! What the checker makes of programs that break a kernel's declaration.

use std::sync::Arc;

use tuck_ir::View;
use tuck_program::{Program, check};

use crate::commands::folder::Folder;
use crate::support::{value, with_program_under};

const PIPELINE: &str = "passes: [lower]
ops:
  - op: halve
    inputs: [x]
    body: mul(x, 0.5)
    kernel:
      formats: { x: { align: 32 }, out: { pad_to: [1, 8] } }
      scratch: 40
";

const MODEL: &str = "graph main(x: f32[3, 5]) {
  early = neg(x)
  h = halve(x)
  y = add(h, early)
  return y
}";

/// What the checker says of a program that it accepted until `spoil` changed it.
fn fault(spoil: impl FnOnce(&mut Program)) -> String {
    with_program_under(MODEL, PIPELINE, |oracle, mut program| {
        spoil(&mut program);
        check(oracle, &program, &[]).expect_err("the checker misses the bug").message.to_string()
    })
}

fn move_buffer(program: &mut Program, name: &str, offset: usize) {
    let owner = value(program, name);
    let buffer = program.buffers.iter_mut().find(|buffer| buffer.owner == owner).unwrap();
    buffer.blocks[0].offset = offset;
}

fn address(program: &Program, name: &str) -> usize {
    program.address(value(program, name)).unwrap()
}

#[test]
fn a_result_without_its_padding() {
    let fault = fault(|program| {
        let result = value(program, "h");
        Arc::make_mut(&mut program.plan).storage[result].view = View::new(0, [(3, 1), (5, 4)]);
        let length = program.plan.buffer_lengths()[result];
        let buffer = program.buffers.iter_mut().find(|buffer| buffer.owner == result).unwrap();
        buffer.layout = tuck_ir::Layout::whole(0, length);
    });
    assert_eq!(fault, "`h` is a kernel that needs `h` with the strides [8, 1]");
}

#[test]
fn an_operand_that_is_not_aligned() {
    let fault = fault(|program| move_buffer(program, "x", 4096 + 8));
    assert_eq!(fault, "`h` is a kernel that needs `x` at a multiple of 32 bytes");
}

#[test]
fn a_value_in_the_padding_of_a_result() {
    let fault = fault(|program| {
        move_buffer(program, "h", 4096);
        move_buffer(program, "early", 4096 + 4 * 21);
    });
    assert_eq!(fault, "`h` overwrites `early` before `y` reads it");
}

#[test]
fn scratch_over_a_value_or_an_operand() {
    let over = |name| fault(|program| move_buffer(program, "h.scratch", address(program, name)));
    assert_eq!(over("early"), "`h` overwrites `early` before `y` reads it");
    assert_eq!(over("x"), "`h` has its scratch over one of its own tensors");
}

#[test]
fn a_write_in_place_is_held_to_the_body() {
    let bodies = [
        ("transpose(relu(transpose(x)))", true),
        ("softmax(x)", true),
        ("add(x, matmul(y, y))", true),
        ("reshape(exp(reshape(x, shape=[16])), shape=[4, 4])", true),
        ("transpose(x)", false),
        ("add(x, transpose(x))", false),
        ("matmul(x, y)", false),
        ("add(softmax(x, axis=0), softmax(x, axis=1))", false),
        ("sub(x, transpose(reduce(x, by=\"sum\", axes=[1])))", false),
    ];
    let folder =
        Folder::with("graph main(x: f32[4, 4], y: f32[4, 4]) {\n  z = mine(x, y)\n  return z\n}");
    for (body, is_safe) in bodies {
        let op = format!(
            "{{ op: mine, inputs: [x, y], body: '{body}', variants: [over: x], kernel: {{}} }}"
        );
        folder.write("mine.yaml", format!("extends: default\nops: [{op}]\n"));
        if is_safe {
            let plan = folder.succeeds("compile a.tuck --pipeline mine.yaml --emit ir");
            assert!(plan.contains("over x"), "{body}:\n{plan}");
            folder.succeeds("verify a.tuck --pipeline mine.yaml");
        } else {
            folder.refuses(
                "compile a.tuck --pipeline mine.yaml",
                &["reads other elements of `x`", "mine.yaml"],
            );
        }
    }
}
