//! Plans that are right at the bound and wrong in a smaller run, each refused by the checker.

use crate::support::with_compilation;

/// What the checker says of a plan. It must prove the same plan where `n` is fixed at its bound.
fn fault(plan: &str) -> String {
    let compile = |range: &str| {
        with_compilation(&format!("dim n: {range}\n{plan}"), "passes: [lower]", |compilation| {
            compilation.program().map(drop).map_err(|errors| errors[0].message.clone())
        })
    };
    assert_eq!(compile("8..8"), Ok(()));
    compile("1..8").expect_err("the checker misses it")
}

#[test]
fn a_reshape_that_moves_the_gaps_is_no_view() {
    let plan = "plan main(x: f32[3, n]) {
      flat = reshape(x, shape=[3 * n]) view
      y = neg(flat)
      return y
    }";
    assert_eq!(fault(plan), "`flat` is a view only at the bound");
}

#[test]
fn a_slice_from_the_end_is_no_view() {
    let plan = "plan main(x: f32[n]) {
      last = slice(x, starts=[-1], ends=[8]) view + 7
      y = neg(last)
      return y
    }";
    assert_eq!(fault(plan), "`last` is a view only at the bound");
}

#[test]
fn a_part_after_a_bounded_one_is_not_held() {
    let plan = "plan main(x: f32[n], z: f32[4]) {
      tail = neg(z) @ y + 8
      y = concat(x, tail, axis=0) holds tail
      return y
    }";
    assert_eq!(fault(plan), "`y` holds an operand whose place depends on the sizes of a run");
}

#[test]
fn a_pad_writes_no_border_into_what_it_holds() {
    let plan = "plan main(x: f32[n]) {
      a = neg(x) @ y
      y = pad(a, pads=[0, 2]) holds a
      return y
    }";
    assert_eq!(fault(plan), "`y` holds an operand whose place depends on the sizes of a run");
}

#[test]
fn an_append_to_a_trimmed_view_overwrites_the_rest() {
    let plan = "plan main(x: f32[8], z: f32[4]) {
      a = neg(x) @ both
      first = slice(a, starts=[0], ends=[n]) view
      both = concat(first, z, axis=0) holds first
      y = abs(a)
      return y, both
    }";
    assert!(fault(plan).starts_with("`both` overwrites `"));
}

#[test]
fn what_depends_on_a_size_is_no_lazy_weight() {
    let plan = "plan main(x: f32[1], w: weight f32[8]) {
      first = slice(w, starts=[0], ends=[n]) view
      total = reduce(first, by='sum') lazy
      y = add(x, total)
      return y
    }";
    assert_eq!(fault(plan), "`total` depends on the sizes of a run, but is computed once");
}

#[test]
fn passes_that_need_static_shapes_name_the_dimension() {
    let graph = "dim n: 1..8
    graph main(x: f32[n, 4], w: weight f32[4, 4]) {
      y = matmul(x, w)
      return y
    }";
    for pipeline in ["passes: [autodiff, lower]", "target: { tiles: 2 }\npasses: [lower]"] {
        let errors = with_compilation(graph, pipeline, |it| it.program().map(drop).unwrap_err());
        assert!(errors[0].message.contains("can't carry the bounded dimension `n`"), "{errors:?}");
    }
}
