//! The data of the memory map. The tests in `tests/suites/browser` try the page itself.

use serde_json::{Value, json};

use crate::{Folder, says};

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn range(range: &Value) -> std::ops::Range<usize> {
    serde_json::from_value(range.clone()).unwrap()
}

#[test]
fn a_member_is_cut_where_a_step_writes_over_it() {
    let model = "graph main(x: f32[16]) {\n  a = relu(x)\n  y = exp(a)\n  return y\n}";
    let folder = Folder::with(&[("r.tuck", model), ("p.yaml", "passes: [inplace, lower, pack]")]);
    let data = data(&folder.output("compile r.tuck --pipeline p.yaml --emit html"));
    let describe = |it: &Value| {
        let name = &data["tensors"][it["tensor"].as_u64().unwrap() as usize]["name"];
        assert_eq!(range(&it["bytes"]), 0..64);
        json!([name, it["columns"]["start"], it["columns"]["end"], it["role"], it["inPlace"]])
    };
    assert_eq!(
        Value::from_iter(items(&data["memories"][0]["rectangles"]).iter().map(describe)),
        json!([
            ["x", 0, 1, "input", false],
            ["a", 1, 2, "intermediate", true],
            ["y", 2, 4, "output", true]
        ])
    );
}

#[test]
fn the_rectangles_of_a_step_are_its_live_bytes_and_never_overlap() {
    let folder = Folder::with(&[]);
    std::fs::copy("tests/models/squeezenet1_1.onnx", folder.0.path().join("s.onnx")).unwrap();
    for model in ["m.tuck", "s.onnx", "s.onnx --pipeline smallest --budget 1MiB"] {
        let data = data(&folder.output(&format!("compile {model} --emit html")));
        let plan: Value =
            serde_json::from_str(&folder.output(&format!("compile {model} --emit json"))).unwrap();
        let memory = &data["memories"][0];
        assert_eq!(memory["bytes"], plan["arena_bytes"]);
        for (index, step) in items(&plan["steps"]).iter().enumerate() {
            let alive = items(&memory["rectangles"])
                .iter()
                .filter(|it| range(&it["columns"]).contains(&(index + 1)));
            assert!(
                alive.clone().any(|it| it["tensor"] == data["steps"][index]),
                "{model}: {step} isn't drawn"
            );
            let mut bytes: Vec<_> = alive.map(|it| range(&it["bytes"])).collect();
            bytes.sort_by_key(|bytes| bytes.start);
            assert!(bytes.is_sorted_by(|below, above| below.end <= above.start), "{model}: {step}");
            assert_eq!(
                bytes.iter().map(|bytes| bytes.len()).sum::<usize>(),
                step["live_bytes"],
                "{model}: {step}"
            );
        }
    }
}

#[test]
fn every_name_has_the_reasons_that_explain_gives() {
    let folder = Folder::with(&[]);
    let data = data(&folder.output("compile m.tuck --emit html"));
    let names: Vec<_> =
        items(&data["tensors"]).iter().map(|tensor| tensor["name"].as_str().unwrap()).collect();
    assert!(
        ["x", "w", "h", "three", "unused", "t", "y"].iter().all(|name| names.contains(name)),
        "{names:?}"
    );
    for (tensor, name) in items(&data["tensors"]).iter().zip(names) {
        let decisions =
            items(&tensor["sections"]).iter().flat_map(|section| items(&section["decisions"]));
        let messages =
            decisions.map(|index| &data["decisions"][index.as_u64().unwrap() as usize]["message"]);
        let texts = [&tensor["title"]]
            .into_iter()
            .chain(items(&tensor["rows"]).iter().flat_map(items))
            .chain(messages);
        says(
            &folder.output(&format!("explain m.tuck {name}")),
            &Vec::from_iter(texts.map(|it| it.as_str().unwrap())),
        );
    }
}

#[test]
fn the_same_model_gives_the_same_bytes() {
    let page = || Folder::with(&[]).output("compile m.tuck --emit html");
    assert_eq!(page(), page());
}
