//! What an editor learns of `.tuck` files. In each text, `¦` marks the cursor.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tuck_config::BUILT_IN;
use tuck_driver::{Database, Host, Unread};
use tuck_ide::{Edit, FileContext, Hint, Language, Settings, language};
use tuck_ir::{Name, Severity};

const PATH: &str = "/project/model.tuck";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The files under a folder of the repository, relative to its root.
fn files(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    let paths = entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()));
    let mut all: Vec<_> = paths
        .flat_map(|path| if root().join(&path).is_dir() { files(&path) } else { vec![path] })
        .collect();
    all.sort();
    all
}

struct BuiltIn;

impl Host for BuiltIn {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        let path = path.strip_prefix(BUILT_IN).ok_or("there is no such file")?;
        fs::read(root().join(path)).map(Bytes::from).map_err(Unread::from)
    }

    fn built_in(&self) -> Vec<Name> {
        ["passes", "pipelines"]
            .into_iter()
            .flat_map(files)
            .map(|path| format!("{BUILT_IN}{path}").into())
            .collect()
    }
}

struct Editor {
    db: Database,
    settings: Settings,
    /// The program, and then the other files of the workspace.
    paths: Vec<Name>,
    text: String,
    cursor: usize,
    queries: Arc<Mutex<Vec<String>>>,
}

fn tuck() -> &'static dyn Language {
    language(PATH).unwrap()
}

fn open(marked: &str) -> Editor {
    let queries = Arc::<Mutex<Vec<String>>>::default();
    let log = queries.clone();
    let db =
        Database::observed(Arc::new(BuiltIn), move |query| log.lock().unwrap().push(query.into()));
    let mut editor = Editor {
        db,
        settings: Settings::default(),
        paths: vec![PATH.into()],
        text: String::new(),
        cursor: 0,
        queries,
    };
    editor.write(marked);
    editor
}

/// A graph of these lines, which define `y`.
fn graph(lines: &str) -> String {
    format!("graph main(x: f32[8, 64], w: weight f32[64, 64]) {{\n  {lines}\n  return y\n}}\n")
}

const MINE: &str = "# pipeline: ./mine.yaml\n";
const SCALE: &str =
    "op: scale\ninputs: [a]\nattributes:\n  k: { type: float, default: 2.0 }\nbody: mul(a, k)\n";
const SMALL: &str = "graph small(a: f32[8, 64]) {\n  b = neg(a)\n  return b\n}\n";

const PIECES: &str = "graph main(x: f32[4, 16], w: weight f32[16, 16]) {
  whole h(x: f32[4, 16], w: f32[16, 16]) = matmul(x, w)
  for i in 0:4 {
    x~$(i) = cut(x, axis=0, start=$(i), end=$(1 + i))
    h~$(i) = piece h[$(i):$(1 + i), 0:16](x~$(i), w)
  }
  y = join(h~0, h~1, h~2, h~3, axis=0)
  return y
}
";

impl Editor {
    fn write(&mut self, marked: &str) -> &Self {
        (self.text, self.cursor) = (marked.replace('¦', ""), marked.find('¦').unwrap_or(0));
        self.db.set_file(PATH, self.text.clone());
        self
    }

    fn save(&mut self, path: &str, text: &str) {
        self.db.set_file(path, text.to_string());
        self.paths.push(path.into());
    }

    /// Adds `mine.yaml`, which declares the op `scale` and keeps `x`.
    fn with_pipeline(mut self) -> Self {
        self.save("/project/ops.yaml", SCALE);
        self.save(
            "/project/mine.yaml",
            "extends: default\nparameters: { n: 1 }\nops: [./ops.yaml]\nkeep: [x]\n",
        );
        self
    }

    fn messages(&self) -> String {
        let all =
            tuck().problems(self.source()).into_iter().chain(tuck().plan_problems(self.source()));
        all.map(|problem| problem.message + "\n").collect()
    }

