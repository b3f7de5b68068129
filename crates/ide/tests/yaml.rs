//! The editor's answers for YAML files. In each text, `‸` marks the cursor.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tuck_config::BUILT_IN;
use tuck_driver::{Database, Host, Unread};
use tuck_ide::{Edit, FileContext, Language, Location, Settings, language};
use tuck_ir::Name;

const PIPELINE: &str = "/p/pipelines/main.yaml";
const PASS: &str = "/p/passes/mine.yaml";
const OPS: &str = "/p/gate.yaml";
const GATE: &str = "\
op: gate
doc: Gates.
inputs: [a, b]
attributes:
  k: { type: float, default: 1.0 }
body: |
  t = mul(b, k)
  mul(a, sigmoid(t))
";
const USER: &str =
    "ops: [../gate.yaml]\nparameters: { n: 3 }\npasses: [../passes/mine.yaml, lower]\n";
const PROGRAM: &str = "graph main(x: f32[256]) {\n  a = tanh(x)\n  b = exp(a)\n  return b\n}\n";

struct InMemory {
    files: BTreeMap<Name, String>,
}

impl Host for InMemory {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        self.files.get(path).map(|text| text.clone().into()).ok_or_else(|| "no such file".into())
    }

    fn built_in(&self) -> Vec<Name> {
        self.files.keys().filter(|path| path.starts_with(BUILT_IN)).cloned().collect()
    }
}

