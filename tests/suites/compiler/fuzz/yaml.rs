//! Pipelines, passes, rules, targets and ops.

use std::fs;
use std::sync::LazyLock;

use serde_json::Value;
use tuck_config::{BUILT_IN, Kind, Overrides};
use tuck_driver::{Outcome, Request};
use tuck_ops::Oracle;

use super::stages::{follow, request};
use super::{Bench, files, fuzz, is_tried, models, text};
use crate::database;

/// The words of programs, YAML's own, and every key of the schemas.
static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let own = "null ~ [] {} [[]] &a *a << !tag $x ./absent.yaml .nan 1GiB inline fold fuse fit shard outline lower pack";
    let mut words: Vec<String> =
        own.split(' ').map(String::from).chain(models::WORDS.iter().cloned()).collect();
    words.extend(tuck_ops::language::FUNCTIONS.iter().map(|function| function.0.to_string()));
    let mut schemas = Vec::from([Kind::Pipeline, Kind::Ops].map(Kind::schema));
    while let Some(schema) = schemas.pop() {
        words.extend(
            schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()),
        );
        match schema {
            Value::Object(keys) => schemas.extend(keys.into_values()),
            Value::Array(items) => schemas.extend(items),
            _ => {}
        }
    }
    words
});

fn damage(bench: &mut Bench, path: &str, text: &str) {
    let damaged = text::damage(&mut bench.rng, text, &WORDS);
    bench.set_file(path, damaged);
}

/// Does what `tuck check` does with the ops and rules that a file has.
fn check(bench: &Bench, pipeline: &str, file: &str) -> Outcome<()> {
    let (pipeline, oracle) = bench.db.pipeline(pipeline, &Overrides::default())?;
    let is_here = |site: &tuck_ir::Site| site.file().is_some_and(|own| **own == *file);
    for op in pipeline.ops.iter().filter(|op| is_here(&op.site)) {
        tuck_eval::test_op(&oracle, op)?;
        tuck_eval::test_gradient(&oracle, op)?;
    }
    for rule in pipeline
        .passes
        .iter()
        .flat_map(|listed| listed.pass.rules())
        .filter(|rule| is_here(&rule.site))
    {
        tuck_rewrite::check_rule(oracle.library(), rule)?;
        tuck_eval::test_rule(&oracle, rule)?;
    }
    Ok(())
}

/// Each entry of a list that is indented by `indent`, as the name after its `key` and its text.
fn entries<'a>(text: &'a str, indent: &str, key: &str) -> Vec<(&'a str, String)> {
    let start = format!("\n{indent}- {key}: ");
    text.split(&start)
        .skip(1)
        .filter_map(|entry| Some((entry.lines().next()?, format!("{start}{entry}"))))
        .collect()
}

/// Each file is tried with one of the test programs that read it.
#[test]
fn pipelines_passes_and_targets() {
    let db = database();
    let read_by = |(path, _): (String, String)| {
        let request = request(&db, Request::new(&path, "default")).ok()?;
        let (pipeline, _) = db.pipeline(&request.pipeline, &request.overrides).ok()?;
        Some((path, Vec::from_iter(pipeline.included_from.keys().chain([&pipeline.file]).cloned())))
    };
    let readers: Vec<_> = models::programs().filter_map(read_by).collect();
    let sample = |path: String| {
        let known_as =
            if path.starts_with("tests/") { path.clone() } else { format!("{BUILT_IN}{path}") };
        let reads =
            |(_, read): &&(String, Vec<tuck_ir::Name>)| read.iter().any(|file| **file == known_as);
        let programs: Vec<_> =
            readers.iter().filter(reads).map(|(program, _)| program.clone()).collect();
        (!programs.is_empty())
            .then(|| (path.clone(), (known_as, fs::read_to_string(path).unwrap(), programs)))
    };
    let paths =
        ["tests", "pipelines", "passes"].into_iter().flat_map(|folder| files(folder, ".yaml"));
    fuzz(1, paths.filter_map(sample).collect(), |bench, (path, text, programs)| {
        damage(bench, path, text);
        let program = bench.rng.choice(programs).unwrap();
        follow(bench, Request::new(program, "default"))
    });
}

/// Each built-in rule, as a user's own. It runs unchecked too, since nobody has to check theirs.
#[test]
fn rules() {
    let (cases, mut samples) = (models::cases(), Vec::new());
    for text in
        files("passes/rules", ".yaml").into_iter().map(|path| fs::read_to_string(path).unwrap())
    {
        for (name, rule) in
            entries(&text, "  ", "name").into_iter().filter(|(name, _)| is_tried(name, 8))
        {
            let is_near = |(expression, _): &&(String, String)| {
                rule.contains(&format!(" {}(", op_of(expression)))
            };
            let programs =
                cases.iter().filter(is_near).chain(cases.first()).map(|(_, text)| text.clone());
            samples.push((name.to_string(), (rule.clone(), programs.collect::<Vec<_>>())));
        }
    }
    fuzz(1, samples, |bench, (rule, programs)| {
        let (program, engine) = (
            bench.rng.choice(programs).unwrap(),
            bench.rng.choice(["rewrite", "inplace"]).unwrap(),
        );
        bench.set_file("case.tuck", program.clone());
        bench.set_file("mine.yaml", "passes: [./rule.yaml, lower, pack]");
        damage(bench, "rule.yaml", &format!("engine: {engine}\nrules:{rule}"));
        both(
            follow(bench, Request::new("case.tuck", "mine.yaml")),
            check(bench, "mine.yaml", "rule.yaml"),
        )
    });
}

/// Each built-in op with a body, as a user's own.
#[test]
fn ops() {
    let (cases, mut samples) = (models::cases(), Vec::new());
    for text in
        files("passes/ops", ".yaml").into_iter().map(|path| fs::read_to_string(path).unwrap())
    {
        for (name, op) in entries(&text, "", "op").into_iter().filter(|(name, _)| is_tried(name, 8))
        {
            let own = op
                .replacen(name, "mine", 1)
                .replace("onnx: { name: ", "onnx: { domain: mine, name: ");
            let calls = cases.iter().filter(|(expression, _)| op_of(expression) == name);
            let programs =
                calls.map(|(_, text)| text.replace(&format!("sin({name}("), "sin(mine("));
            samples.push((name.to_string(), (own, programs.collect::<Vec<_>>())));
        }
    }
    fuzz(1, samples, |bench, (op, programs)| {
        let base = bench.rng.choice(["default", "gradients", "smallest", "tiled"]).unwrap();
        let program = bench.rng.choice(programs);
        program.into_iter().for_each(|program| bench.set_file("case.tuck", program.clone()));
        bench.set_file("mine.yaml", format!("extends: {base}\nops: [./op.yaml]"));
        damage(bench, "op.yaml", op);
        let compiled =
            program.map_or(Ok(()), |_| follow(bench, Request::new("case.tuck", "mine.yaml")));
        both(compiled, check(bench, "mine.yaml", "op.yaml"))
    });
}

fn op_of(expression: &str) -> &str {
    expression.split('(').next().unwrap()
}

fn both(first: Outcome<()>, second: Outcome<()>) -> Outcome<()> {
    let errors: Vec<_> = [first, second].into_iter().filter_map(Result::err).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors.concat()) }
}