    /// The name of each graph that has a lens.
    fn measured(&self) -> Vec<&str> {
        tuck().lenses(self.source()).into_iter().map(|lens| &self.text[lens.span]).collect()
    }

    fn source(&self) -> FileContext<'_> {
        FileContext {
            db: &self.db,
            settings: &self.settings,
            workspace: &self.paths,
            path: &self.paths[0],
            text: &self.text,
        }
    }

    /// The marked text and the code of each problem.
    fn problems(&self) -> Vec<(&str, &str)> {
        tuck()
            .problems(self.source())
            .into_iter()
            .map(|problem| (&self.text[problem.span], problem.code))
            .collect()
    }

    fn hover(&self) -> String {
        tuck().hover(self.source(), self.cursor).map_or(String::new(), |hover| hover.markdown)
    }

    fn offers(&self) -> Vec<String> {
        tuck().completions(self.source(), self.cursor).into_iter().map(|offer| offer.text).collect()
    }

    fn edited(&self, edits: &[Edit]) -> String {
        let mut text = self.text.clone();
        for edit in edits.iter().rev() {
            text.replace_range(edit.location.span.clone(), &edit.text);
        }
        text
    }

    fn renamed(&self, name: &str) -> Result<String, String> {
        tuck().rename(self.source(), self.cursor, name).map(|edits| self.edited(&edits))
    }

    fn hinted(&self, hints: &[Hint]) -> String {
        let mut text = self.text.clone();
        for hint in hints.iter().rev() {
            text.insert_str(hint.offset, &format!("«{}»", hint.label));
        }
        text
    }

    /// The line number of an offset, from 0.
    fn line(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count()
    }
}

#[test]
fn every_graph_has_its_problems_with_related_places() {
    let editor = open(&format!(
        "graph other(a: f32[2]) {{\n  b = neg(c)\n  return b\n}}\n{}",
        graph("y = relu(x)\n  y = neg(x)")
    ));
    assert_eq!(editor.problems(), [("c", "unknown-name"), ("y", "program")]);
    let tuck_ide::RelatedPlace { location: first, text: words } =
        &tuck().problems(editor.source())[1].related[0];
    assert_eq!((editor.line(first.span.start), &**words), (5, "first here"));
}

#[test]
fn a_half_typed_line_spoils_no_other() {
    let mut editor = open("");
    for half in ["a =", "a = relu(", "a = add(x, ", "a = `open"] {
        editor.write(&graph(&format!("{half}\n  b = neg(x)\n  ¦y = relu(b)")));
        let lines: Vec<_> = tuck()
            .problems(editor.source())
            .iter()
            .map(|fault| editor.line(fault.span.start))
            .collect();
        assert_eq!(lines, [1], "{half}");
        assert!(editor.hover().contains("y: f32[8, 64]"), "{half}");
    }
    assert!(editor.write(&graph("y = add(¦x,")).hover().contains("x: f32[8, 64]"));
}

#[test]
fn a_quick_fix_corrects_each_kind_of_typo() {
    let mut editor = open("");
    for (right, meant, written) in [
        (graph("y = relu(x)"), "relu", "rleu"),
        (graph("hidden = relu(x)\n  y = neg(hidden)"), "(hidden", "(hiden"),
        (graph("y = softmax(x, axis=0)"), "axis", "axsi"),
        (graph("y = gelu(x, approximate='tanh')"), "tanh", "tahn"),
        (graph("y = cast(x, to=f16)"), "f16", "float16"),
        (graph("y = cast(x, to=f16)"), "f16", "f166"),
        (graph("y = gelu(x, approximate='tanh')"), "'tanh'", "tahn"),
        (graph("y = relu(x)"), "return", "retrun"),
        (format!("# stage: fuse\n{}", graph("y = relu(x)")), "fuse", "fuze"),
        (graph("`a/long` = relu(x)\n  y = neg(`a/long`)"), "(`a/long`", "(`a/lng`"),
        (format!("# pipeline: reference\n{}", graph("y = relu(x)")), "reference", "refrence"),
    ] {
        let editor = editor.write(&right.replace(meant, written));
        let problems = tuck().problems(editor.source());
        assert_eq!(
            problems[0].fixes.first().map(|fix| editor.edited(&fix.edits)),
            Some(right),
            "{problems:?}"
        );
    }
}

