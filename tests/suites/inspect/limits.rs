//! Each limit: that the manual states it, and what becomes of input just past it.

use std::fs::File;

use tuck_ir::{Limit, listed};

use crate::{Folder, says};

const COMPILE: &str = "compile m.tuck --pipeline p.yaml";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

fn graph(name: &str, ty: &str, body: &str) -> String {
    format!("graph {name}(x: {ty}) {{\n{body}\nreturn y\n}}\n")
}

/// An op of one input, as an item of a list.
fn op(name: &str, body: &str) -> String {
    format!("- {{ op: {name}, inputs: [x], body: '{body}' }}")
}

/// The sum of `count` ops, as calls of `f0`, `f1` and so on, of which each has twice the ops of the
/// last.
fn doublings(count: usize) -> String {
    let bits = (0..usize::BITS).filter(|bit| count >> bit & 1 == 1);
    bits.fold("x".into(), |inner, bit| format!("f{bit}({inner})"))
}

/// A TensorFlow Lite file of `count` tables: the model, and buffers that are all one empty table.
fn tflite_of_tables(count: usize) -> Vec<u8> {
    let buffers = count as u32 - 1;
    let pair = |low: u32, high: u32| low | high << 16;
    // The root's vtable places the version at 4, and the buffers at 8.
    let vtable = [pair(14, 12), pair(4, 0), 0, pair(8, 0)];
    let root = [16, 3, 4];
    let mut words = [&[24, u32::from_le_bytes(*b"TFL3")][..], &vtable, &root, &[buffers]].concat();
    words.extend((0..buffers).map(|index| 4 * (buffers - index + 1)));
    words.extend([pair(4, 4), 4]);
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Writes an input with `count` of what the limit counts, and gives the command that reads it.
fn input(folder: &Folder, limit: Limit, count: usize) -> String {
    let model = |ty: &str, body: &str| folder.write("m.tuck", &graph("main", ty, body));
    let pipeline = |text: &str| folder.write("p.yaml", &format!("passes: [lower]\n{text}\n"));
    let ops = |declarations: String, body: &str| {
        folder.write("ops.yaml", &declarations);
        pipeline("ops: [./ops.yaml]");
        model("f32[1]", body);
    };
    let doubling_ops = |levels: usize| {
        lines(levels, |at| {
            op(
                &format!("f{at}"),
                &at.checked_sub(1).map_or("neg(x)".into(), |at| format!("f{at}(f{at}(x))")),
            )
        })
    };
    let sparse = |name: &str| {
        File::create(folder.0.path().join(name)).unwrap().set_len(count as u64).unwrap()
    };
    pipeline("");
    match limit {
        Limit::ONNX_BYTES => {
            sparse("m.onnx");
            return "compile m.onnx".into();
        }
        Limit::TFLITE_TABLES => {
            std::fs::write(folder.0.path().join("m.tflite"), tflite_of_tables(count)).unwrap();
            return "compile m.tflite".into();
        }
        Limit::TEXT_BYTES => sparse("m.tuck"),
        Limit::TOKENS => folder.write("m.tuck", &",".repeat(count)),
        Limit::OPS => {
            let (whole, rest) = ((count - 1) / 4096, (count - 1) % 4096);
            let calls = lines(whole, |at| format!("v{} = f12(v{at})", at + 1));
            ops(doubling_ops(13), &format!("v0 = {}\n{calls}y = v{whole}", doublings(rest)));
        }
        Limit::BODY_OPS => ops(doubling_ops(14) + &op("large", &doublings(count)), "y = large(x)"),
        Limit::RANK => model(&format!("f32[{}]", listed(vec![1; count])), "y = neg(x)"),
        Limit::ELEMENTS => model("u8[1]", &format!("y = pad(x, pads=[0, {}])", count - 1)),
        Limit::TOTAL_BYTES => {
            let size = Limit::ELEMENTS.most;
            let whole = lines(count / (8 * size) - 1, |at| format!("v{at} = neg(x)"));
            let rest = format!("u8[{}]", count % (8 * size));
            folder.write(
                "m.tuck",
                &format!("graph main(x: f64[{size}], y: {rest}) {{\n{whole}return y\n}}\n"),
            );
        }
        Limit::EXPRESSION_DEPTH => {
            model("f32[1]", &format!("y = {}x{}", "neg(".repeat(count - 1), ")".repeat(count - 1)))
        }
        Limit::LIST_ITEMS => model("f32[1]", &format!("y = mul(x, len(range({count})))")),
        Limit::CALL_DEPTH => {
            let body = |at: usize| {
                if at == 0 { "y = neg(x)".into() } else { format!("y = g{}(x)", at - 1) }
            };
            let callees = lines(count, |at| graph(&format!("g{at}"), "f32[1]", &body(at)));
            folder.write("m.tuck", &(callees + &graph("main", "f32[1]", &body(count))));
        }
        Limit::DEFINITION_DEPTH => {
            let body = |at: usize| {
                if at + 1 == count { "neg(x)".into() } else { format!("g{}(x)", at + 1) }
            };
            ops(lines(count, |at| op(&format!("g{at}"), &body(at))), "y = g0(x)");
        }
        Limit::YAML_DEPTH => {
            pipeline(&format!(".deep: {}{}", "[".repeat(count - 1), "]".repeat(count - 1)))
        }
        Limit::YAML_NODES => {
            // The mapping, `passes` and its list, and the keys and lists of these three lines are
            // 10 nodes.
            let (whole, rest) = ((count - 10 - 999) / 1000, (count - 10 - 999) % 1000);
            let [part, aliases, rest] =
                [("0,", 999), ("*a,", whole), ("0,", rest)].map(|(item, times)| item.repeat(times));
            pipeline(&format!(".a: &a [{part}]\n.b: [{aliases}]\n.c: [{rest}]"));
        }
        Limit::INCLUDE_DEPTH => {
            let name = |at: usize| if at == 0 { "p.yaml".into() } else { format!("p{at}.yaml") };
            (0..count).for_each(|at| {
                folder.write(&name(at), &format!("passes: [include: ./{}]\n", name(at + 1)))
            });
            folder.write(&name(count), "passes: [own: { engine: lower }]\n");
        }
        Limit::INCLUDES => {
            folder.write("none.yaml", "passes: []\n");
            folder.write(
                "p.yaml",
                &format!("passes:\n{}", "  - include: ./none.yaml\n".repeat(count)),
            );
        }
        Limit::RESIZED_IN_C => {
            model("f32[1, 1, 2]", &format!("y = resize(x, sizes=[1, 1, {count}])"));
            return format!("{COMPILE} --emit c -o c");
        }
        Limit::TILES => pipeline(&format!("target: {{ tiles: {count} }}")),
        Limit::MEMORIES => {
            let memories = lines(count, |at| format!("    m{at}: {{}}"));
            pipeline(&format!("target:\n  memories:\n{memories}"));
        }
        Limit::PLACES => {
            let (whole, rest) = (count / Limit::TILES.most, count % Limit::TILES.most);
            let shares = format!("0:1 on 0:{} by 1, ", Limit::TILES.most).repeat(whole);
            let body =
                format!("layout x {{ {shares} }}\nbuffer y on 0:{rest} at 0 {{ }}\ny = neg(x) @ y");
            folder.write("m.tuck", &graph("main", "f32[1]", &body).replace("graph", "program"));
        }
        Limit::REPLICAS => return format!("{COMPILE} --replicas {count}"),
        _ => panic!("there is no input for the limit of {limit}"),
    }
    COMPILE.into()
}

/// The message of a refusal, without the breaks and the margins of its lines.
fn refusal(folder: &Folder, command: &str) -> String {
    folder.refusal(command).replace('│', "").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_manual_has_a_row_for_each_limit_and_no_other() {
    let page = include_str!("../../../docs/reference/limits.md");
    let page = page.split("\n## Growth").next().unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" |").next());
    let rows: Vec<_> = rows.filter(|&first| first != "Limit").collect();
    assert_eq!(rows, Limit::ALL.iter().map(Limit::to_string).collect::<Vec<_>>());
}

