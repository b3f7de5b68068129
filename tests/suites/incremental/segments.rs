//! Long programs: an edit plans only the segments near it, and gives what a fresh compile does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use tuck::cli::Disk;
use tuck_driver::{Database, Ir, Outcome, Request};
use tuck_ir::Diagnostic;

const QUERIES: [&str; 4] =
    ["rewrite_segment", "fuse_segment", "inplace_segment", "schedule_segment"];
const WIDTHS: [usize; 4] = [16, 32, 48, 64];
const ACTIVATIONS: [&str; 5] = ["tanh", "sigmoid", "relu", "erf", "abs"];

/// A residual block, which reads the program's one mask.
#[derive(Clone)]
struct Block {
    /// What its names end in. It stays the same when other blocks come and go.
    id: usize,
    width: usize,
    activation: &'static str,
    /// Ops between its input and its first product.
    prologue: Vec<&'static str>,
    /// The name of its activation, which is fused away, but for the number at its end.
    inner_name: &'static str,
    /// A constant, if it reads one.
    scale: Option<u8>,
    /// A line that nothing needs, or that repeats another.
    spare: Option<&'static str>,
}

impl Block {
    fn random(id: usize, rng: &mut Rng) -> Self {
        let width = rng.choice(WIDTHS).unwrap();
        let activation = rng.choice(ACTIVATIONS).unwrap();
        Self {
            id,
            width,
            activation,
            prologue: vec!["sin"],
            inner_name: "c",
            scale: None,
            spare: None,
        }
    }

    fn text(&self, input: &str) -> String {
        let Self { id, width, activation, inner_name, .. } = self;
        let mask = self.scale.map_or("mask".into(), |scale| format!("mul(mask, {scale}.5)"));
        let spare = self.spare.map_or(String::new(), |it| format!("  spare{id} = {it}\n"));
        let start = self.prologue.iter().fold(input.to_string(), |it, op| format!("{op}({it})"));
        format!(
            "  a{id} = {start}
  b{id} = matmul(a{id}, up{width})
  {inner_name}{id} = {activation}(b{id})
  d{id} = softmax({inner_name}{id}, axis=1)
  e{id} = matmul(d{id}, down{width})
{spare}  m{id} = mul(e{id}, {mask})
  x{id} = add(m{id}, {input})
"
        )
    }
}

fn program(blocks: &[Block]) -> String {
    let weights =
        WIDTHS.map(|n| format!("up{n}: weight f32[64, {n}], down{n}: weight f32[{n}, 64]"));
    let mut text = format!("graph main(x: f32[8, 64], m: f32[64], {}) {{\n", weights.join(", "));
    text += "  mask = exp(m)\n";
    let mut stream = "x".to_string();
    for block in blocks {
        text += &block.text(&stream);
        stream = format!("x{}", block.id);
    }
    text + &format!("  return {stream}\n}}\n")
}

fn random_blocks(count: usize, rng: &mut Rng) -> Vec<Block> {
    (0..count).map(|id| Block::random(id, rng)).collect()
}

/// A database that counts the queries that it runs.
struct Project {
    db: Database,
    runs: Arc<Mutex<BTreeMap<String, usize>>>,
}

/// Everything that a caller can learn of the program.
#[derive(PartialEq)]
struct Answer {
    stages: Vec<Outcome<Ir>>,
    notes: Vec<Diagnostic>,
    program: Outcome<String>,
}

impl Project {
    fn new(blocks: &[Block]) -> Self {
        let runs = Arc::<Mutex<BTreeMap<String, usize>>>::default();
        let log = runs.clone();
        let count = move |query: &str| *log.lock().unwrap().entry(query.into()).or_default() += 1;
        let mut db = Database::observed(Arc::new(Disk::default()), count);
        db.set_file("mine.yaml", "extends: default");
        db.set_file("long.tuck", program(blocks));
        Self { db, runs }
    }

    fn answer(&self) -> Answer {
        let compilation = self.db.compile(&Request::new("long.tuck", "mine.yaml")).unwrap();
        let count = compilation.pipeline().passes.len();
        Answer {
            program: compilation.program().map(|program| program.to_string()),
            stages: (0..=count).map(|count| compilation.after(count)).collect(),
            notes: compilation.notes(count).cloned().collect(),
        }
    }

    /// The model after the first `count` passes. The others don't run.
    fn after(&self, count: usize) -> Ir {
        self.db.compile(&Request::new("long.tuck", "mine.yaml")).unwrap().after(count).unwrap()
    }