#[test]
fn the_header_or_the_settings_choose_the_ops() {
    let mut editor = open(&graph("y = tw¦ice(x)"));
    editor.db.set_file(
        "/project/ops.yaml",
        "op: twice\ndoc: Doubles it.\ninputs: [x]\nbody: add(x, x)\n",
    );
    editor.db.set_file(
        "/project/mine.yaml",
        "ops: [./ops.yaml]\npasses: [inplace, schedule, lower, pack]\n",
    );
    assert_eq!(editor.problems(), [("twice", "unknown-op")]);
    editor.settings.pipeline = "/project/mine.yaml".into();
    assert_eq!(editor.problems(), []);

    editor.settings = Settings::default();
    editor.write(&format!(
        "# note: not a setting\n# pipeline: ./mine.yaml\n{}",
        graph("y = tw¦ice(x)")
    ));
    assert_eq!(editor.problems(), []);
    assert!(editor.hover().contains("Doubles it."));
    let declared = tuck().definition(editor.source(), editor.cursor).unwrap();
    assert_eq!((&*declared.file, declared.span), ("/project/ops.yaml", 4..9));

    editor.db.set_file("/project/mine.yaml", "passes: [inplce]\n");
    assert_eq!(editor.problems(), [("./mine.yaml", "unknown-name")]);
    assert_eq!(
        &*tuck().problems(editor.source())[0].related[0].location.file,
        "/project/mine.yaml"
    );
}

#[test]
fn hovers_give_types_and_docs() {
    let mut editor = open("");
    for (text, wanted) in [
        (graph("y = matmul(x, ¦w)"), "16.00 KiB (16,384 bytes) in 4096 elements, a weight"),
        (graph("y = soft¦max(x)"), "softmax(x)"),
        (graph("y = softmax(x,\n    ax¦is=0)"), "attribute of `softmax`"),
        (graph("y = cast(x, to=¦i8)"), "from -128 to 127"),
        (PIECES.replace("piece h", "piece ¦h"), "h: f32[4, 16]"),
        (PIECES.replace("(x~$", "(¦x~$"), "x~0: f32[1, 16]"),
    ] {
        let hover = editor.write(&text).hover();
        assert!(hover.contains(wanted), "{hover}");
    }
}

#[test]
fn quick_answers_read_an_edit_once_and_run_no_pass() {
    let mut editor = open(&graph("y = relu(x)"));
    editor.problems();
    editor.write(&graph("¦y = relu(relu(x))"));
    editor.queries.lock().unwrap().clear();
    assert!(editor.problems().is_empty() && !editor.hover().is_empty());
    assert_eq!(tuck().hints(editor.source(), 0..editor.text.len()).len(), 1);
    assert_eq!(*editor.queries.lock().unwrap(), ["parse", "syntax", "elaboration"]);
    assert_eq!(tuck().lenses(editor.source()).len(), 1);
    assert_eq!(
        editor.queries.lock().unwrap().iter().filter(|query| *query == "elaboration").count(),
        1
    );
}

#[test]
fn hints_and_hovers_tell_the_plan() {
    let editor = open(&graph(
        "h = matmul(x, w)\n  ¦a = softmax(h)\n  b = matmul(a, w)\n  \
         c = add(b, h)\n  y: f32[512] = reshape(c, shape=[512])",
    ));
    let all = 0..editor.text.len();
    let types = editor.hinted(&tuck().hints(editor.source(), all.clone()));
    assert!(types.contains("h«: f32[8, 64]» =") && types.contains("y: f32[512] ="), "{types}");
    let choices = editor.hinted(&tuck().plan_hints(editor.source(), all));
    assert!(
        choices.contains("softmax(h)«not in place»") && choices.contains("«view of c»"),
        "{choices}"
    );
    let hover = tuck().plan_hover(editor.source(), editor.cursor).unwrap();
    assert!(
        ["**place**: bytes", "**reserved**", "not in place", "`h`"]
            .iter()
            .all(|fact| hover.contains(fact)),
        "{hover}"
    );
}

