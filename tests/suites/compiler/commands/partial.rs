//! Models of which only a part is imported, since a branch is not taken or a value not returned.
//! Their files and their checkpoints still belong to the whole model.

use super::checkpoints::elements;
use super::{Folder, floats, npy};
use crate::onnx::{field, integer};

const FLOAT: u8 = 1;
const INT64: u8 = 7;
const BOOL: u8 = 9;
const TRAIN: &str = "run m.onnx --pipeline train --set learning_rate=0.1 --outputs out";

// Each of these gives a field of a graph. Protobuf joins a message's fields by concatenation.

fn node(op: &str, inputs: &[&str], output: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    let mut fields = vec![field(2, output), field(4, op)];
    fields.extend(inputs.iter().map(|input| field(1, input)));
    fields.extend(attributes.iter().map(|attribute| field(5, attribute)));
    field(1, fields.concat())
}

fn input(name: &str, dtype: u8, length: u8) -> Vec<u8> {
    let ty = [integer(1, dtype), field(2, field(1, integer(1, length)))].concat();
    field(11, [field(1, name), field(2, field(1, ty))].concat())
}

fn output(name: &str) -> Vec<u8> {
    field(12, field(1, name))
}

fn initializer(name: &str, dtype: u8, length: u8, bytes: &[u8]) -> Vec<u8> {
    field(5, [integer(1, length), integer(2, dtype), field(8, name), field(9, bytes)].concat())
}

fn weight(name: &str, element: f32) -> Vec<u8> {
    initializer(name, FLOAT, 2, &element.to_le_bytes().repeat(2))
}

/// `y = If(go)`.
fn choice(then: &[u8], otherwise: &[u8]) -> Vec<u8> {
    let branch = |name: &str, graph: &[u8]| [field(1, name), field(6, graph)].concat();
    node("If", &["go"], "y", &[branch("then_branch", then), branch("else_branch", otherwise)])
}

/// A whole branch that multiplies `x` by a weight of its own.
fn scaled_by(name: &str, element: f32) -> Vec<u8> {
    [weight(name, element), node("Mul", &["x", name], "h", &[]), output("h")].concat()
}

/// A folder with the model of a graph from `x` to `y`, and with inputs in `yes` and `no`.
fn folder_with(graph: &[Vec<u8>], functions: &[u8]) -> Folder {
    let graph = [input("x", FLOAT, 2), graph.concat(), output("y")].concat();
    let opset = field(8, integer(2, 17));
    let folder = Folder::with("");
    folder.write("m.onnx", [&integer(1, 8), &field(7, graph), &opset, functions].concat());
    for (inputs, go) in [("yes", 1), ("no", 0)] {
        folder.write(&format!("{inputs}/go.npy"), npy("|b1", "False", "(1,)", &[go]));
        folder.write(&format!("{inputs}/x.npy"), floats("(2,)", &[1.0, 1.0]));
        folder.write(&format!("{inputs}/targets.npy"), floats("(2,)", &[0.0, 0.0]));
    }
    folder
}

/// The input `go` decides between a weight `w` of 2 and another of 100, which has this name.
fn gated(other: &str) -> Folder {
    let choice = choice(&scaled_by("w", 2.0), &scaled_by(other, 100.0));
    folder_with(&[input("go", BOOL, 1), choice], &[])
}

/// The first element of `y` with these inputs and weights.
fn inferred(folder: &Folder, inputs: &str, weights: &str) -> f32 {
    folder.succeeds(&format!("run m.onnx --inputs {inputs} --weights {weights} --outputs out"));
    elements(folder, "out/y.npy")[0]
}

#[test]
fn a_checkpoint_of_one_branch_applies_to_that_branch_alone() {
    let folder = gated("w");
    folder.succeeds(&format!("{TRAIN} --inputs yes --save saved"));
    let learnt = elements(&folder, "saved/y%2Fthen%2Fw.npy")[0];
    assert!(learnt < 2.0);
    assert_eq!(inferred(&folder, "yes", "saved"), learnt);
    assert_eq!(inferred(&folder, "no", "saved"), 100.0);
    for fix in ["", " --fix go=true"] {
        folder.succeeds(&format!("compile m.onnx --weights saved --emit c -o c{fix}"));
        assert!(folder.read("c/model.weights").chunks(4).any(|it| it == learnt.to_le_bytes()));
    }
}

#[test]
fn a_weight_of_a_function_has_one_name_whichever_call_is_imported() {
    let go = [field(1, "value"), field(5, [integer(2, BOOL), field(9, [1])].concat())].concat();
    let nodes =
        [node("Constant", &[], "go", &[go]), choice(&scaled_by("w", 2.0), &scaled_by("w", 3.0))];
    // A function has its nodes in field 7, where a graph has them in field 1.
    let nodes = nodes.map(|node| [&[7 << 3 | 2], &node[1..]].concat()).concat();
    let function = [field(1, "Scale"), field(4, "x"), field(5, "y"), nodes].concat();
    let calls = [node("Scale", &["x"], "a", &[]), node("Scale", &["x"], "y", &[])];
    let folder = folder_with(&calls, &field(25, function));
    for returned in ["a", "y"] {
        folder.succeeds(&format!("{TRAIN} --inputs yes --return {returned} --save {returned}"));
        assert_eq!(folder.list(returned)[0], "a%2Fy%2Fthen%2Fw.npy");
    }
}