#[test]
fn input_just_past_a_limit_is_refused() {
    // The importer's own tests have the first two. The others refuse nothing, and are below.
    let apart = [Limit::UNROLLED_STEPS, Limit::IMPORT_WORK, Limit::FOLDING_WORK, Limit::FORMS];
    for &limit in Limit::ALL.iter().filter(|limit| !apart.contains(limit)) {
        let folder = Folder::with(&[]);
        let text = refusal(&folder, &input(&folder, limit, limit.most + 1));
        says(&text, &[&format!("is past the limit of {limit}"), "help: "]);
    }
}

#[test]
fn a_packing_problem_is_a_text_file_too() {
    let folder = Folder::with(&[]);
    input(&folder, Limit::TEXT_BYTES, Limit::TEXT_BYTES.most + 1);
    says(&refusal(&folder, "pack m.tuck"), &[&Limit::TEXT_BYTES.to_string()]);
}

/// The other limits take long to reach.
#[test]
fn input_at_a_limit_is_compiled() {
    let shapes = [Limit::RANK, Limit::ELEMENTS, Limit::TOTAL_BYTES, Limit::TILES, Limit::REPLICAS];
    let depths =
        [Limit::EXPRESSION_DEPTH, Limit::CALL_DEPTH, Limit::DEFINITION_DEPTH, Limit::YAML_DEPTH];
    for limit in shapes.into_iter().chain(depths).chain([Limit::INCLUDE_DEPTH, Limit::YAML_NODES]) {
        let folder = Folder::with(&[]);
        says(&folder.output(&input(&folder, limit, limit.most)), &["arena"]);
    }
}