#[test]
fn each_graph_has_a_lens_and_a_program() {
    let editor = open(&format!(
        "graph small(a: f32[16]) {{\n  ¦b = neg(a)\n  return b\n}}\n{}",
        graph("y = matmul(x, w)")
    ));
    let titles: Vec<_> =
        tuck().lenses(editor.source()).into_iter().map(|lens| lens.title).collect();
    assert_eq!(
        titles,
        ["arena 64 B · peak 64 B at b · 1 step", "arena 4.00 KiB · peak 4.00 KiB at y · 1 step"]
    );
    assert!(
        tuck().lowered(editor.source(), Some(editor.cursor)).unwrap().contains("neg(a) over a")
    );
    assert!(tuck().lowered(editor.source(), None).unwrap().contains("matmul(x, w)"));
}

#[test]
fn an_unsafe_plan_is_a_slow_problem() {
    let editor =
        open("plan main(x: f32[16]) {\n  a = relu(x) over x @ x\n  y = add(a, x)\n  return y\n}\n");
    assert_eq!(editor.problems(), []);
    let problem = &tuck().plan_problems(editor.source())[0];
    assert_eq!((problem.severity, editor.line(problem.span.start)), (Severity::Error, 1));
    assert_eq!(editor.line(problem.related[0].location.span.start), 2);
}

#[test]
fn completions_suit_their_place() {
    let mut editor = open("");
    for (text, first, absent) in [
        ("¦".into(), "graph", "relu"),
        ("graph main(x: ¦".into(), "f16", "relu"),
        (graph("y: ¦"), "f16", "relu"),
        (graph("a = neg(x)\n  y = relu(¦"), "a", "y"),
        (graph("y = ab¦"), "abs", "y"),
        (graph("y = softmax(x, ¦)"), "axis=", "y"),
        (graph("y = softmax(x,\n    ¦"), "axis=", "y"),
        (graph("y = softmax(x, ¦, axis=0)"), "w", "axis="),
        (graph("y = gelu(x, approximate=¦)"), "'none'", "relu"),
        (graph("y = gelu(x, approximate=\"t¦"), "\"none\"", "x"),
        (graph("y = cast(x, to=¦"), "f16", "relu"),
        (graph("y = fused { t = neg(x); add(¦"), "t", "y"),
        (graph("`a/b` = neg(x)\n  y = relu(`a¦`)"), "`a/b`", "y"),
        (graph("y = relu(x) ¦"), "view", "relu"),
        (graph("y = relu(x) over ¦"), "w", "relu"),
        (graph("y = relu(x)").replace("return y", "return ¦"), "y", "relu"),
    ] {
        let offers = editor.write(&text).offers();
        assert!(
            offers.first().is_some_and(|offer| offer == first) && !offers.contains(&absent.into()),
            "{text}{offers:?}"
        );
    }
    assert!(editor.write(&graph("y = relu(x) # a ¦")).offers().is_empty());
}

#[test]
fn references_follow_scopes_and_loops() {
    let lines = |editor: &Editor| -> Vec<_> {
        tuck()
            .references(editor.source(), editor.cursor)
            .iter()
            .map(|place| editor.line(place.span.start))
            .collect()
    };
    let mut editor =
        open(&graph("¦t = neg(x)\n  u = fused { t = exp(t)\n    mul(t, t) }\n  y = add(u, t)"));
    assert_eq!(lines(&editor), [1, 2, 4]);
    editor.write(&PIECES.replace("h~2", "¦h~2"));
    assert_eq!(lines(&editor), [4, 6]);
    assert_eq!(
        &editor.text[tuck().definition(editor.source(), editor.cursor).unwrap().span],
        "h~$(i)"
    );
    let names: Vec<_> = tuck().symbols(editor.source())[0]
        .children
        .iter()
        .map(|child| child.name.clone())
        .collect();
    assert_eq!(names, ["x", "w", "h", "x~$(i)", "h~$(i)", "y"]);
}