#[test]
fn a_name_without_a_branch_loads_unless_it_could_mean_either() {
    let with_old_checkpoint = |folder: Folder| {
        folder.write("old/y%2Fw.npy", floats("(2,)", &[7.0, 7.0]));
        folder.write("old/y%2Fw.velocity.npy", floats("(2,)", &[10.0, 10.0]));
        folder
    };
    let never = initializer("go", BOOL, 1, &[0]);
    let constant = [never, choice(&scaled_by("w", 2.0), &scaled_by("w", 100.0))];
    let constant = with_old_checkpoint(folder_with(&constant, &[]));
    assert_eq!(inferred(&constant, "yes", "old"), 7.0);
    constant.succeeds(&format!("{TRAIN} --inputs yes --weights old --save old"));
    assert_eq!(constant.list("old"), ["y%2Felse%2Fw.npy", "y%2Felse%2Fw.velocity.npy"]);
    // The gradient alone is 7, so the old velocity has been read.
    assert!(elements(&constant, "old/y%2Felse%2Fw.velocity.npy")[0] > 10.0);

    let distinct = with_old_checkpoint(gated("v"));
    assert_eq!(inferred(&distinct, "yes", "old"), 7.0);
    assert_eq!(inferred(&distinct, "no", "old"), 100.0);

    let alike = with_old_checkpoint(gated("w"));
    for options in ["--inputs no", "--inputs yes --fix go=false"] {
        let run = format!("run m.onnx {options} --weights old --outputs out");
        alike.refuses(&run, &["which branch", "y%2Fthen%2Fw.npy"]);
    }
}

/// Checks the saves of a run that leaves out the weight whose files are `left_out`, after one that
/// has trained it.
fn check_second_save(folder: &Folder, first: &str, second: &str, left_out: &str) {
    let files = [format!("{left_out}.npy"), format!("{left_out}.velocity.npy")];
    let read = |saved: &str| files.each_ref().map(|file| folder.read(&format!("{saved}/{file}")));
    folder.succeeds(&format!("{first} --save saved"));
    let trained = read("saved");
    for saved in ["saved", "next"] {
        folder.succeeds(&format!("{second} --weights saved --save {saved}"));
        assert_eq!(read(saved), trained);
    }
    folder.succeeds(&format!("{second} --save saved"));
    let kept = folder.list("saved");
    assert!(kept.len() == 2 && files.iter().all(|file| !kept.contains(file)), "{kept:?}");
}

#[test]
fn a_save_keeps_a_weight_that_is_left_out_only_if_it_was_loaded() {
    let train = format!("{TRAIN} --inputs yes");
    check_second_save(&gated("w"), &train, &format!("{TRAIN} --inputs no"), "y%2Fthen%2Fw");

    let layers = [
        weight("v", 1.0),
        weight("w", 2.0),
        node("Mul", &["x", "v"], "a", &[]),
        node("Mul", &["a", "w"], "y", &[]),
    ];
    check_second_save(&folder_with(&layers, &[]), &train, &format!("{train} --return a"), "w");

    let text = folder_with(&[], &[]);
    text.write(
        "a.tuck",
        "graph main(x: f32[2], v: weight f32[2], w: weight f32[2]) {
  a = mul(x, v)
  y = mul(a, w)
  return y
}",
    );
    for file in ["yes/v.npy", "yes/w.npy"] {
        text.write(file, floats("(2,)", &[1.0, 2.0]));
    }
    let train = train.replace("m.onnx", "a.tuck");
    check_second_save(&text, &train, &format!("{train} --return a"), "w");
}

#[test]
fn external_data_is_protected_wherever_the_model_names_it() {
    let stored_in = |file: &str| {
        let location = field(13, [field(1, "location"), field(2, file)].concat());
        [integer(1, 2), integer(2, FLOAT), field(8, file), location, integer(14, 1)].concat()
    };
    let constant = [field(1, "value"), field(5, stored_in("constant"))].concat();
    let default = [field(1, "scale"), field(5, stored_in("default"))].concat();
    let graph = [
        node("Neg", &["x"], "a", &[]),
        field(5, stored_in("dense")),
        field(15, [field(1, stored_in("values")), field(2, stored_in("indices"))].concat()),
        node("Constant", &[], "c", &[constant]),
        input("go", BOOL, 1),
        choice(&field(5, stored_in("branch")), &scaled_by("w", 1.0)),
    ];
    let folder = folder_with(&graph, &field(25, [field(1, "F"), field(11, default)].concat()));
    for file in ["dense", "values", "indices", "constant", "branch", "default"] {
        folder.write(file, "precious");
        for part in ["--return a", "--fix go=false --return y"] {
            folder.refuses(&format!("compile m.onnx {part} -o {file}"), &["this command reads"]);
        }
        assert_eq!(folder.read(file), b"precious");
    }
}

#[test]
fn a_single_number_is_suggested_if_nothing_else_imports() {
    let graph = [
        initializer("one", INT64, 1, &1i64.to_le_bytes()),
        node("ArgMax", &["x"], "a", &[]),
        node("Range", &["one", "a", "one"], "y", &[]),
    ];
    let folder = folder_with(&graph, &[]);
    folder.refuses("compile m.onnx", &["`--return a`"]);
    folder.succeeds("compile m.onnx --return a");
}

#[test]
fn an_integer_is_not_fixed_to_a_float_that_may_have_been_rounded() {
    let folder = Folder::with("graph main(k: i64[]) {\n  y = neg(k)\n  return y\n}");
    folder.write("p.yaml", "extends: default\nfix: { k: -9007199254740993.0 }");
    for option in
        ["--fix k=9007199254740993.0", "--fix k=9.007199254740993e15", "--pipeline p.yaml"]
    {
        folder.refuses(&format!("compile a.tuck {option}"), &["rounded", "no point"]);
    }
    for (given, kept) in
        [("9007199254740993", "9007199254740993"), ("9007199254740991.0", "9007199254740991")]
    {
        let graph = folder.succeeds(&format!("compile a.tuck --fix k={given} --after 0"));
        assert!(graph.contains(kept), "{graph}");
    }
}