fn built_in() -> BTreeMap<Name, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut files = BTreeMap::new();
    for folder in ["pipelines", "pipelines/targets", "passes", "passes/ops", "passes/rules"] {
        for entry in fs::read_dir(root.join(folder))
            .unwrap()
            .map(Result::unwrap)
            .filter(|it| it.path().is_file())
        {
            let path = format!("{BUILT_IN}{folder}/{}", entry.file_name().display());
            files.insert(path.into(), fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

/// A workspace, whose first file is the one that is asked about.
struct Editor {
    db: Database,
    settings: Settings,
    paths: Vec<Name>,
    cursor: usize,
}

fn open(files: &[(&str, &str)]) -> Editor {
    let mut all = built_in();
    all.extend(files.iter().map(|(path, text)| (Name::from(*path), text.replace('‸', ""))));
    let paths = files.iter().map(|&(path, _)| path.into()).collect();
    let (_, first_text) = files[0];
    let cursor = first_text.find('‸').unwrap_or(0);
    Editor {
        db: Database::new(Arc::new(InMemory { files: all })),
        settings: Settings::default(),
        paths,
        cursor,
    }
}

fn yaml() -> &'static dyn Language {
    language(PIPELINE).unwrap()
}

impl Editor {
    fn source(&self) -> FileContext<'_> {
        let path = &self.paths[0];
        FileContext {
            db: &self.db,
            settings: &self.settings,
            workspace: &self.paths,
            path,
            text: self.db.text(path).unwrap(),
        }
    }

    fn at(&self, place: &Location) -> &str {
        &self.db.text(&place.file).unwrap()[place.span.clone()]
    }

    /// The marked text of each problem, and what its first fix writes.
    fn marks(&self) -> Vec<String> {
        let mark = |problem: tuck_ide::Problem| {
            let fix = problem.fixes.first().map(|fix| &fix.edits[0]);
            let fix = fix.map(|edit| format!(" ({} → {})", self.at(&edit.location), edit.text));
            format!("{}{}", &self.source().text[problem.span], fix.unwrap_or_default())
        };
        yaml().problems(self.source()).into_iter().map(mark).collect()
    }

    fn applied(&self, path: &str, edits: &[Edit]) -> String {
        let mut text = self.db.text(&path.into()).unwrap().to_string();
        for edit in edits.iter().rev().filter(|edit| *edit.location.file == *path) {
            text.replace_range(edit.location.span.clone(), &edit.text);
        }
        text
    }
}

fn rule(lines: &str) -> String {
    format!("engine: rewrite\nrules:\n  - name: r\n    {lines}\n")
}

#[test]
fn typos_are_marked_and_fixed() {
    for (path, text, expected) in [
        (PIPELINE, "passes:\n  - fold\n  - inplce\n".into(), "inplce (inplce → inplace)"),
        (
            PIPELINE,
            "\u{feff}doc: é𝄞\r\npasses:\r\n  - pack: { algn: 4 }\r\n".into(),
            "algn (algn → align)",
        ),
        (
            PIPELINE,
            "passes:\n  - pack:{align: 64}".into(),
            "pack:{align (pack:{align → pack: {align)",
        ),
        (PIPELINE, "passes:\n  - mine: { engin: fold }".into(), "engin (engin → engine)"),
        (PASS, "engin: rewrite\nrules: []".into(), "engin (engin → engine)"),
        (PASS, rule("match: exp(x)\n    to: cast(x, to=f166)"), "f166 (f166 → f16)"),
        (PIPELINE, "pases: [fold]".into(), "pases (pases → passes)"),
        (
            PIPELINE,
            "passes:\n  - inplace: { priorities: { rleu.0: 1 } }".into(),
            "rleu.0 (rleu → relu)",
        ),
        (PIPELINE, "passes: [fold, ./gone.yaml]".into(), "./gone.yaml"),
        (PASS, rule("match: \"tnah(x)\"\n    to: x"), "tnah (tnah → tanh)"),
        (
            PASS,
            rule("match: exp(x)\n    to: |\n      é = x\n      reshape(é, shpe=[1])"),
            "shpe (shpe → shape)",
        ),
        ("/p/passes/ops/g.yaml", GATE.replace("sigmoid", "sigmod"), "sigmod (sigmod → sigmoid)"),
        ("/p/pipelines/targets/t.yaml", "alignment: 4\nmemry: 1".into(), "memry (memry → memory)"),
    ] {
        assert_eq!(open(&[(path, &text)]).marks(), [expected], "{text}");
    }
    assert_eq!(open(&[(PIPELINE, "passes: [fold\n")]).marks().len(), 1);
}

#[test]
fn other_tools_files_get_no_answers() {
    for text in [
        "engine: mysql\nport: 1",
        "extends: default\nrules: { a: b }",
        "inputs: { a: 1 }",
        "a: [",
        "",
    ] {
        assert_eq!(open(&[("/p/ci.yaml", text)]).marks(), [""; 0], "{text}");
    }
    assert_eq!(open(&[("/p/x.yaml", "passes: [flod]")]).marks().len(), 1);
    assert_eq!(open(&[(OPS, "a: ["), (PIPELINE, USER)]).marks().len(), 1);
    assert_eq!(
        open(&[("/p/x.yaml", "a: 1"), ("/p/a.tuck", "# pipeline: ./x.yaml\n")]).marks(),
        ["a"]
    );
}

#[test]
fn a_pass_has_the_ops_and_parameters_of_its_pipeline() {
    let pass = rule("match: gate(x, y)\n    to: gate(x, y)\nrounds: $n");
    assert_eq!(open(&[(PASS, &pass), (PIPELINE, USER), (OPS, GATE)]).marks(), [""; 0]);
    assert_eq!(open(&[(PASS, &pass)]).marks(), ["$n"]);
}

#[test]
fn a_fault_shows_at_both_ends_of_an_include() {
    let pass = rule("match: tnah(x)\n    to: x");
    let outer = open(&[(PIPELINE, USER), (PASS, &pass), (OPS, GATE)]);
    assert_eq!(outer.marks(), ["../passes/mine.yaml (tnah → tanh)"]);
    assert_eq!(outer.at(&yaml().problems(outer.source())[0].related[0].location), "tnah");
    let inner = open(&[(PASS, &pass), (PIPELINE, USER), (OPS, GATE)]);
    assert_eq!(
        inner.at(&yaml().problems(inner.source())[0].related[0].location),
        "../passes/mine.yaml"
    );
}

#[test]
fn hovers_give_docs() {
    for (path, text, expected) in [
        (PIPELINE, "passes: [pa‸ck]".into(), "never alive together"),
        (
            PIPELINE,
            "passes:\n  - schedule: { eff‸ort: 1 }\n  - pack: { a\n".into(),
            "partial orders",
        ),
        (
            PIPELINE,
            "extends: default\nedits:\n  - { override: pack, with: { eff‸ort: 1 } }".into(),
            "quick packings",
        ),
        (PIPELINE, "extends: default\nedits:\n  - remove: fu‸se".into(), "max_ops"),
        (PIPELINE, "target: c‸pu".into(), "alignment: 64"),
        (PIPELINE, "passes: [fit: { moves: [sp‸lit] }]".into(), "piece by piece"),
        (PASS, "engine: fo‸ld".into(), "all constants"),
        (PASS, rule("match: x\n    when: >-\n      é == 1 and\n      ra‸nk(x) == 1"), "rank("),
        (PASS, rule("match: 'flatten(x, ax‸is=a)'"), "make the rows"),
    ] {
        let editor = open(&[(path, &text)]);
        let hover = yaml()
            .hover(editor.source(), editor.cursor)
            .unwrap_or_else(|| panic!("no hover in {text}"));
        assert!(
            hover.markdown.contains(expected) && hover.span.contains(&editor.cursor),
            "{text}: {hover:?}"
        );
    }
}

#[test]
fn half_typed_text_is_completed() {
    for (text, label, line) in [
        ("‸".into(), "passes", "passes: "),
        ("passes:\n  - inp‸\n  - lower".into(), "inplace", "  - inplace"),
        ("passes:\n  - ‸".into(), "../passes/mine.yaml", "  - ../passes/mine.yaml"),
        ("passes: [fold, sch‸".into(), "schedule", "passes: [fold, schedule"),
        ("doc: é\r\npasses:\r\n  - pack: { al‸\r\n  - x".into(), "align", "  - pack: { align: "),
        ("passes:\n  - inplace:\n      re‸\n      rounds: 1".into(), "reorder", "      reorder: "),
        ("passes:\n  - inplace:\n      reorder: ‸".into(), "true", "      reorder: true"),
        ("passes:\n  - inplace:\n      priorities:\n        re‸".into(), "relu", "        relu: "),
        (
            "parameters: { n: 1 }\npasses:\n  - pack: { align: $‸ }".into(),
            "$n",
            "  - pack: { align: $n }",
        ),
        ("extends: sm‸".into(), "smallest", "extends: smallest"),
        ("target: ‸\npasses: []".into(), "cpu", "target: cpu"),
        ("extends: smallest\nedits:\n  - after: ‸".into(), "fit", "  - after: fit"),
        ("engine: ‸".into(), "rewrite", "engine: rewrite"),
        (rule("match: \"add(x, ne‸"), "neg", "    match: \"add(x, neg"),
        (rule("match: neg(x) ov‸"), "over", "    match: neg(x) over"),
        (rule("match: neg(xs)\n    to: neg(xs) over x‸"), "xs", "    to: neg(xs) over xs"),
        (rule("match: transpose(x, p‸"), "perm", "    match: transpose(x, perm="),
        (
            rule("match: neg(first)\n    to: |\n      t = exp(fi‸)\n      t"),
            "first",
            "      t = exp(first)",
        ),
    ] {
        let path = if text.starts_with("engine") { "/p/passes/new.yaml" } else { PIPELINE };
        let editor = open(&[(path, &text), (PASS, "engine: fold")]);
        let offers = yaml().completions(editor.source(), editor.cursor);
        let labels = Vec::from_iter(offers.iter().map(|offer| &offer.label));
        let offer = offers
            .iter()
            .find(|offer| offer.label == label)
            .unwrap_or_else(|| panic!("{text}: {labels:?}"));
        let location = Location { file: path.into(), span: offer.span.clone() };
        let done = editor.applied(path, &[Edit { location, text: offer.text.clone() }]);
        assert!(done.lines().any(|it| it == line), "{done}");
    }
}

#[test]
fn definitions_are_found_across_files() {
    for (text, file, name) in [
        (rule("match: ga‸te(x, y)"), OPS, "gate"),
        (rule("match: gate(x, y, ‸k=z)"), OPS, "k"),
        (rule("match: flat‸ten(x)"), "<built-in>/passes/ops/shapes.yaml", "flatten"),
        (rule("match: neg(abc)\n    to: a‸bc"), PASS, "abc"),
        ("engine: rewrite\nrounds: $‸n".into(), PIPELINE, "n"),
        ("engine: rewrite\nrules: [simp‸lify]".into(), "<built-in>/passes/simplify.yaml", ""),
    ] {
        let editor = open(&[(PASS, &text), (PIPELINE, USER), (OPS, GATE)]);
        let found = yaml()
            .definition(editor.source(), editor.cursor)
            .unwrap_or_else(|| panic!("none in {text}"));
        assert_eq!((&*found.file, editor.at(&found)), (file, name));
    }
}

#[test]
fn an_op_is_renamed_in_every_file() {
    let pass = rule("match: ga‸te(gate, y)\n    to: gate");
    let program = "# pipeline: pipelines/main.yaml\n\
        graph gate(x: f32[2]) {\n  y = gate(x, x)\n  return y\n}\n";
    let editor = open(&[(PASS, &pass), (PIPELINE, USER), (OPS, GATE), ("/p/a.tuck", program)]);
    let edits = yaml().rename(editor.source(), editor.cursor, "valve").unwrap();
    assert_eq!(editor.applied(PASS, &edits), rule("match: valve(gate, y)\n    to: gate"));
    assert_eq!(editor.applied(OPS, &edits), GATE.replace("op: gate", "op: valve"));
    assert_eq!(editor.applied("/p/a.tuck", &edits), program.replace("= gate", "= valve"));
    assert_eq!(yaml().references(editor.source(), editor.cursor).len(), 3);
    assert!(yaml().rename(editor.source(), editor.cursor, "relu").is_err());
}

#[test]
fn a_rename_that_could_miss_a_use_is_refused() {
    let broken = rule("match: \"gate(x,");
    let other = "/p/pipelines/other.yaml";
    let files = [
        (other, "ops: [../gate.yaml]\npasses: [inplace: { priorities: { ga‸te: 1 } }]"),
        (PIPELINE, USER),
    ];
    let editor = open(&[files[0], files[1], (PASS, &broken), (OPS, GATE)]);
    assert!(
        yaml()
            .rename(editor.source(), editor.cursor, "valve")
            .unwrap_err()
            .contains("not valid YAML")
    );
}

#[test]
fn a_variable_is_renamed_within_its_rule() {
    let text = |x: &str| {
        rule(&format!(
            "match: add({x}, y)\n    to: \"add(y, {x})\"\n  - {{ name: s, match: neg(x), to: x }}"
        ))
    };
    let editor = open(&[(PASS, &text("x").replacen("(x", "(‸x", 1))]);
    assert_eq!(
        editor.applied(PASS, &yaml().rename(editor.source(), editor.cursor, "z").unwrap()),
        text("z")
    );
    for taken in ["y", "if", "a b", ""] {
        assert!(yaml().rename(editor.source(), editor.cursor, taken).is_err(), "{taken}");
    }
}

#[test]
fn a_parameter_is_renamed_where_it_is_used() {
    let editor =
        open(&[(PIPELINE, &USER.replace("n:", "‸n:")), (PASS, "engine: rewrite\nrounds: $n")]);
    let edits = yaml().rename(editor.source(), editor.cursor, "count").unwrap();
    assert_eq!(editor.applied(PASS, &edits), "engine: rewrite\nrounds: $count");
    assert_eq!(editor.applied(PIPELINE, &edits), USER.replace("n:", "count:"));
}

#[test]
fn rules_are_listed_under_their_pass() {
    let text = "passes:\n  - fold\n  - simplify:\n      rules:\n        \
        - name: r\n          to: x\n  - lower\n";
    let symbols = yaml().symbols(open(&[(PIPELINE, text)]).source());
    assert_eq!(Vec::from_iter(symbols.iter().map(|it| &*it.name)), ["fold", "simplify", "lower"]);
    assert_eq!(symbols[1].children[0].name, "r");
}

#[test]
fn formatting_keeps_comments_and_strings() {
    let editor = open(&[(
        PASS,
        &rule("match: pad( x,y , mode = 'a  b' )  # why  \n    when: rank(x)==-1\n\n"),
    )]);
    let expected = rule("match: pad(x, y, mode='a  b')  # why\n    when: rank(x) == -1");
    assert_eq!(yaml().formatted(editor.source()), Some(expected));
    assert_eq!(yaml().formatted(open(&[(PASS, "rules: [")]).source()), None);
}

#[test]
fn each_pass_has_a_lens() {
    let text = "passes:\n  - repeat: { passes: [fold] }\n  - inplace\n  - include: ./end.yaml\n";
    let files = [
        (PIPELINE, text),
        ("/p/pipelines/end.yaml", "passes: [lower, pack]"),
        ("/p/a.tuck", PROGRAM),
    ];
    let editor = open(&files);
    let lenses = yaml().lenses(editor.source());
    let shown = Vec::from_iter(
        lenses.iter().map(|lens| format!("{} | {}", &text[lens.span.clone()], lens.title)),
    );
    assert_eq!(shown[0], "passes | a.tuck: peak 2.00 KiB as read");
    assert_eq!(shown[1..3], ["repeat | peak 2.00 KiB", "inplace | peak 1.00 KiB (-1.00 KiB)"]);
    assert_eq!(shown[4], "./end.yaml | pack: peak 1.00 KiB, arena 1.00 KiB");
    assert!(
        yaml().lowered(editor.source(), text.find("inplace")).unwrap().contains("main.yaml\nplan")
    );
    let alone = yaml().lenses(open(&files[..2]).source());
    assert!(matches!(&alone[..], [lens] if lens.needs_model));
}

#[test]
fn built_in_files_are_formatted_already() {
    for (path, text) in built_in() {
        assert_eq!(
            yaml().formatted(open(&[(&path, &text)]).source()).as_ref(),
            Some(&text),
            "{path}"
        );
    }
}

#[test]
fn every_prefix_of_a_file_is_answered_within_its_text() {
    let whole = "\u{feff}.a: &a { to: 'é' }\r\n\
        passes:\r\n  - simplify:\r\n      rules: [{ <<: *a, match: \"f(é)\" }]\r\n";
    let mut editor = open(&[(PIPELINE, "")]);
    for text in whole.char_indices().map(|(end, _)| &whole[..end]) {
        editor.db.set_file(PIPELINE, text);
        let source = editor.source();
        let end = text.len();
        let mut spans = Vec::from_iter(yaml().problems(source).into_iter().map(|it| it.span));
        spans.extend(yaml().completions(source, end).into_iter().map(|it| it.span));
        spans.extend(yaml().hover(source, end).map(|it| it.span));
        spans.extend(yaml().symbols(source).into_iter().map(|it| it.span));
        assert!(spans.into_iter().all(|span| text.get(span).is_some()), "{text}");
    }
}

#[test]
fn one_misspelt_pass_hides_no_other() {
    let marks =
        open(&[(PIPELINE, "passes:\n  - flod\n  - inplce: {}\n  - ./gone.yaml\n  - lower\n")])
            .marks();
    assert_eq!(marks, ["flod (flod → fold)", "inplce (inplce → inplace)", "./gone.yaml"]);
}

#[test]
fn a_graph_is_not_renamed_with_the_op_that_it_hides() {
    let graph =
        |name: &str| format!("graph {name}(x: f32[2]) {{\n  y = gate(x, x, k=2)\n  return y\n}}\n");
    let ops = GATE.replace("gate", "ga‸te");
    let program = graph("gate") + &graph("main");
    let editor = open(&[(OPS, &ops), (PIPELINE, USER), ("/p/a.tuck", &program)]);
    let edits = yaml().rename(editor.source(), editor.cursor, "valve").unwrap();
    assert_eq!(editor.applied("/p/a.tuck", &edits), program.replacen("= gate", "= valve", 1));
    assert!(
        yaml()
            .rename(editor.source(), editor.cursor, "main")
            .unwrap_err()
            .contains("already has a graph")
    );
}

#[test]
fn an_unsaved_model_goes_by_its_title() {
    let editor = open(&[(PIPELINE, "passes: [fold]"), ("/p/<untitled:Untitled-1>.tuck", PROGRAM)]);
    assert_eq!(yaml().lenses(editor.source())[0].title, "Untitled-1: peak 2.00 KiB as read");
}

const TWO_ROOTS: &str = "\
engine: rewrite
rules:
  - name: both
    match: { t: tanh(x), e: exp(t) }
    to: t = tanh(x); e = exp(t)
    always: true
  - { name: narrow, match: exp(x), when: rank(x) == 2, to: x }
";

#[test]
fn each_rule_has_a_lens_and_a_hover_with_its_counts() {
    let files = [(PASS, TWO_ROOTS), (PIPELINE, USER), (OPS, GATE), ("/p/a.tuck", PROGRAM)];
    let editor = open(&files);
    let titles = Vec::from_iter(yaml().lenses(editor.source()).into_iter().map(|lens| lens.title));
    assert_eq!(titles, ["a.tuck: 1 matched, 1 chosen", "a.tuck: 0 matched, 0 chosen"]);

    let offset = TWO_ROOTS.find("narrow").unwrap();
    assert!(yaml().hover(editor.source(), offset).is_some());
    let hover = yaml().plan_hover(editor.source(), offset).unwrap();
    assert!(hover.contains("Missed `b`: the condition `rank(x) == 2` is false"), "{hover}");
}

#[test]
fn a_root_is_renamed_in_the_pattern_and_the_replacement() {
    let editor = open(&[(PASS, TWO_ROOTS)]);
    assert!(yaml().problems(editor.source()).is_empty());
    let root = TWO_ROOTS.find("t: tanh").unwrap();
    assert_eq!(yaml().rename(editor.source(), root, "u").unwrap().len(), 4);
    let variable = TWO_ROOTS.find("x); e").unwrap();
    let definition = yaml().definition(editor.source(), variable).unwrap();
    assert_eq!(definition.span.start, TWO_ROOTS.find("x), e").unwrap());
}