#[test]
fn a_rename_keeps_the_meaning_or_is_refused() {
    let mut editor = open(&PIECES.replace("h~2", "¦h~2"));
    let renamed =
        PIECES.replace("h~", "`é/1`~").replace(" h(", " `é/1`(").replace(" h[", " `é/1`[");
    assert_eq!(editor.renamed("`é/1`"), Ok(renamed.clone()));
    for bad in ["", "y", "two words", "1st", "f32", "return", "a~1", "`a~1`", "a # b"] {
        assert!(editor.renamed(bad).is_err(), "{bad}");
    }
    assert_eq!(editor.write(&renamed).problems(), []);

    let program = tuck()
        .lowered(editor.write(&graph("h = matmul(x, w)\n  y = softmax(h)")).source(), None)
        .unwrap();
    let renamed = editor.write(&program.replace("buffer h", "buffer ¦h")).renamed("k").unwrap();
    assert_eq!(renamed, program.replace(" h", " k").replace("(h", "(k"));

    let calling = format!(
        "graph half(a: f32[8, 64]) {{\n  b = mul(a, 0.5)\n  return b\n}}\n{}",
        graph("y = ¦half(x)")
    );
    assert_eq!(
        editor.write(&calling).renamed("halve"),
        Ok(calling.replace('¦', "").replace("half", "halve"))
    );
    assert!(editor.renamed("relu").is_err());
    assert!(editor.write(&graph("¦a = neg(x)\n  y = add(a,")).renamed("b").is_err());
}

#[test]
fn formatting_keeps_comments_and_line_endings() {
    let messy = "\u{feff}\n#Top.  \ngraph main( x:f32[ 2,3 ] ,\nw : weight f32[3] ){ # Why.\n\n\n\
        \ty=add(mul( x,- 1 ),f32[3]{ 1,2,3 })\n\
        # é\n z=fused{t=neg(y);softmax(t,axis = 2-1)}\n      return y,z as `a  b`\n }";
    let tidy = "\u{feff}#Top.\ngraph main(x: f32[2, 3],\n  w: weight f32[3]) {  # Why.\n\n  \
        y = add(mul(x, -1), f32[3] {1, 2, 3})\n  \
        # é\n  z = fused { t = neg(y); softmax(t, axis=2 - 1) }\n  return y, z as `a  b`\n}\n";
    let mut editor = open("");
    for ending in ["\n", "\r\n"] {
        for text in [messy, tidy] {
            let formatted = tuck().formatted(editor.write(&text.replace('\n', ending)).source());
            assert_eq!(formatted, Some(tidy.replace('\n', ending)));
        }
    }
    assert_eq!(tuck().formatted(editor.write(&graph("y   = relu(")).source()), None);
}

#[test]
fn what_tuck_prints_is_already_formatted() {
    let mut editor = open("");
    let snapshots =
        files("snapshots").into_iter().map(|path| fs::read_to_string(root().join(path)).unwrap());
    let printed: Vec<_> = snapshots
        .filter_map(|text| Some(text[text.find("# arena")?..text.rfind("\n}\n")? + 3].to_string()))
        .collect();
    assert!(printed.len() > 20);
    for text in printed {
        assert_eq!(tuck().formatted(editor.write(&text).source()), Some(text.clone()));
    }
}

