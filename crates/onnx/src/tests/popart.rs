//! Files as PopART writes them.

use tuck_ir::{Placement, TileSet};

use super::shorthand::graph;
use super::{Case, case, node};
use crate::proto::Attribute;

const X: &str = "f32[1, 4] {1, -2, 3, -4}";

/// Gives every `Call` its own copy of one callee, as PopART does.
fn calling(mut case: Case, name: &str, body: &str) -> Case {
    let mut callee = graph(body);
    callee.name = name.into();
    for node in case.graph.nodes.iter_mut().filter(|node| node.op == "Call") {
        let graph = Some(callee.clone().into());
        node.attributes.push(Attribute { name: "callee".into(), graph, ..Default::default() });
    }
    case
}

/// One attribute of the op that gives `y`.
fn attribute_of_y(case: &Case, name: &str) -> String {
    let graph = case.imported().graph;
    let y = graph.nodes.iter().find(|node| &*node.name == "y").unwrap();
    y.op.attribute(name).unwrap().to_string()
}

#[test]
fn calls_of_one_callee_share_a_function_and_its_weights() {
    let text = "input x: f32[2]; input z: f32[2]; ai.graphcore.RemoteCodeLoad(graphId='scale')
                a = ai.graphcore.Call(x); y = ai.graphcore.Call(a); output y";
    let body = "input p; w = f32[2] {2, 3}; m = Mul(p, w); q = Add(m, z); output q";
    let model = calling(case(text), "scale", body);
    let model = model.feed("x", "f32[2] {1, 1}").feed("z", "f32[2] {1, 0}");
    model.gives(&["f32[2] {7, 9}"]);

    let graph = model.imported().graph;
    let functions: Vec<_> = graph.functions().iter().map(|it| it.name.to_string()).collect();
    assert_eq!(functions, ["scale"]);
    let weights: Vec<_> = graph.weights().map(|(_, node)| node.name.to_string()).collect();
    assert_eq!(weights, ["a/w"]);
}

#[test]
fn a_call_needs_a_named_callee_that_leaves_its_arguments_alone() {
    let call = |attributes: &str| node(&format!("ai.graphcore.Call({X}{attributes})"));
    let body = "input p; q = Neg(p); output q";
    call("").is_refused(&["no `callee`"]);
    calling(call(""), "", body).is_refused(&["no name"]);
    calling(call(", modifiedInputs=[0]"), "f", body).is_refused(&["`modifiedInputs`"]);
}

#[test]
fn an_init_holds_zeros() {
    let init = |kind: i64| {
        node(&format!(
            "ai.graphcore.Init(shape=[1, 2], data_type=6, init_type={kind}, tensor_type=0)"
        ))
    };
    init(0).gives(&["i32[1, 2] {0, 0}"]);
    init(1).gives(&["i32[1, 2] {0, 0}"]);
    init(2).is_refused(&["`init_type` 2"]);
}

#[test]
fn a_buffer_has_the_rows_that_its_constant_offsets_reach() {
    let text = format!(
        "ai.graphcore.RemoteStore({X}, i32[] {{5}}, bufferid=3); five = Identity(i32[] {{5}})
         y = ai.graphcore.RemoteLoadInplace(f32[1, 4] {{0, 0, 0, 0}}, five, bufferid=3); output y"
    );
    case(&text).gives(&[X]);
    let load = |offset: &str| node(&format!("ai.graphcore.RemoteLoad({X}, {offset}, bufferid=0)"));
    assert_eq!(attribute_of_y(&load("i32[2] {2, 6}"), "rows"), "8");
}

#[test]
fn the_gradient_of_a_remap_takes_the_backward_attributes() {
    let gradient = |attributes: &str| node(&format!("ai.graphcore.RemapCEGrad({X}, {attributes})"));
    let with_grain = |backward: i64| {
        gradient(&format!(
            "fwd_grain_size=8, bwd_grain_size={backward}, fwd_clone_layout=1, bwd_clone_layout=0, \
             fwd_after_matmul=0, bwd_after_matmul=0"
        ))
    };
    with_grain(2).gives(&[X]);
    assert_eq!(attribute_of_y(&with_grain(2), "fwd_grain_size"), "2");
    assert_eq!(attribute_of_y(&with_grain(0), "fwd_grain_size"), "8");
    assert_eq!(attribute_of_y(&with_grain(2), "fwd_clone_layout"), "0");
    gradient("grain_size=4, clone_layout=0, after_matmul=0").gives(&[X]);
}

#[test]
fn a_remap_in_place_keeps_the_layout() {
    let remap = node(&format!("ai.graphcore.RemapCEInplace({X})"));
    assert_eq!(attribute_of_y(&remap, "fwd_clone_layout"), "1");
    node(&format!("ai.graphcore.RemapCEInplace({X}, fwd_clone_layout=0)"))
        .is_refused(&["can't change the layout"]);
}

#[test]
fn an_empty_grouping_is_all_the_replicas() {
    node(&format!("ai.graphcore.ReplicatedAllReduce({X}, __collectiveReplicaGrouping=[])"))
        .gives(&[X]);
}

#[test]
fn any_node_may_say_where_and_when_it_runs() {
    let imported = case(
        "input x: f32[2]; a = Relu(x, __ipu_number=1, __schedule_priority=0.25, __debug_info_id=7)
         b = Neg(a, __tile_set=1, __schedule_priority=-1e30); c = Abs(b, __schedule_priority=9.0)
         y = Exp(c, __schedule_priority=0.0); output y",
    )
    .imported();
    let placements: Vec<_> = imported.graph.nodes.iter().map(|it| it.origin.placement).collect();
    let second_device = Placement { device: 1, tiles: TileSet::Compute };
    let io_tiles = Placement { device: 0, tiles: TileSet::Io };
    assert_eq!(placements, [None, Some(second_device), Some(io_tiles), None, None]);
    let priorities = [("a".into(), 1), ("b".into(), -1), ("c".into(), 2)];
    assert_eq!(imported.priorities, priorities.into());
}

#[test]
fn an_annotation_that_is_wrong_or_could_change_a_result_is_refused() {
    node(&format!("Relu({X}, __ipu_number=-1)")).is_refused(&["`__ipu_number`", "device"]);
    node(&format!("Relu({X}, __execution_phase=1)")).is_refused(&["`__execution_phase`"]);
}
