//! After any edit, the database gives just what a new one would.

use fastrand::Rng;
use tuck_driver::{Database, Ir, Outcome, Request};
use tuck_ir::Diagnostic;

use crate::{FILES, MODEL, OP, PASS, PIPELINE, database, listed_ops, request};

/// Words that can stand for each other, and mostly leave a file valid.
const ALIKE: [&[&str]; 12] = [
    &["neg", "relu", "softplus", "sigmoid", "exp", "transpose"],
    &["add", "mul", "sub", "gate", "matmul"],
    &["64", "16", "8", "4", "1", "0"],
    &["10", "20", "0", "1000"],
    &["f32", "f16", "i32"],
    &["h", "t", "a", "x"],
    &["p", "q", "n", "g"],
    &["a", "b"],
    &["fold", "fuse", "simplify", "narrow"],
    &["rank", "size", "is_float"],
    &["65536", "2048", "4096"],
    &["main", "side"],
];
const STRAY: [&str; 10] = ["(", ")", "}", "[", ":", ",", "é", "\n", "-", "\u{feff}"];

/// Everything that a caller can learn of one graph.
#[derive(Debug, PartialEq)]
struct Answer {
    stages: Vec<Outcome<Ir>>,
    notes: Vec<Diagnostic>,
    program: Outcome<String>,
}

