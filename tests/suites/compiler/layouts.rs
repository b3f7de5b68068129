//! Which tile each element of the cases in `tests/cases/layouts` lies on, and what layouts do for
//! real models.

use tuck_driver::Request;
use tuck_ir::View;
use tuck_program::Program;

use crate::database;
use crate::support::value;

fn request(model: &str, pipeline: &str, settings: &[(&str, &str)]) -> Request {
    let mut request =
        Request::new(&format!("{}/tests/{model}", env!("CARGO_MANIFEST_DIR")), pipeline);
    for &(key, value) in settings {
        request.overrides.settings.insert(key.into(), value.into());
    }
    request
}

fn case(name: &str, settings: &[(&str, &str)]) -> Request {
    request(
        &format!("cases/layouts/{name}.tuck"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/layouts/small.yaml"),
        settings,
    )
}

/// The tile of each element of a value, as a digit, in row-major order.
fn tiles(program: &Program, name: &str) -> Option<String> {
    let (value, node) = program.plan.graph.iter().find(|(_, node)| &*node.name == name)?;
    let located = program.layout_of(value).locate(&program.plan[value].view);
    let tile = |position: usize| {
        let element = View::new(position as isize, []);
        let holds = |own: &View| !element.overlaps(own).is_empty();
        let (tile, _) = located.iter().find(|(_, part)| holds(&part.own)).unwrap();
        tile.to_string()
    };
    Some((0..node.ty.elements()).map(tile).collect())
}

#[track_caller]
fn assert_tiles(name: &str, expected: &[(&str, &str)]) {
    let program = database().compile(&case(name, &[])).unwrap().program().unwrap();
    for &(value, digits) in expected {
        assert_eq!(tiles(&program, value).as_deref(), Some(digits), "`{value}` in:\n{program}");
    }
}

#[test]
fn the_linear_mapping_goes_on_from_its_cursor() {
    let a = "0".repeat(32) + &"1".repeat(34) + &"2".repeat(34);
    assert_tiles(
        "linear",
        &[("a", &a), ("b", &"3".repeat(10)), ("c", &("0".repeat(32) + &"1".repeat(32)))],
    );
}

#[test]
fn a_creator_waits_for_what_it_needs() {
    assert_tiles("deadlock", &[("a", "22223333"), ("b", "0000")]);
    assert_tiles("falls_through", &[("a", "2233")]);
}

#[test]
fn a_layout_is_unwound_through_each_kind_of_view() {
    assert_tiles("transpose", &[("w", "012012")]);
    assert_tiles("reshape", &[("w", "332211")]);
    assert_tiles("concat", &[("a", "00"), ("b", "0111")]);
    assert_tiles("pad", &[("x", "12")]);
    assert_tiles("expand", &[("x", "32")]);
    assert_tiles("call", &[("x", "1212")]);
    assert_tiles("broadcast_operand", &[("x", "2323"), ("bias", "23"), ("s", "0")]);
}

#[test]
fn partial_creators_combine() {
    assert_tiles("slices", &[("x", "11111122")]);
    assert_tiles("slices_by_priority", &[("x", "11112222")]);
    assert_tiles("remainder", &[("x", "03030202")]);
}

#[test]
fn a_clone_keeps_the_order_and_padding_of_its_source() {
    let program = database().compile(&case("view_changer", &[])).unwrap().program().unwrap();
    let layout = |name: &str| program.layout_of(value(&program, name));
    let stored: Vec<_> = layout("a")
        .shares()
        .iter()
        .map(|share| (share.tile, share.elements.clone(), share.padding))
        .collect();
    assert_eq!(stored, [(0, View::new(0, [(3, 2)]), 1), (1, View::new(1, [(3, 2)]), 1)]);
    assert_eq!(layout("twice.p~0"), layout("a"));
}

#[test]
fn remap_ce_fills_tiles_with_grains() {
    assert_tiles("remap_grains", &[("x", "000000001111111122222222"), ("y", "0000111122")]);
    assert_tiles("remap_clone", &[("a", "333333111111"), ("z", "222222000000")]);
    assert_tiles(
        "remap_staged",
        &[("x.staged", "000011112222000011112222"), ("x", "000000001111111122222222")],
    );
    let program = database().compile(&case("remap_staged", &[])).unwrap().program().unwrap();
    assert_eq!(tiles(&program, "y.staged"), None);
}

#[test]
fn methods_go_by_their_priorities() {
    let db = database();
    let program = |settings| db.compile(&case("transpose", settings)).unwrap().program();
    assert_eq!(tiles(&program(&[("linear", "2")]).unwrap(), "w").unwrap(), "000000");
    let refusal = format!("{:?}", program(&[("linear", "0"), ("creator", "0")]).unwrap_err());
    assert!(refusal.contains("no method can lay out `w`"), "{refusal}");
}

#[test]
fn creators_exchange_less_than_the_linear_mapping_and_are_balanced() {
    let db = database();
    let exchanged = |creator| {
        let request =
            request("models/resnet18.onnx", "tiled", &[("lower.methods.creator", creator)]);
        let compilation = db.compile(&request).unwrap();
        let program = compilation.program().unwrap();
        let weights = program.tile_weights(compilation.oracle()).unwrap();
        let weight_bytes = weights.iter().map(|tile| tile.values().sum()).collect();
        // No tile has over twice the mean.
        for loads in [program.tile_bytes(), weight_bytes] {
            let most = loads.iter().max().unwrap();
            let total = loads.iter().sum::<usize>();
            assert!(most * loads.len() <= 2 * total, "{loads:?}");
        }
        program.exchanged_bytes(compilation.oracle()).unwrap()
    };
    let created = exchanged("1");
    let linear = exchanged("0");
    println!("{created} bytes with creators, {linear} without");
    assert!(created < linear, "{created} bytes with creators, {linear} without");
}
