//! Gradients: every op's against finite differences, and what `autodiff` makes of whole graphs.

use std::collections::BTreeSet;

use tuck_config::{Document, Overrides, read_ops};
use tuck_driver::{Database, Request};
use tuck_eval::{Slopes, compare_slopes, evaluate, test_gradient};
use tuck_ir::{Diagnostic, Graph, Node, Scalar, Tensor};
use tuck_ops::{Checked, Declaration, Library, Oracle, Uncached};
use tuck_passes::{autodiff, gradient_name};

use crate::database;

const CASES: &str = include_str!("gradient_cases.txt");

/// The built-in ops, and those of `more`.
fn library(more: &str) -> Library {
    let db = database();
    let (_, setup) = db.pipeline("reference", &Overrides::default()).unwrap();
    let own = read_ops(&Document::parse(&"ops.yaml".into(), more).unwrap()).unwrap();
    Library::new(setup.library().iter().filter_map(Declaration::yaml).cloned().chain(own)).unwrap()
}

fn parse(text: &str) -> Result<Graph, String> {
    parse_in(&mut database(), text)
}

fn parse_in(db: &mut Database, text: &str) -> Result<Graph, String> {
    db.set_file("p.tuck", text.to_string());
    let compilation =
        db.compile(&Request::new("p.tuck", "reference")).map_err(|errors| format!("{errors:?}"))?;
    let graph = compilation.model().map_err(|errors| format!("{errors:?}"))?.ir.graph().clone();
    Ok(graph)
}

/// Numbers from -1 to 1 that follow from the parameter's name.
fn drawn(node: &Node) -> Tensor {
    let seed = node.name.bytes().fold(0, |seed, byte| 131 * seed + u64::from(byte));
    let mut rng = fastrand::Rng::with_seed(seed);
    Tensor::from_fn(node.ty.clone(), |_| Scalar::Float(2.0 * rng.f64() - 1.0))
}

/// Compares each weight's gradient with finite differences, which must be smooth at most of its
/// elements.
fn check(oracle: &dyn Oracle, graph: &Graph) -> Checked<()> {
    let backward = autodiff(oracle, graph, &[])?;
    tuck_ops::verify(oracle, &backward)?;
    let outputs = evaluate(oracle, &backward, &mut |node| Ok(drawn(node)))?;
    for (_, weight) in graph.weights() {
        let name = gradient_name(&weight.name);
        let position = backward.outputs.iter().position(|output| output.name == name).unwrap();
        assert_eq!(*outputs[position].ty(), weight.ty);
        let slopes = compare_slopes(&outputs[position], &drawn(weight), &|moved| {
            let mut parameter = |node: &Node| {
                Ok(if node.name == weight.name { moved.clone() } else { drawn(node) })
            };
            Ok(evaluate(oracle, graph, &mut parameter)?[0].iter().map(Scalar::as_f64).sum())
        })?;
        if !matches!(slopes, Slopes::Agree(count) if 4 * count >= 3 * weight.ty.elements()) {
            return Err(Diagnostic::error("test", format!("for `{}`, {slopes}", weight.name)));
        }
    }
    Ok(())
}

/// A line of `gradient_cases.txt`.
pub(crate) struct Case {
    /// A call of the op that is tested.
    pub(crate) expression: String,
    /// A graph that returns the sine of the call. That gives each element a gradient of its own.
    pub(crate) program: String,
}

impl Case {
    /// The name of the op that is tested.
    pub(crate) fn op(&self) -> &str {
        self.expression.split('(').next().unwrap()
    }
}

pub(crate) fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for line in CASES.lines().filter(|line| !line.starts_with('#')) {
        let Some((weights, expression)) = line.split_once(" | ") else { continue };
        let weights = weights.replace(": ", ": weight ").replace("weight [", "weight f64[");
        let program = format!("graph main({weights}) {{\n  y = sin({expression})\n  return y\n}}");
        cases.push(Case { expression: expression.into(), program });
    }
    cases
}

