//! `default` adds no arithmetic, and gradients take no more than they must.

use std::fmt::Write;
use std::path::Path;

use tuck_driver::Request;
use tuck_ops::Oracle;
use tuck_program::Program;

use crate::database;
use crate::support::with_program_under;

const GRADIENTS: &str = "extends: gradients";
/// The same gradients, with nothing rewritten.
const PLAIN_GRADIENTS: &str = "passes: [inline, autodiff, fold, lower]";

fn flops(oracle: &dyn Oracle, program: &Program) -> u64 {
    tuck_report::flops(oracle, program).unwrap()
}

fn flops_under(text: &str, pipeline: &str) -> u64 {
    with_program_under(text, pipeline, |oracle, program| flops(oracle, &program))
}

#[test]
fn a_rule_computes_no_shared_value_again() {
    // The pool could go before the relu, but the gradient needs the relu's result anyway.
    let text =
        "graph main(x: f32[1, 2, 8, 8], a: weight f32[4, 2, 3, 3], b: weight f32[3, 4, 3, 3]) {
          h = relu(conv(x, a, pads=[1, 1, 1, 1]))
          p = max_pool(h, kernel_shape=[2, 2], strides=[2, 2])
          y = tanh(conv(p, b, strides=[2, 2]))
          return y
        }";
    assert!(flops_under(text, GRADIENTS) <= flops_under(text, PLAIN_GRADIENTS));
}

#[test]
fn no_chain_takes_a_value_that_has_another_reader() {
    let text = "graph main(x: f32[64, 64], s: weight f32[64], a: weight f32[64, 2], b: weight f32[64, 2]) {
          n = layer_normalization(x, s, s)
          y = mul(x, reduce(mul(matmul(n, a), matmul(n, b)), by=\"sum\", axes=[1]))
          return y
        }";
    assert_eq!(flops_under(text, "extends: default"), flops_under(text, "extends: reference"));
}

#[test]
fn a_real_model_and_its_gradients_take_no_extra_arithmetic() {
    let model = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/squeezenet1_1.onnx");
    let flops_under = |pipeline: &str| {
        let mut db = database();
        db.set_file("pipeline.yaml", format!("{pipeline}\n"));
        let request = Request::new(model.to_str().unwrap(), "pipeline.yaml");
        let compilation = db.compile(&request).unwrap();
        flops(compilation.oracle(), &compilation.program().unwrap())
    };
    assert!(flops_under("extends: default") <= flops_under("extends: reference"));
    assert!(flops_under(GRADIENTS) <= flops_under(PLAIN_GRADIENTS));
}

#[test]
fn the_gradients_of_many_slices_go_into_one_buffer() {
    const ROWS: usize = 40;
    const ELEMENTS: usize = ROWS * 256;
    let mut text = format!("graph main(h0: f32[256], w: weight f32[{ROWS}, 256]) {{\n");
    for row in 0..ROWS {
        let next = row + 1;
        let taken = match row % 2 {
            0 => format!("gather(w, i64[] {{{row}}})"),
            _ => format!("reshape(slice(w, starts=[{row}], ends=[{next}]), shape=[256])"),
        };
        writeln!(text, "h{next} = tanh(add(h{row}, {taken}))").unwrap();
    }
    writeln!(text, "return h{ROWS}\n}}").unwrap();

    with_program_under(&text, GRADIENTS, |oracle, program| {
        // A pad and an add for each slice would take `ROWS` operations for each element.
        assert!(flops(oracle, &program) < 10 * ELEMENTS as u64);
        let plan = &program.plan;
        let whole = plan.graph.values().filter(|&value| {
            let node = &plan.graph[value];
            node.ty.elements() == ELEMENTS && !node.op.is_source()
        });
        let mut buffers: Vec<_> = whole.map(|value| plan[value].buffer).collect();
        buffers.dedup();
        assert_eq!(buffers.len(), 1, "{program}");
    });
}

#[test]
fn a_product_is_computed_twice_only_with_arithmetic_that_was_saved() {
    // Repeating `p` inside the last sum spares its buffer at the peak.
    let graph = |columns: usize| {
        format!(
            "graph main(x: f32[64, 64], a: weight f32[64, 128], b: weight f32[128, {columns}],
                        c: weight f32[16, 64]) {{
              h = matmul(x, a)
              joined = concat(h, x, axis=1)
              s = softmax(x, axis=0)
              p = slice(matmul(h, b), starts=[0], ends=[16], axes=[1])
              sum = add(slice(h, starts=[0], ends=[16], axes=[1]), p)
              wide = matmul(sum, c)
              last = add(sum, p)
              return joined, s, wide, last
            }}"
        )
    };
    let (saving, not_saving) = (graph(128), graph(16));
    let plain = flops_under(&not_saving, "extends: reference");
    assert!(flops_under(&not_saving, "extends: default") <= plain);

    let spent = flops_under(&saving, "extends: default");
    assert!(plain < spent && spent <= flops_under(&saving, "extends: reference"));
}