#[test]
fn every_prefix_of_a_text_is_answered_within_its_bounds() {
    let whole = PIECES.replace(
        "  y =",
        "  `é\\`` = fused { t = neg(x); reshape(t, shape=[n for n in [8, 8]]) } # ü\r\n  y =",
    );
    let mut editor = open("");
    for (end, _) in whole.char_indices() {
        for text in
            [whole[..end].to_string(), whole[..end].to_string() + "\n  z = neg(x)\n  return z\n}"]
        {
            let source = editor.write(&text).source();
            let mut spans: Vec<_> =
                tuck().problems(source).into_iter().map(|problem| problem.span).collect();
            spans.extend(tuck().hover(source, end).map(|hover| hover.span));
            spans.extend(tuck().references(source, end).into_iter().map(|place| place.span));
            spans.extend(tuck().symbols(source).into_iter().map(|symbol| symbol.span));
            assert!(spans.into_iter().all(|span| text.get(span).is_some()), "{text}");
            assert!(
                tuck()
                    .completions(source, end)
                    .iter()
                    .all(|offer| (offer.span.start..=offer.span.end).contains(&end))
            );
        }
    }
}

#[test]
fn a_users_op_and_its_attribute_are_renamed_from_a_program() {
    let mut editor = open("").with_pipeline();
    for (line, old, in_yaml) in [("y = sc¦ale(x, k=3)", "scale", 1), ("y = scale(x, ¦k=3)", "k", 2)]
    {
        editor.write(&format!("{MINE}{}", graph(line)));
        let source = editor.source();
        let cursor = editor.cursor;
        assert_eq!(&source.text[tuck().renamable(source, cursor).unwrap()], old);
        let places: Vec<_> = tuck()
            .rename(source, cursor, "z")
            .unwrap()
            .into_iter()
            .map(|edit| edit.location)
            .collect();
        assert_eq!(places, tuck().references(source, cursor));
        assert_eq!(
            places.iter().map(|place| *place.file == *PATH).collect::<Vec<_>>(),
            [true, false, false][..=in_yaml]
        );
        assert!(
            places
                .iter()
                .all(|place| source.db.text(&place.file).unwrap()[place.span.clone()] == *old)
        );
    }
    assert!(editor.write(&graph("y = ¦softmax(x)")).renamed("z").is_err());
}

#[test]
fn every_graph_of_a_users_pipeline_lowers_to_a_program_without_problems() {
    let text = format!("{MINE}{}{}", SMALL.replace("neg", "scale"), graph("y = scale(x)"));
    let mut editor = open(&text).with_pipeline();
    assert_eq!(editor.measured(), ["small", "main"]);
    for offset in [None, text.find("small")] {
        let lowered = tuck().lowered(editor.write(&text).source(), offset).unwrap();
        assert_eq!(editor.write(&lowered).messages(), "", "{lowered}");
    }
}

#[test]
fn an_error_takes_the_plan_from_its_graph_and_its_callers_alone() {
    let mut editor = open("");
    for line in ["b = nge(a)", "b = neg(", "b = neg(a)\n  = 3", "b = neg(a)\n  b = abs(a)"] {
        let small = SMALL.replace("b = neg(a)", line);
        assert_eq!(
            editor.write(&(small.clone() + &graph("y = relu(x)"))).measured(),
            ["main"],
            "{line}"
        );
        assert_eq!(tuck().plan_hints(editor.source(), 0..editor.text.len()).len(), 1);
        assert_eq!(editor.write(&(small + &graph("y = small(x)"))).measured(), [""; 0], "{line}");
    }
}

#[test]
fn a_value_that_is_only_renamed_shows_its_variant() {
    let editor = open(&format!(
        "{SMALL}{}",
        graph("h = matmul(x, w)\n  r = relu(h)\n  s = softmax(r)\n  y = add(s, r)")
    ));
    let choices = editor.hinted(&tuck().plan_hints(editor.source(), 0..editor.text.len()));
    assert!(choices.contains("matmul(x, w)«part of r»"), "{choices}");
    let editor = open(&format!(
        "{SMALL}{}",
        graph("n = small(x)\n  m = matmul(n, w)\n  y = matmul(m, transpose(n))")
    ));
    let choices = editor.hinted(&tuck().plan_hints(editor.source(), 0..editor.text.len()));
    assert!(choices.contains("small(x)«over x»"), "{choices}");
}

