//! An edit parses and types only the lines that it bears on, and gives what a fresh reading does.

use std::sync::Arc;

use fastrand::Rng;
use tuck_driver::{Compilation, Database, Ir, Request};
use tuck_ir::Graph;
use tuck_ir::syntax::{Unit, parse_file};
use tuck_ops::Typist;

use crate::database;

const PATH: &str = "model.tuck";

/// Each kind of line whose typing depends on something that isn't in it.
const VARIED: &str = "graph pair(p: f32[4, 8]) {
  q = neg(abs(p))
  r = exp(p)
  return q, r
}
graph one(p: f32[4, 8]) {
  q, r = pair(p)
  s = add(q, r)
  return s
}
graph main(x: f32[4, 8], w: weight f32[8, 8]) {
  k = 2.0
  a = matmul(x, w)
  b = mul(relu(a), 1.5)
  b.2 = sin(cos(a))
  c = add(abs(b), neg(b.2))
  d, e = pair(sin(c))
  f = one(d)
  remote_store(neg(f), buffer=0)
  g = reshape(e, shape=shape(x))
  h = mul(g, value(k))
  i = if is_static(w) then exp(h) else neg(h)
  j = fused { t = neg(i); add(t, f) }
  for n in 0:2 {
    l~$(n) = mul(j, 3.0)
  }
  m: f32[4, 8] = l~1
  remote_code_load(graph=\"one\")
  o = softmax(m,
    axis=1) from a
  y = add(o, l~0)
  return y
}
";

/// Words that can stand for each other, and often leave the text valid.
const ALIKE: [&[&str]; 7] = [
    &["neg", "abs", "exp", "sin", "relu", "transpose", "one"],
    &["add", "mul", "matmul"],
    &["a", "b", "c", "d", "x", "b.1", "b.2", "c.1", "t", "effect"],
    &["4", "8", "1"],
    &["2.0", "1.5", "-0.0", "0.0"],
    &["f32", "f16"],
    &["weight", ""],
];
const NEW_LINES: [&str; 8] = [
    "  c.1 = neg(x)\n",
    "  b.1 = mul(x, 2.0)\n",
    "  t = exp(x)\n",
    "  effect = neg(abs(x))\n",
    "  remote_store(x, buffer=0)\n",
    "  z = neg(\n",
    "  # ça va\n",
    "\n",
];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// The text with a word replaced by one like it, in one place or in all.
fn with_other_word(rng: &mut Rng, text: &str, is_everywhere: bool) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    let alike = pick(rng, &ALIKE);
    let old = pick(rng, alike);
    let new = pick(rng, alike);
    let mut edited = String::new();
    for piece in text.split_inclusive(|c| !is_word(c)) {
        let word = piece.trim_end_matches(|c| !is_word(c));
        let is_replaced = !word.is_empty() && word == old && (is_everywhere || rng.u8(..3) == 0);
        edited += if is_replaced { new } else { word };
        edited += &piece[word.len()..];
    }
    edited
}

fn edited(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let at = rng.usize(..lines.len());
    let other = rng.usize(..lines.len());
    match rng.usize(..12) {
        0..=2 => lines.insert(at, pick(rng, &NEW_LINES)),
        3 => _ = lines.remove(at),
        4 => lines.insert(at, lines[other]),
        5 => lines.swap(at, at.saturating_sub(1)),
        6 => lines[at] = &lines[at][..lines[at].floor_char_boundary(other)],
        7..=9 => return with_other_word(rng, text, true),
        _ => return with_other_word(rng, text, false),
    }
    lines.concat()
}

fn compilation(db: &Database) -> Compilation<'_> {
    db.compile(&Request::new(PATH, "default")).unwrap()
}

/// Edits the text, and asserts that its trees, their spans, its graphs and its errors are those of
/// a parser and a typist that have seen nothing else. Says whether it is free of errors.
#[track_caller]
fn reads_as_afresh(db: &mut Database, text: &str) -> bool {
    db.set_file(PATH, text.to_string());
    let path = PATH.into();
    let (units, errors) = parse_file(&path, text);
    // Trees compare without their spans, but print with them.
    let found = format!("{:?}", db.syntax(&path).unwrap());
    assert!(found == format!("{:?}", (&units, &errors)), "{text}");

    let compilation = compilation(db);
    let fresh = Typist::default().elaborate(compilation.oracle(), &path, &Arc::new(units));
    assert!(*compilation.elaboration().unwrap() == *fresh, "{text}");
    compilation.text_errors().is_empty()
}

#[test]
fn after_random_edits_a_text_reads_as_it_does_afresh() {
    let mut sound_texts = 0;
    let mut broken_texts = 0;
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let mut db = database([]);
        let mut sibling = db.sibling();
        assert!(reads_as_afresh(&mut db, VARIED));

        let mut text = VARIED.to_string();
        let mut last_sound = text.clone();
        for _ in 0..80 {
            // Going back keeps the text from staying broken, and makes several edits at once.
            if rng.bool() {
                text.clone_from(&last_sound);
            }
            text = edited(&mut rng, &text);
            // Each of the two falls behind at times, and both move what they share.
            let db = if rng.u8(..4) == 0 { &mut sibling } else { &mut db };
            if reads_as_afresh(db, &text) {
                last_sound.clone_from(&text);
                sound_texts += 1;
            } else {
                broken_texts += 1;
            }
        }
    }
    assert!(sound_texts > 200 && broken_texts > 200, "{sound_texts} and {broken_texts}");
}