#[test]
fn a_short_text_can_stand_for_too_much() {
    let aliases = lines(70, |at| format!(".a{}: &a{} [*a{at}]", at + 1, at + 1));
    let lists = lines(40, |at| format!("      l{} = [l{at}, l{at}]", at + 1));
    let op =
        format!("  - op: f\n    inputs: [x]\n    body: |\n      l0 = [1]\n{lists}      neg(x)\n");
    let far = lines(600, |at| format!("v{at} = neg(x) @ v{at} + {}", (1u64 << 48) - 1));
    let folder = Folder::with(&[
        (
            "loop.tuck",
            &graph("main", "f32[1]", "for i in 0:9000000 {\nv~$(i) = neg(x)\n}\ny = neg(x)"),
        ),
        (
            "sums.tuck",
            &graph(
                "main",
                "f32[1]",
                "y = mul(x, len([sum(range(1000000)) for _ in range(1000000)]))",
            ),
        ),
        (
            "far.tuck",
            &graph("main", "f32[1]", &format!("{far}y = neg(x)")).replace("graph", "plan"),
        ),
        ("f.tuck", &graph("main", "f32[1]", "y = f(x)")),
        ("f.yaml", &op),
        ("lists.yaml", "extends: default\nops: [./f.yaml]\n"),
        ("brackets.yaml", &"[".repeat(1000)),
        ("aliases.yaml", &format!("extends: default\n.a0: &a0 []\n{aliases}")),
    ]);
    for (command, limit) in [
        ("compile loop.tuck", Limit::TOKENS),
        ("compile sums.tuck", Limit::LIST_ITEMS),
        ("compile far.tuck", Limit::TOTAL_BYTES),
        ("compile f.tuck --pipeline lists.yaml", Limit::LIST_ITEMS),
        ("compile m.tuck --pipeline brackets.yaml", Limit::YAML_DEPTH),
        ("compile m.tuck --pipeline aliases.yaml", Limit::YAML_DEPTH),
    ] {
        says(&refusal(&folder, command), &[&limit.to_string()]);
    }
}

#[test]
fn c_asks_for_indices_as_wide_as_its_loops_need() {
    let reach = |body: &str| {
        let folder = Folder::with(&[("m.tuck", &graph("main", "f32[1, 1, 1024]", body))]);
        folder.run(0, "compile m.tuck --emit c -o c");
        let source = std::fs::read_to_string(folder.0.path().join("c/model.c")).unwrap();
        source
            .lines()
            .find_map(|line| line.strip_prefix("#if PTRDIFF_MAX < ")?.parse::<u64>().ok())
            .unwrap()
    };
    assert_eq!(reach("y = relu(x)"), 4096);
    // Neither of these takes many bytes.
    assert!(
        reach("y = reduce(expand(x, shape=[8388608, 1, 1024]), by='sum', axes=[0, 1, 2])")
            >= 1 << 33
    );
    assert!(
        reach("y = conv(x, f32[1, 1, 1] {2}, strides=[1048576], pads=[0, 8589934592])") >= 1 << 33
    );
}

#[test]
fn a_constant_that_takes_too_much_work_is_left_to_the_run() {
    let pooled = |window: usize| {
        let pool = format!(
            "max_pool(f32[1, 1, 1, 1] {{2}}, kernel_shape=[{window}, {window}], pads=[0, 0, {0}, {0}])",
            window - 1
        );
        Folder::with(&[("m.tuck", &graph("main", "f32[1]", &format!("y = add(x, {pool})")))])
            .output("compile m.tuck --emit ir")
    };
    assert!(!pooled(8).contains("max_pool"));
    says(&pooled(Limit::FOLDING_WORK.most.isqrt() + 1), &["max_pool", "lazy"]);
}

#[test]
fn rewriting_stops_at_the_limit_whatever_its_options() {
    // Each match makes many new forms, and some of them match in turn.
    let wrapped = |op: &str| format!("{}{op}(a){}", "neg(".repeat(30), ")".repeat(30));
    let rule = format!(
        "{{ name: grow, match: 'relu(a)', to: 'add(relu({}), relu({}))' }}",
        wrapped("abs"),
        wrapped("exp")
    );
    let pipeline = format!(
        "passes:\n  - grow: {{ engine: rewrite, rounds: 1000, growth: 1000000000, rules: [{rule}] }}\n  - lower\n"
    );
    let folder =
        Folder::with(&[("m.tuck", &graph("main", "f32[1]", "y = relu(x)")), ("p.yaml", &pipeline)]);
    says(
        &folder.run(0, COMPILE).1,
        &[&format!("stopped at the limit of {}", Limit::FORMS), "`grow`"],
    );
}