#[test]
fn a_test_that_names_a_model_is_planned_and_marked_at_its_lines() {
    let mut editor = open("# model: net.onnx\n");
    assert_eq!(editor.problems(), []);
    let marked = |editor: &Editor| -> Vec<String> {
        let problems = tuck().plan_problems(editor.source());
        problems.into_iter().map(|problem| editor.text[problem.span].to_string()).collect()
    };
    assert_eq!(marked(&editor), ["net.onnx"]);
    assert!(editor.messages().contains("can't read `/project/net.onnx`"));

    let model = fs::read(root().join("tests/models/control/guarded_root.onnx")).unwrap();
    editor.db.set_file("/project/net.onnx", model);
    assert_eq!(editor.messages(), "");
    let lenses = tuck().lenses(editor.source());
    assert_eq!(&editor.text[lenses[0].span.clone()], "net.onnx");
    assert!(lenses[0].title.starts_with("arena "));

    editor.write("# model: net.onnx\n# dim: batch=2\n");
    assert_eq!(marked(&editor), ["batch=2"]);
    editor.write("# model: net.onnx\n# count: many\n");
    assert_eq!(editor.problems(), [("many", "bad-test")]);
}

#[test]
fn header_lines_are_followed_and_completed() {
    let mut editor = open("").with_pipeline();
    let program = graph("y = relu(x)");
    for (line, file, text) in [
        ("# pipeline: ./mi¦ne.yaml", "/project/mine.yaml", ""),
        ("# stage: ¦fuse", "pipelines/default.yaml", "fuse"),
        ("# set: pack.al¦ign=16", "pipelines/default.yaml", "pack"),
        ("# pipeline: ./mine.yaml\r\n# set: ¦n=2", "/project/mine.yaml", "n"),
    ] {
        editor.write(&format!("{line}\n{program}"));
        let found = tuck().definition(editor.source(), editor.cursor).unwrap();
        assert!(
            found.file.ends_with(file) && editor.db.text(&found.file).unwrap()[found.span] == *text,
            "{line}"
        );
    }
    for (line, offer) in [
        ("\u{feff}# pi¦", "pipeline: "),
        ("# pipeline: ¦", "smallest"),
        ("# pipeline: ./¦", "./mine.yaml"),
        ("# stage: f¦", "fuse"),
        ("# set: pa¦", "pack.align="),
    ] {
        assert!(
            editor.write(&format!("{line}\n{program}")).offers().contains(&offer.into()),
            "{line}"
        );
    }
    assert!(editor.write(&format!("# Some pro¦se\n{program}")).offers().is_empty());
}

#[test]
fn help_names_settings_and_no_flags() {
    let mut editor = open("");
    let program = graph("y = matmul(x, w)");
    for text in
        [SMALL.into(), format!("# budget: 4\n{program}"), format!("# budget: 3KiB\n{program}")]
    {
        let said = editor.write(&text).messages();
        assert!(!said.is_empty() && !said.contains("--"), "{said}");
    }
    assert_eq!(
        editor.write(&format!("# set: pack.algn=4\n{program}")).problems(),
        [("pack.algn=4", "unknown-key")]
    );
    editor.settings.overrides.settings.insert("pak.align".into(), "4".into());
    assert!(editor.write(&program).messages().starts_with("`pak.align` in the setting `set`"));
    editor.settings.overrides.target = Some("cpuu".into());
    assert!(editor.messages().starts_with("the setting `target`"));
}

#[test]
fn a_graph_to_keep_that_is_not_there_is_a_warning() {
    let editor = open(&format!("# set: inline.keep=[smal]\n{SMALL}{}", graph("y = small(x)")));
    assert_eq!(
        editor.messages().matches("did you mean `small`?").count(),
        1,
        "{}",
        editor.messages()
    );
}