#[test]
fn a_line_is_typed_again_when_only_what_it_reads_or_calls_has_changed() {
    for (from, to) in [
        ("k = 2.0", "k = 4.0"),
        ("w: weight", "w:"),
        ("r = exp(p)", "r = cos(p)"),
        ("graph one", "graph relu"),
        ("graph main", "graph sin(p: f32[4, 8]) {\n  q = neg(p)\n  return q\n}\ngraph main"),
        ("  y =", "  c.1 = neg(x)\n  y ="),
        ("  b =", "  a = neg(x)\n  b ="),
    ] {
        let mut db = database([]);
        assert!(reads_as_afresh(&mut db, VARIED));
        reads_as_afresh(&mut db, &VARIED.replace(from, to));
        assert!(reads_as_afresh(&mut db, VARIED));
    }
}

/// A chain in which each line has a literal. Typing a line makes a new constant for that.
fn chain() -> String {
    let lines: String = (0..500).map(|i| format!("  v{} = mul(v{i}, 1.5)\n", i + 1)).collect();
    format!("graph main(v0: f32[4, 4]) {{\n{lines}  return v500\n}}\n")
}

struct Version {
    unit: Unit,
    graph: Arc<Graph>,
}

impl Version {
    fn of(db: &mut Database, text: &str) -> Self {
        db.set_file(PATH, text.to_string());
        let graph = compilation(db).elaboration().unwrap().graphs[0].graph.clone();
        Self { unit: db.syntax(&PATH.into()).unwrap().0[0].clone(), graph }
    }

    /// How many lines have a tree that is not the very one of an `earlier` line.
    fn parsed_since(&self, earlier: &Self) -> usize {
        let old = || earlier.unit.statements.iter().map(|line| line.as_parsed());
        let trees = self.unit.statements.iter().map(|line| line.as_parsed());
        trees.filter(|tree| !old().any(|old| Arc::ptr_eq(old, tree))).count()
    }

    /// How many have a constant that is not the very one of an `earlier` line.
    fn typed_since(&self, earlier: &Self) -> usize {
        let old = || earlier.graph.nodes.iter().filter_map(|node| node.op.constant());
        let constants = self.graph.nodes.iter().filter_map(|node| node.op.constant());
        constants.filter(|&constant| !old().any(|old| std::ptr::eq(old, constant))).count()
    }
}

#[test]
fn an_edit_parses_and_types_only_a_few_lines() {
    let text = chain();
    let inserted = "  new = mul(v99, 2.5)\n  v100 = mul(new,";
    let removed = "  v100 = mul(v99, 1.5)\n  v101 = mul(v100,";
    // The parser looks ahead, so it also reads the line before each edit.
    for (edited, parsed, typed) in [
        (text.replace("mul(v99,", "add(v99,"), 2, 1),
        (text.replace("  v100 = mul(v99,", inserted), 3, 2),
        (text.replace(removed, "  v101 = mul(v99,"), 2, 1),
        (text.replace("v100", "renamed"), 3, 2),
        (text.replace("mul(v9,", "add(v9,").replace("mul(v490,", "add(v490,"), 4, 2),
        // A new type goes on to the lines below, and only to those.
        (text.replace("mul(v490,", "mul(cast(v490, to=f16),"), 2, 10),
    ] {
        let mut db = database([]);
        let before = Version::of(&mut db, &text);
        let after = Version::of(&mut db, &edited);
        assert_eq!((after.parsed_since(&before), after.typed_since(&before)), (parsed, typed));
    }
}

#[test]
fn finishing_a_half_typed_line_types_only_that_line() {
    let text = chain();
    let mut db = database([]);
    let before = Version::of(&mut db, &text);
    let broken = Version::of(&mut db, &text.replace("mul(v9, 1.5)", "add(v9,"));
    assert!(broken.graph.nodes.len() < 20);
    let mended = Version::of(&mut db, &text.replace("mul(v9,", "add(v9,"));
    assert_eq!(mended.typed_since(&before), 1);
}

#[test]
fn a_sibling_reads_nothing_again() {
    let mut db = database([]);
    let first = Version::of(&mut db, &chain());
    let second = Version::of(&mut db.sibling(), &chain());
    assert_eq!(second.parsed_since(&first), 0);
    assert!(Arc::ptr_eq(&first.graph, &second.graph));
}

#[test]
fn passes_with_nothing_to_do_hand_on_the_very_graph_that_was_typed() {
    let mut db = database([("mine.yaml", "passes: [inline, fold, narrow]")]);
    let typed = Version::of(&mut db, &chain()).graph;
    let last = db.compile(&Request::new(PATH, "mine.yaml")).unwrap().after(3).unwrap();
    assert!(matches!(last, Ir::Graph(graph) if Arc::ptr_eq(&graph, &typed)));
}