    /// Compiles, and says how often each of [`QUERIES`] ran.
    fn planned(&self) -> [usize; 4] {
        self.answer().program.unwrap();
        let runs = std::mem::take(&mut *self.runs.lock().unwrap());
        QUERIES.map(|query| runs.get(query).copied().unwrap_or(0))
    }

    fn planned_after(&mut self, path: &str, text: String) -> [usize; 4] {
        self.db.set_file(path, text);
        self.planned()
    }
}

/// Makes one edit: an op changed, inserted or deleted, a shape changed, or a block added or removed.
fn edit(blocks: &mut Vec<Block>, index: usize, rng: &mut Rng) {
    let next_id = blocks.iter().map(|block| block.id).max().unwrap_or(0) + 1;
    let block = &mut blocks[index];
    match rng.usize(..6) {
        0 => block.activation = rng.choice(ACTIVATIONS).unwrap(),
        // Two of the same kind make a rule match.
        1 => block.prologue.extend(rng.choice([&["cos"][..], &["neg", "neg"]]).unwrap()),
        2 if block.prologue.len() > 1 => _ = block.prologue.remove(0),
        2 | 3 => block.width = rng.choice(WIDTHS).unwrap(),
        4 => blocks.insert(index, Block::random(next_id, rng)),
        _ => _ = blocks.remove(index),
    }
}

/// Makes an edit that a pass could miss if it trusted too much of its last run: one that leaves the
/// ops and shapes near it as they were, or that has its effect far away.
fn edit_subtly(blocks: &mut [Block], index: usize, rng: &mut Rng) {
    let block = &mut blocks[index];
    match rng.usize(..6) {
        0 => block.inner_name = rng.choice(["c", "inner", "cc"]).unwrap(),
        // Blocks with the same scale share a value.
        1 | 2 => block.scale = rng.choice([None, Some(0), Some(1), Some(2)]).unwrap(),
        3 => block.spare = rng.choice([None, Some("neg(x)"), Some("exp(m)")]).unwrap(),
        // The blocks keep their names, and change places.
        4 => blocks.swap(index, rng.usize(..blocks.len())),
        _ => blocks.rotate_left(index),
    }
}

#[test]
fn an_edit_plans_a_few_segments_however_long_the_program_is() {
    let rng = &mut Rng::with_seed(0);
    let mut blocks = random_blocks(400, rng);
    let mut project = Project::new(&blocks);
    let fresh = project.planned();
    assert!(fresh.iter().all(|&count| count >= 15), "the mask prevents cuts: {fresh:?}");

    for _ in 0..20 {
        let index = rng.usize(..blocks.len());
        edit(&mut blocks, index, rng);
        let again = project.planned_after("long.tuck", program(&blocks));
        assert!(again.iter().all(|&count| count <= 5), "{again:?} of {fresh:?}, at block {index}");
    }
}

#[test]
fn equal_layers_are_planned_once() {
    let layer = random_blocks(3, &mut Rng::with_seed(0));
    let layers = |count: usize| {
        let blocks = layer.iter().cycle().take(3 * count).enumerate();
        blocks.map(|(id, block)| Block { id, ..block.clone() }).collect::<Vec<_>>()
    };
    let planned = Project::new(&layers(150)).planned();
    // The first segment and the last differ from the rest, and one is searched.
    assert!(planned.iter().all(|count| (3..=6).contains(count)), "{planned:?}");
}

#[test]
fn renaming_values_plans_no_segment() {
    let mut blocks = random_blocks(100, &mut Rng::with_seed(0));
    let mut project = Project::new(&blocks);
    project.planned();
    for block in &mut blocks {
        block.id += 1000;
    }
    assert_eq!(project.planned_after("long.tuck", program(&blocks)), [0; 4]);
    assert!(project.answer().program.unwrap().contains("x1099"));
}

#[test]
fn a_changed_rule_runs_only_the_segments_that_it_can_match_in() {
    let mut blocks = random_blocks(200, &mut Rng::with_seed(0));
    blocks[100].prologue = vec!["cos", "floor", "floor"];
    let mut project = Project::new(&blocks);
    let with_rule = |replacement: &str| {
        let rule = format!("{{ name: mine, match: floor(floor(a)), to: '{replacement}' }}");
        format!("passes: [simplify: {{ rules: [{rule}] }}, fuse, inplace, schedule, lower, pack]")
    };
    project.planned_after("mine.yaml", with_rule("floor(a)"));
    let [rewritten, ..] = project.planned_after("mine.yaml", with_rule("ceil(floor(a))"));
    assert_eq!(rewritten, 1);
}