fn answer(db: &Database, graph: &str) -> Result<Answer, Diagnostic> {
    let compilation = db.compile(&request(graph))?;
    let count = compilation.pipeline().passes.len();
    Ok(Answer {
        program: compilation.program().map(|program| program.to_string()),
        stages: (0..=count).map(|count| compilation.after(count)).collect(),
        notes: compilation.notes(count).cloned().collect(),
    })
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn ends_word(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

/// A text after one edit, such as a person might make on the way to another program.
fn edited(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').chain([""]).collect();
    let line = rng.usize(..lines.len());

    let mut words: Vec<&str> = text.split_inclusive(ends_word).chain([""]).collect();
    let at = rng.usize(..words.len());
    match rng.usize(..16) {
        0 => lines.insert(line, "# A comment, ça va.\n"),
        1 => _ = lines.remove(line),
        2 => lines.insert(line, lines[line]),
        3 | 4 => lines.swap(line, line.saturating_sub(1)),
        5 => return text[..text.floor_char_boundary(rng.usize(..=text.len()))].into(),
        6 => {
            words.insert(at, pick(rng, &STRAY));
            return words.concat();
        }
        7..=9 => return text.replace('(', "( "),
        _ => return swap_word(rng, &words, at).unwrap_or(text.into()),
    }
    lines.concat()
}

/// The text of these words, where the first from `start` on that has others like it is replaced by
/// one of them. Each word includes the character that ends it.
fn swap_word(rng: &mut Rng, words: &[&str], start: usize) -> Option<String> {
    for index in (start..words.len()).chain(0..start) {
        let word = words[index].trim_end_matches(ends_word);
        let Some(alike) = ALIKE.iter().find(|alike| alike.contains(&word)) else { continue };
        let before = words[..index].concat();
        let ending = &words[index][word.len()..];
        let after = words[index + 1..].concat();
        return Some(format!("{before}{}{ending}{after}", pick(rng, alike)));
    }
    None
}

/// Makes so many keys that the database frees the unused ones every few edits.
fn hasten_sweep(db: &Database, step: usize) {
    for budget in step * 8..(step + 1) * 8 {
        _ = db.compile(&Request { budget: Some(budget), ..request("main") });
    }
}

#[test]
fn after_random_edits_the_result_is_that_of_a_fresh_compile() {
    let mut programs = 0;
    let mut refusals = 0;
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let mut db = database(FILES);
        let mut texts = FILES.map(|(_, text)| text.to_string());
        let mut last_good = texts.clone();
        for step in 0..60 {
            // Going back keeps the project from staying broken, and is an edit of several files at
            // once.
            match rng.usize(..4) {
                0 if texts != last_good => texts = last_good.clone(),
                _ => {
                    let file = pick(&mut rng, &[0, 0, 0, 1, 1, 2, 2, 3, 3, 4]);
                    texts[file] = edited(&mut rng, &texts[file]);
                }
            }
            let files = || FILES.iter().zip(&texts).map(|((path, _), text)| (*path, text.as_str()));
            for (path, text) in files() {
                db.set_file(path, text.to_string());
            }
            if seed % 2 == 1 {
                hasten_sweep(&db, step);
            }
            // A graph that isn't asked for falls several revisions behind.
            let graph = pick(&mut rng, &["main", "side", "side"]);
            let found = answer(&db, graph);
            assert_eq!(
                found,
                answer(&database(files()), graph),
                "seed {seed}, step {step}\n{}",
                texts.join("---\n")
            );
            if found.is_ok_and(|answer| answer.program.is_ok()) {
                last_good = texts.clone();
                programs += 1;
            } else {
                refusals += 1;
            }
        }
    }
    assert!(programs > 100 && refusals > 100, "{programs} programs and {refusals} refusals");
}

/// Asserts that the second text of a file changes the answer, to what a new database gives.
#[track_caller]
fn is_noticed(path: &str, before: &str, after: &str) {
    is_noticed_among(&[], path, before, after);
}

/// As [`is_noticed`], with `others` in place of some of the usual files.
#[track_caller]
fn is_noticed_among(others: &[(&str, &str)], path: &str, before: &str, after: &str) {
    let with = |text| database(FILES.iter().chain(others).copied().chain([(path, text)]));
    let mut db = with(before);
    let earlier = answer(&db, "side");
    db.set_file(path, after.to_string());
    assert_eq!(answer(&db, "side"), answer(&with(after), "side"));
    assert_ne!(answer(&db, "side"), earlier);
}

#[test]
fn an_error_moves_with_the_white_space_before_it() {
    for (path, broken) in [
        ("model.tuck", MODEL.replace("(g)", "(unknown)")),
        ("gate.yaml", OP.replace("sigmoid", "unknown")),
        ("gate.yaml", OP.replace("mul(b, gain)", "matmul(b, b)")),
        ("negations.yaml", PASS.replace("add(a,", "add(unknown,")),
    ] {
        is_noticed(path, &broken, &broken.replace('(', "(  "));
    }
}

#[test]
fn an_error_moves_with_its_op() {
    let spare = "op: spare\ninputs: [a]\nbody: exp(a)";
    for broken in [OP.replace("mul(b, gain)", "matmul(b, b)"), OP.replace("is_float(a)", "false")] {
        is_noticed("gate.yaml", &listed_ops(&[&broken]), &listed_ops(&[spare, &broken]));
    }
}

#[test]
fn an_op_that_was_missing_is_noticed() {
    let named = |name: &str| OP.replace("op: gate", &format!("op: {name}"));
    is_noticed("gate.yaml", &named("other"), OP);
    is_noticed("gate.yaml", OP, &named("other"));
    // These change only what the error suggests.
    is_noticed("gate.yaml", &named("other"), &named("gates"));
    is_noticed("gate.yaml", &named("gates"), &named("gated"));
}

#[test]
fn an_op_is_noticed_on_a_line_that_was_not_typed_again() {
    let ops =
        listed_ops(&[&OP.replace("sigmoid", "inner"), "op: inner\ninputs: [a]\nbody: exp(a)"]);
    let model = MODEL.replace("neg(a)", "abs(a)");
    for edited in [ops.replace("exp(a)", "matmul(a, a)"), ops.replace("[a, b]", "[a, b, c]")] {
        let mut db = database(FILES.into_iter().chain([("gate.yaml", &*ops)]));
        answer(&db, "side").unwrap();
        db.set_file("model.tuck", model.clone());
        assert!(answer(&db, "side").unwrap().program.is_ok());
        db.set_file("gate.yaml", edited.clone());

        let fresh =
            database(FILES.into_iter().chain([("gate.yaml", &*edited), ("model.tuck", &*model)]));
        let errors = |db: &Database| db.compile(&request("side")).unwrap().text_errors();
        assert!(!errors(&fresh).is_empty());
        assert_eq!(errors(&db), errors(&fresh));
    }
}

#[test]
fn a_new_side_effect_is_noticed() {
    let opaque = "op: gate\ninputs: [a, b]\nresults: [{ dtype: f32, shape: shape(a) }]\n";
    let unread = MODEL.replace("relu(g)", "relu(n)");
    let with_effects = format!("{opaque}effects: true\n");
    is_noticed_among(&[("model.tuck", &unread)], "gate.yaml", opaque, &with_effects);
}

#[test]
fn a_gradient_and_the_ops_that_it_calls_are_noticed() {
    let model = "graph side(p: f32[4], w: weight f32[4]) {\n  y = gate(p, w)\n  return y\n}\n";
    let pipeline = PIPELINE.replace("passes:\n", "passes:\n  - autodiff\n");
    let files = [("model.tuck", model), ("mine.yaml", &pipeline)];
    let gate = format!("{OP}gradient: {{ b: slope(grad) }}");
    let ops = listed_ops(&[&gate, "op: slope\ninputs: [a]\nbody: exp(a)"]);
    for (from, to) in [("slope(grad)", "neg(grad)"), ("[a]\n  body: exp(a)", "[a]\n  body: a")] {
        is_noticed_among(&files, "gate.yaml", &ops, &ops.replace(from, to));
    }
}

#[test]
fn the_order_of_keys_is_noticed() {
    let gain = "  gain: { type: float, default: 2.0 }\n";
    let shift = "  shift: { type: float, default: gain }\n";
    is_noticed("gate.yaml", OP, &OP.replace(&[gain, shift].concat(), &[shift, gain].concat()));
}
