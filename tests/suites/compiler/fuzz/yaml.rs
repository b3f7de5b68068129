//! Pipelines, passes, rules, targets and ops.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use serde_json::Value;
use tuck_config::{BUILT_IN, Kind, Overrides};
use tuck_driver::{Outcome, Request};
use tuck_ops::Oracle;

use super::stages::{exercise, request};
use super::{Fuzzer, Sample, files, fuzz, is_tried, models, text};
use crate::{database, gradients};

/// The words of programs, YAML's own, and every key of the schemas.
static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let own = "null ~ [] {} [[]] &a *a << !tag $x ./absent.yaml .nan 1GiB inline fold fuse fit \
               shard outline lower pack";
    let mut words: Vec<String> =
        own.split(' ').map(String::from).chain(models::WORDS.iter().cloned()).collect();
    words.extend(tuck_ops::language::FUNCTIONS.iter().map(|(name, ..)| name.to_string()));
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

fn damage(fuzzer: &mut Fuzzer, path: &str, text: &str) {
    let damaged = text::damage(&mut fuzzer.rng, text, &WORDS);
    fuzzer.set_file(path, damaged);
}

/// Does what `tuck check` does with the ops and rules that a file has.
fn check(fuzzer: &Fuzzer, pipeline: &str, file: &str) -> Outcome<()> {
    let (pipeline, oracle) = fuzzer.db.pipeline(pipeline, &Overrides::default())?;
    let is_here = |site: &tuck_ir::Site| site.file().is_some_and(|own| **own == *file);
    for op in pipeline.ops.iter().filter(|op| is_here(&op.site)) {
        tuck_eval::test_op(&oracle, op)?;
        tuck_eval::test_gradient(&oracle, op)?;
    }
    let rules = pipeline.passes.iter().flat_map(|listed| listed.pass.rules());
    for rule in rules.filter(|rule| is_here(&rule.site)) {
        tuck_rewrite::check_rule(oracle.library(), rule)?;
        tuck_eval::test_rule(&oracle, rule)?;
    }
    Ok(())
}

/// An entry of a list in YAML.
struct Entry {
    name: String,
    text: String,
}

/// The entries of the lists in a folder's files. Each starts a line with `prefix`, and then its name.
fn entries(folder: &str, prefix: &str) -> Vec<Entry> {
    let start = format!("\n{prefix}");
    let mut entries = Vec::new();
    for path in files(folder, ".yaml") {
        for rest in fs::read_to_string(path).unwrap().split(&start).skip(1) {
            let Some(name) = rest.lines().next() else { continue };
            entries.push(Entry { name: name.into(), text: format!("{start}{rest}") });
        }
    }
    entries
}

/// For each YAML file, the test programs that read it, in order.
fn readers() -> BTreeMap<String, Vec<String>> {
    let db = database();
    let mut readers = BTreeMap::<_, Vec<_>>::new();
    for program in models::programs() {
        let Ok(request) = request(&db, Request::new(&program.path, "default")) else { continue };
        let Ok((pipeline, _)) = db.pipeline(&request.pipeline, &request.overrides) else {
            continue;
        };
        let read: BTreeSet<_> = pipeline.included_from.keys().chain([&pipeline.file]).collect();
        for file in read {
            readers.entry(file.to_string()).or_default().push(program.path.clone());
        }
    }
    readers
}

/// A YAML file, and the paths of the test programs that read it.
struct ReadFile {
    /// The path by which the database knows it.
    path: String,
    text: String,
    readers: Vec<String>,
}

/// Each file is tried with one of the test programs that read it.
#[test]
fn pipelines_passes_and_targets() {
    let mut all_readers = readers();
    let mut samples = Vec::new();
    for folder in ["tests", "pipelines", "passes"] {
        for name in files(folder, ".yaml") {
            let path = if folder == "tests" { name.clone() } else { format!("{BUILT_IN}{name}") };
            let Some(readers) = all_readers.remove(&path) else { continue };
            let text = fs::read_to_string(&name).unwrap();
            samples.push(Sample::new(name, ReadFile { path, text, readers }));
        }
    }
    fuzz(1, samples, |fuzzer, file| {
        damage(fuzzer, &file.path, &file.text);
        let program = fuzzer.rng.choice(&file.readers).unwrap();
        exercise(fuzzer, Request::new(program, "default"))
    });
}

/// A rule or an op, and the texts of some programs that may use it.
struct Definition {
    yaml: String,
    programs: Vec<String>,
}

/// Each built-in rule, as a user's own. It runs unchecked too, since nobody has to check theirs.
#[test]
fn rules() {
    let cases = gradients::cases();
    let mut samples = Vec::new();
    for rule in entries("passes/rules", "  - name: ") {
        if !is_tried(&rule.name, 8) {
            continue;
        }
        let mentioned = cases.iter().filter(|case| rule.text.contains(&format!(" {}(", case.op())));
        // The first case is there for a rule that mentions no op with a case.
        let programs = mentioned.chain(cases.first()).map(|case| case.program.clone()).collect();
        samples.push(Sample::new(rule.name, Definition { yaml: rule.text, programs }));
    }
    fuzz(1, samples, |fuzzer, rule| {
        let program = fuzzer.rng.choice(&rule.programs).unwrap();
        let engine = fuzzer.rng.choice(["rewrite", "inplace"]).unwrap();
        fuzzer.set_file("case.tuck", program.clone());
        fuzzer.set_file("mine.yaml", "passes: [./rule.yaml, lower, pack]");
        damage(fuzzer, "rule.yaml", &format!("engine: {engine}\nrules:{}", rule.yaml));
        let compiled = exercise(fuzzer, Request::new("case.tuck", "mine.yaml"));
        both(compiled, check(fuzzer, "mine.yaml", "rule.yaml"))
    });
}

/// Each built-in op with a body, as a user's own.
#[test]
fn ops() {
    let cases = gradients::cases();
    let mut samples = Vec::new();
    for Entry { name, text } in entries("passes/ops", "- op: ") {
        if !is_tried(&name, 8) {
            continue;
        }
        // The copy needs a name of its own, in tuck and in ONNX.
        let renamed = text.replacen(&name, "mine", 1);
        let yaml = renamed.replace("onnx: { name: ", "onnx: { domain: mine, name: ");
        let call = format!("sin({name}(");
        let callers = cases.iter().filter(|case| case.op() == name);
        let programs = callers.map(|case| case.program.replace(&call, "sin(mine(")).collect();
        samples.push(Sample::new(name, Definition { yaml, programs }));
    }
    fuzz(1, samples, |fuzzer, op| {
        let base = fuzzer.rng.choice(["default", "gradients", "smallest", "tiled"]).unwrap();
        let program = fuzzer.rng.choice(&op.programs);
        if let Some(program) = program {
            fuzzer.set_file("case.tuck", program.clone());
        }
        fuzzer.set_file("mine.yaml", format!("extends: {base}\nops: [./op.yaml]"));
        damage(fuzzer, "op.yaml", &op.yaml);
        let compiled = match program {
            Some(_) => exercise(fuzzer, Request::new("case.tuck", "mine.yaml")),
            None => Ok(()),
        };
        both(compiled, check(fuzzer, "mine.yaml", "op.yaml"))
    });
}

/// The errors of two outcomes together, so that a refusal in one hides no fault in the other.
fn both(first: Outcome<()>, second: Outcome<()>) -> Outcome<()> {
    let errors: Vec<_> = [first, second].into_iter().filter_map(Result::err).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors.concat()) }
}
