//! An `If` whose condition depends on data.

use tuck_ir::{Node, Tensor};
use tuck_ops::Uncached;

use super::{Case, LIBRARY, case, tensor};

fn choosing(inputs: &str, then: &str, otherwise: &str) -> Case {
    case(&format!("input go: bool[1]; {inputs}; y = If(go); output y"))
        .holding("If", "then_branch", then)
        .holding("If", "else_branch", otherwise)
}

/// The first output, where the inputs are given only after the model has been imported.
fn run(case: &Case, inputs: &[(&str, &str)]) -> Result<Tensor, String> {
    let mut input = |node: &Node| {
        let (_, literal) = inputs.iter().find(|(name, _)| **name == *node.name).unwrap();
        Ok(tensor(literal))
    };
    let outputs = tuck_eval::evaluate(&Uncached(&LIBRARY), &case.imported().graph, &mut input);
    outputs.map(|outputs| outputs[0].clone()).map_err(|error| error.message)
}

const YES: (&str, &str) = ("go", "bool[1] {true}");
const NO: (&str, &str) = ("go", "bool[1] {false}");

#[test]
fn the_other_branch_leaks_no_nan() {
    let root = choosing("input x: f32[]", "y = Sqrt(x); output y", "y = Neg(x); output y");
    assert_eq!(run(&root, &[YES, ("x", "f32[] {4}")]), Ok(tensor("f32[] {2}")));
    assert_eq!(run(&root, &[NO, ("x", "f32[] {-4}")]), Ok(tensor("f32[] {4}")));
}

#[test]
fn the_other_branch_may_divide_by_zero() {
    let quotient = choosing("input n: i32[]", "y = Div(i32[] {6}, n); output y", "output n");
    assert_eq!(run(&quotient, &[YES, ("n", "i32[] {2}")]), Ok(tensor("i32[] {3}")));
    assert_eq!(run(&quotient, &[NO, ("n", "i32[] {0}")]), Ok(tensor("i32[] {0}")));
}

#[test]
fn an_index_is_checked_only_in_the_branch_that_is_taken() {
    let x = ("x", "f32[2] {5, 6}");
    let far = ("i", "i64[2] {9, 0}");
    for indexing in [
        "y = Gather(x, i)",
        "y = GatherElements(x, i)",
        "rows = Unsqueeze(i, i64[1] {1}); y = GatherND(x, rows)",
        "y = ScatterElements(x, i, x)",
        "rows = Unsqueeze(i, i64[1] {1}); y = ScatterND(x, rows, x)",
        "y = Gather(x, i64[2] {9, 0})",
        // This one gathers within its body.
        "t = Expand(x, i64[2] {2, 2}); y = NegativeLogLikelihoodLoss(t, i, reduction='none')",
    ] {
        let indexing = format!("{indexing}; output y");
        let inputs = "input x: f32[2]; input i: i64[2]";
        let first = choosing(inputs, &indexing, "output x");
        assert_eq!(run(&first, &[NO, x, far]), Ok(tensor("f32[2] {5, 6}")), "{indexing}");
        assert!(run(&first, &[YES, x, far]).unwrap_err().contains("9 is out of range"));
        let second = choosing(inputs, "output x", &indexing);
        assert_eq!(run(&second, &[YES, x, far]), Ok(tensor("f32[2] {5, 6}")), "{indexing}");
    }
}

#[test]
fn an_inner_branch_is_guarded_by_every_condition_round_it() {
    let inputs = "input x: f32[2]; input i: i64[2]; input inner: bool[1]";
    let mut nested = choosing(inputs, "z = If(inner); output z", "output x");
    let inner = case("z = If(inner)")
        .holding("If", "then_branch", "g = Gather(x, i); output g")
        .holding("If", "else_branch", "n = Neg(x); output n");
    nested.graph.nodes[0].attributes[0].graph.as_mut().unwrap().nodes = inner.graph.nodes;
    let on = |go, inner, i| {
        run(&nested, &[go, ("inner", inner), ("x", "f32[2] {5, 6}"), ("i", i)]).unwrap()
    };
    assert_eq!(on(NO, "bool[1] {true}", "i64[2] {9, 9}"), tensor("f32[2] {5, 6}"));
    assert_eq!(on(YES, "bool[1] {false}", "i64[2] {9, 9}"), tensor("f32[2] {-5, -6}"));
    assert_eq!(on(YES, "bool[1] {true}", "i64[2] {1, 0}"), tensor("f32[2] {6, 5}"));
}

#[test]
fn branches_that_cant_both_run_are_refused_with_the_input_to_fix() {
    let against = |then: &str| choosing("input x: f32[2]", then, "output x");
    against("y = Concat(x, x, axis=0); output y").is_refused(&["f32[4]", "--fix go=VALUE"]);
    against("test.Emit(x); output x").is_refused(&["side effect", "--fix go=VALUE"]);
    against("y = test.Halves(x, grainSize=2); output y").is_refused(&["is opaque"]);
}

#[test]
fn a_condition_leaves_the_weights_that_it_reads_as_weights() {
    let gated = |then: &str| {
        case(
            "input x: f32[2]; w = f32[2] {1, 2}; s = MatMul(x, w); go = Greater(s, f32[] {0})
             y = If(go); output y",
        )
        .holding("If", "then_branch", then)
        .holding("If", "else_branch", "output x")
        .feed("x", "f32[2] {3, 4}")
    };
    let alike = gated("y = Neg(x); output y");
    alike.gives(&["f32[2] {-3, -4}"]);
    assert!(alike.imported().weights.contains_key("w"));
    // With no other way to go on, the given input decides.
    gated("y = Concat(x, x, axis=0); output y").gives(&["f32[4] {3, 4, 3, 4}"]);
}

#[test]
fn a_shape_comes_only_from_the_branch_that_is_taken() {
    let reshaping = |x: &str| {
        case(
            "input x: f32[2]; w = f32[2] {1, 2}; s = MatMul(x, w); go = Greater(s, f32[] {0})
             sizes = i64[2] {2, 1}; shape = If(go); y = Reshape(x, shape); output y",
        )
        .holding("If", "then_branch", "a = Gather(sizes, i64[2] {0, 1}); output a")
        .holding("If", "else_branch", "b = Gather(sizes, i64[2] {9, 0}); output b")
        .feed("x", x)
    };
    let in_range = reshaping("f32[2] {3, 4}");
    in_range.gives(&["f32[2, 1] {3, 4}"]);
    assert_eq!(in_range.imported().fixed, ["x".into()]);
    reshaping("f32[2] {-3, -4}").is_refused(&["9 is out of range"]);
}