#[test]
fn a_priority_for_one_value_plans_only_the_segments_near_it() {
    let mut project = Project::new(&random_blocks(200, &mut Rng::with_seed(0)));
    project.planned();
    let before = project.answer().program;
    let pipeline = "extends: default\nedits: [{override: inplace, with: {values: {x100: 0}}}]";
    let [rewritten, fused, planned, _] = project.planned_after("mine.yaml", pipeline.into());
    assert_eq!([rewritten, fused], [0, 0]);
    assert!((1..=3).contains(&planned), "{planned}");
    assert_ne!(project.answer().program, before);
}

#[test]
fn after_random_edits_of_a_long_program_the_result_is_that_of_a_fresh_compile() {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        let mut blocks = random_blocks(36, rng);
        let mut project = Project::new(&blocks);
        // Every block is edited in turn, so some edits lie right at a cut.
        for index in (0..blocks.len()).rev() {
            edit(&mut blocks, index, rng);
            project.db.set_file("long.tuck", program(&blocks));
            let found = project.answer();
            assert!(found.program.is_ok());
            assert!(found == Project::new(&blocks).answer(), "seed {seed}:\n{}", program(&blocks));
        }
    }
}

#[test]
fn after_several_subtle_edits_at_once_the_result_is_that_of_a_fresh_compile() {
    for seed in 0..2 {
        let rng = &mut Rng::with_seed(seed);
        let mut blocks = random_blocks(36, rng);
        let mut project = Project::new(&blocks);
        for _ in 0..25 {
            for _ in 0..rng.usize(1..4) {
                let index = rng.usize(..blocks.len());
                if rng.usize(..4) == 0 {
                    edit(&mut blocks, index, rng);
                } else {
                    edit_subtly(&mut blocks, index, rng);
                }
            }
            project.db.set_file("long.tuck", program(&blocks));
            // The later passes then fall a version behind the earlier ones.
            if rng.usize(..5) == 0 {
                project.after(rng.usize(..7));
                continue;
            }
            let found = project.answer();
            assert!(found.program.is_ok());
            assert!(found == Project::new(&blocks).answer(), "seed {seed}:\n{}", program(&blocks));
        }
    }
}

#[test]
fn an_edit_leaves_most_of_the_plan_shared_with_the_last_one() {
    let mut blocks = random_blocks(400, &mut Rng::with_seed(0));
    let mut project = Project::new(&blocks);
    // This is the plan that `inplace` makes.
    let before = project.after(6);
    for index in [20, 370] {
        blocks[index].prologue.push("cos");
    }
    project.db.set_file("long.tuck", program(&blocks));
    let after = project.after(6);

    // Only a segment that was not carved again gives its nodes the very same lists of sources.
    let lists = |ir: &Ir| -> BTreeSet<_> {
        let sources = ir.graph().nodes.iter().map(|node| &node.origin.sources);
        sources.filter(|list| !list.is_empty()).map(|list| list.as_ptr()).collect()
    };
    let all = lists(&after).len();
    let new = lists(&after).difference(&lists(&before)).count();
    assert!(all >= 200 && (1..all / 3).contains(&new), "{new} of {all}");
}

#[test]
fn a_changed_op_is_noticed_in_nodes_that_the_last_edit_left_alone() {
    let pipeline = |inner: &str| {
        let outer = "{ op: squash, inputs: [a], body: inner(a) }";
        format!("extends: default\nops: [{outer}, {{ op: inner, inputs: [a], {inner} }}]")
    };
    let opaque = "results: [{ dtype: f32, shape: shape(a) }]";
    let definitions = ["body: exp(a)", "body: 'softmax(softmax(a, axis=0))'", opaque, "body: a"];

    let mut blocks = random_blocks(40, &mut Rng::with_seed(0));
    blocks[5].activation = "squash";
    let mut project = Project::new(&blocks);
    for definition in definitions {
        project.db.set_file("mine.yaml", pipeline(definition));
        let mut fresh = Project::new(&blocks);
        fresh.db.set_file("mine.yaml", pipeline(definition));
        assert!(project.answer() == fresh.answer(), "{definition}");

        // Now every pass takes what `squash` means from its last run, and asks nothing about it.
        blocks[35].prologue.push("cos");
        project.planned_after("long.tuck", program(&blocks));
    }
}
