//! Random graphs on machines whose kernels run in a small memory.

use fastrand::Rng;
use tuck_ir::{OpKind, listed};
use tuck_program::{Program, check_capacities};

use super::pipelines::QUICK;
use super::{Trial, for_each_graph, layers, states, views, well_scaled, whole_numbers};

/// Kernels for the commonest ops. `$NEEDS` stands for what each asks for besides its memory.
const OPS: &str = "
ops:
  - op: k_conv
    inputs: [x, w]
    attributes:
      strides: { type: sizes }
      dilations: { type: sizes }
      pads: { type: sizes }
      group: { type: size }
    body: conv(x, w, strides=strides, dilations=dilations, pads=pads, group=group)
    kernel: { memory: sram, $NEEDS }
  - { op: k_matmul, inputs: [a, b], body: 'matmul(a, b)', kernel: { memory: sram, $NEEDS } }
  - op: k_add
    inputs: [a, b]
    body: add(a, b)
    variants: [{ over: a, when: 'shape(a) == shape(b)' }]
    kernel: { memory: sram, $NEEDS }
  - op: k_relu
    inputs: [x]
    body: relu(x)
    variants: [{ over: x }]
    kernel: { memory: sram, $NEEDS }
  - { op: k_sub, inputs: [a, b], body: 'sub(a, b)', kernel: { memory: dram, $NEEDS } }
";

const PADDED: &str = "dense: true, formats: { out: { pad_to: '[1 for _ in shape(out)[1:]] + [3 for _ in shape(out)[:1]]', align: 16 } }";

const RULES: &str = "
  - select_kernels:
      engine: rewrite
      rules:
        - name: conv
          match: conv(x, w, strides=s, dilations=d, pads=p, group=g)
          to: k_conv(x, w, strides=s, dilations=d, pads=p, group=g)
          always: true
        - { name: matmul, match: 'matmul(a, b)', to: 'k_matmul(a, b)', always: true }
        - { name: add, match: 'add(a, b)', to: 'k_add(a, b)', always: true }
        - { name: relu, match: relu(x), to: k_relu(x), always: true }
        - { name: sub, match: 'sub(a, b)', to: 'k_sub(a, b)', always: true }
        - { name: neg, match: neg(x), to: \"move(mul(x, -1), to='tcm')\", always: true }
";

/// A target whose `sram` has this size, with its inputs and outputs anywhere.
fn target(rng: &mut Rng, sram: usize) -> String {
    let alignment = 4 << rng.usize(..4);
    let mut keys = vec![format!(
        "memories: {{ sram: {{ size: {sram}, alignment: {alignment} }}, tcm: {{ size: 1MiB, cost: \
         {} }}, dram: {{ cost: 4 }} }}",
        rng.usize(2..8)
    )];
    for key in ["inputs", "outputs"] {
        if let Some(place) = rng.choice([None, Some("caller"), Some("dram"), Some("tcm")]).unwrap()
        {
            keys.push(format!("{key}: {place}"));
        }
    }
    format!("target: {{ {} }}\n", listed(keys))
}

fn pipeline(rng: &mut Rng, sram: usize, has_kernels: bool, fit: &str) -> String {
    let needs = ["dense: false", "dense: true", "dense: true, scratch: 24", PADDED];
    let ops = OPS.replace("$NEEDS", rng.choice(needs).unwrap());
    let rules = if has_kernels { RULES } else { "\n" };
    let passes: String = ["inplace: { effort: 0 }", "schedule: { effort: 0 }", "lower"]
        .map(|pass| format!("  - {pass}\n"))
        .concat();
    let keep = rng.u8(..4) == 0;
    let target = target(rng, sram);
    format!("keep: {keep}\n{target}{ops}passes:{rules}{fit}{passes}  - pack: {{ effort: 2000 }}\n")
}

/// How many programs used each feature.
#[derive(Debug, Default)]
struct Counts {
    tried: usize,
    moved: usize,
    cut: usize,
}

impl Counts {
    /// Tries a pipeline, unless some kernel fits its memory in no way.
    fn try_with(&mut self, trial: &mut Trial<'_>, yaml: String) {
        self.tried += 1;
        if trial.is_refused(&yaml, "no-room") {
            return;
        }
        let program: &Program = &trial.custom(yaml);
        check_capacities(program).unwrap_or_else(|error| panic!("{error:?} in\n{program}"));
        let ops = || program.plan.graph.nodes.iter().map(|node| &node.op);
        self.moved += usize::from(ops().any(|op| op.label() == "move"));
        self.cut += usize::from(ops().any(|op| matches!(op.kind(), OpKind::Piece(_))));
    }

    fn assert_features_were_used(&self) {
        let is_enough = 4 * self.moved > self.tried && 8 * self.cut > self.tried;
        assert!(self.tried < 20 || is_enough, "{self:?}");
    }
}

#[test]
fn views_in_small_memories_compute_what_the_evaluator_does() {
    let mut counts = Counts::default();
    for_each_graph(100, views::graph, whole_numbers, |trial, rng| {
        // The hooks that kernels call in C are not these tests' to write.
        trial.is_in_c = false;
        let sram = rng.usize(24..400);
        counts.try_with(trial, pipeline(rng, sram, true, ""));
    });
    counts.assert_features_were_used();
}

#[test]
fn layers_in_small_memories_compute_what_the_evaluator_does() {
    let mut counts = Counts::default();
    for_each_graph(20, layers::graph, well_scaled, |trial, rng| {
        trial.is_in_c = false;
        let sram = rng.usize(6_000..60_000);
        let fit = format!("  - fit: {{ trials: 2, max_pieces: 3, measure: [{QUICK}] }}\n");
        let fit = if rng.bool() { &*fit } else { "" };
        counts.try_with(trial, pipeline(rng, sram, true, fit));
    });
    counts.assert_features_were_used();
}

#[test]
fn c_for_several_memories_computes_what_the_evaluator_does() {
    let in_c = |trial: &mut Trial<'_>, rng: &mut Rng| {
        trial.is_in_c = true;
        let sram = rng.usize(24..400);
        Counts::default().try_with(trial, pipeline(rng, sram, false, ""));
    };
    for_each_graph(6, views::graph, whole_numbers, in_c);
    for_each_graph(6, states::graph, whole_numbers, in_c);
}