#[test]
fn every_gradient_agrees_with_finite_differences() {
    let library = library("[]");
    let mut db = database();
    let mut failures = Vec::new();
    for case in cases() {
        let checked = parse_in(&mut db, &case.program).and_then(|graph| {
            check(&Uncached(&library), &graph).map_err(|error| error.to_string())
        });
        if let Err(why) = checked {
            failures.push(format!("{}: {why}", case.expression));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_op_has_a_case_or_is_listed_as_having_no_gradient() {
    let library = library("[]");
    let cases = cases();
    let tested: BTreeSet<_> = cases.iter().map(Case::op).collect();
    let excused: BTreeSet<_> = CASES
        .lines()
        .filter_map(|line| line.strip_prefix("without: "))
        .flat_map(|names| names.split(' '))
        .collect();
    let names = library.iter().map(|op| &*op.header().name);
    let wrong: Vec<_> =
        names.filter(|name| tested.contains(name) == excused.contains(name)).collect();
    assert!(
        wrong.is_empty(),
        "tests/suites/compiler/gradient_cases.txt must have each of these in just one way: \
         {wrong:?}"
    );
}

#[test]
fn a_gradient_goes_through_calls_fused_ops_and_shared_values() {
    let program = "graph layer(x: f64[2, 3], w: f64[3, 3]) {
      h = matmul(x, w)
      y = tanh(h)
      return y, h
    }
    graph main(x: f64[2, 3], w: weight f64[3, 3], b: weight f64[3], unused: weight f64[2]) {
      p, q = layer(x, w)
      r, s = layer(add(p, b), w)
      first, second = split(mul(r, q), axis=1, split=[1, 2])
      wide = fused { erf(add(matmul(r, w), b)) }
      narrow = fused { mul(first, exp(mul(first, second))) }
      y = concat(wide, narrow, axis=1)
      return y, s
    }";
    check(&Uncached(&library("[]")), &parse(program).unwrap()).unwrap();
}

#[test]
fn an_angle_has_a_slope_where_the_squares_overflow_or_vanish() {
    let text =
        "graph main(a: weight f32[3]) {\n  y = atan2(a, f32[3] {1e-30, 1e25, 0})\n  return y\n}";
    let library = library("[]");
    let graph = parse(text).unwrap();
    let sides = [1e-30, 1e25, 0.0];
    let mut weight =
        |node: &Node| Ok(Tensor::from_fn(node.ty.clone(), |at| Scalar::Float(sides[at])));
    let oracle = Uncached(&library);
    let outputs = evaluate(&oracle, &autodiff(&oracle, &graph, &[]).unwrap(), &mut weight).unwrap();
    let slopes: Vec<_> = outputs[1].iter().map(|slope| format!("{:.2e}", slope.as_f64())).collect();
    assert_eq!(slopes, ["5.00e29", "5.00e-26", "0.00e0"]);
}

#[test]
fn a_chain_of_any_depth_is_differentiated() {
    let lines: String = (1..=20_000).map(|i| format!("  h{i} = neg(h{})\n", i - 1)).collect();
    let graph =
        parse(&format!("graph main(h0: weight f64[2]) {{\n{lines}  return h20000\n}}")).unwrap();
    let library = library("[]");
    let backward = autodiff(&Uncached(&library), &graph, &[]).unwrap();
    assert_eq!(&*backward[backward.outputs[1].value].name, "grad.h0");
}

#[test]
fn frozen_weights_get_no_gradient() {
    let program = "graph main(enc.a: weight f32[2], enc.b: weight f32[2], head: weight f32[2], \
                   n: weight i32[2]) {
      y = mul(mul(mul(enc.a, enc.b), head), cast(n, to=f32))
      return y
    }";
    let library = library("[]");
    let graph = parse(program).unwrap();
    let outputs = |frozen: &str| {
        let backward = autodiff(&Uncached(&library), &graph, &[frozen.into()]);
        backward.map(|graph| tuck_ir::listed(graph.outputs.iter().map(|output| &output.name)))
    };
    assert_eq!(outputs("head").unwrap(), "y, grad.enc.a, grad.enc.b");
    assert_eq!(outputs("enc.*").unwrap(), "y, grad.head");
    assert_eq!(outputs("*.b").unwrap(), "y, grad.enc.a, grad.head");
    assert_eq!(outputs("heed").unwrap_err().typo.unwrap().meant, "head");
    assert_eq!(outputs("enk.*").unwrap_err().typo.unwrap().meant, "enc.*");
}

#[test]
fn a_users_gradient_is_compared_with_finite_differences() {
    let tested = |gradient: &str| {
        let library = library(&format!(
            "op: cube\ninputs: [x]\nbody: mul(x, mul(x, x))\ngradient:\n  x: {gradient}"
        ));
        test_gradient(&Uncached(&library), library.get("cube").unwrap().yaml().unwrap())
    };
    assert_eq!(tested("mul(grad, mul(mul(x, x), 3))").unwrap(), None);
    for wrong in ["mul(grad, mul(mul(x, x), 3.01))", "mul(mul(x, x), 3)", "0"] {
        let error = tested(wrong).unwrap_err();
        assert_eq!((error.code, error.labels.len()), ("wrong-gradient", 1), "{wrong}");
    }
    assert_eq!(tested("cast(grad, to=i32)").unwrap_err().code, "bad-gradient");
    assert_eq!(tested("none").unwrap().unwrap().code, "untested-gradient");
}
