//! Prints three tables of docs/reference/benchmarks.md: each model's arenas beside the best
//! peer's, their means beside each peer's, and the mean with each of `inplace`'s methods turned off.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use serde_json::Value;
use tuck::Compiler;

type Outcome<T> = Result<T, Box<dyn Error>>;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models");
const MIB: f64 = 1024.0 * 1024.0;

fn number(value: &Value) -> Outcome<f64> {
    value.as_f64().ok_or_else(|| format!("{value} is not a number").into())
}

fn read_json(name: &str) -> Outcome<Value> {
    let bytes = std::fs::read(Path::new(MODELS).join(name))?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// What tuck reports of one model under one pipeline.
struct Figures {
    arena_bytes: f64,
    live_bytes: f64,
    flops: f64,
}

impl Figures {
    /// `dims` is the manifest's table of the model's dimensions.
    fn of(model: &str, dims: &Value, pipeline: &str) -> Outcome<Self> {
        Self::with(Compiler::new().pipeline(pipeline), model, dims)
    }

    fn with(mut compiler: Compiler, model: &str, dims: &Value) -> Outcome<Self> {
        for (dimension, size) in dims.as_object().into_iter().flatten() {
            compiler = compiler.dim(dimension, number(size)? as usize);
        }
        let program = compiler.compile(Path::new(MODELS).join(format!("{model}.onnx")))?;
        let report: Value = serde_json::from_str(&program.json()?)?;
        Ok(Self {
            arena_bytes: number(&report["arena_bytes"])?,
            live_bytes: number(&report["live_bytes"])?,
            flops: number(&report["flops"])?,
        })
    }
}

/// The arena that another compiler plans for a model.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PeerArena {
    bytes: u64,
    peer: String,
}

/// One model's figures.
struct Row {
    name: String,
    dims: Value,
    /// The peers that compile the model, the best first. There is at least one.
    peers: Vec<PeerArena>,
    reference: Figures,
    default: Figures,
    smallest: Figures,
}

impl Row {
    /// Compiles a model of the manifest. `peers` is the content of `peers.json`.
    fn measure(model: &Value, peers: &Value) -> Outcome<Self> {
        let name = model["name"].as_str().ok_or("a model has no name")?;
        let mut arenas = Vec::new();
        for (peer, bytes) in peers["models"][name]["arena_bytes"].as_object().into_iter().flatten()
        {
            if let Some(bytes) = bytes.as_u64() {
                arenas.push(PeerArena { bytes, peer: peer.clone() });
            }
        }
        if arenas.is_empty() {
            return Err(format!("no peer compiles {name}").into());
        }
        arenas.sort();
        Ok(Self {
            name: name.into(),
            dims: model["dims"].clone(),
            peers: arenas,
            reference: Figures::of(name, &model["dims"], "reference")?,
            default: Figures::of(name, &model["dims"], "default")?,
            smallest: Figures::of(name, &model["dims"], "smallest")?,
        })
    }

    fn default_over_best(&self) -> f64 {
        self.default.arena_bytes / self.peers[0].bytes as f64
    }

    fn smallest_over_best(&self) -> f64 {
        self.smallest.arena_bytes / self.peers[0].bytes as f64
    }

    fn smallest_over_peak(&self) -> f64 {
        self.smallest.arena_bytes / self.smallest.live_bytes
    }

    fn arithmetic(&self) -> f64 {
        self.smallest.flops / self.reference.flops
    }

    fn print(&self) {
        let best = &self.peers[0];
        let cells = [
            self.name.clone(),
            format!("{:.2} ({})", best.bytes as f64 / MIB, best.peer),
            format!("{:.2}", self.default.arena_bytes / MIB),
            format!("{:.2}x", self.default_over_best()),
            format!("{:.2}", self.smallest.arena_bytes / MIB),
            format!("{:.2}x", self.smallest_over_best()),
            format!("{:.3}x", self.smallest_over_peak()),
            format!("{:.2}x", self.arithmetic()),
        ];
        println!("| {} |", cells.join(" | "));
    }
}

fn geometric_mean<T>(items: &[T], ratio: impl Fn(&T) -> f64) -> f64 {
    let logarithms: f64 = items.iter().map(|item| ratio(item).ln()).sum();
    (logarithms / items.len() as f64).exp()
}

fn print_means(rows: &[Row]) {
    let default = geometric_mean(rows, Row::default_over_best);
    let smallest = geometric_mean(rows, Row::smallest_over_best);
    let over_peak = geometric_mean(rows, Row::smallest_over_peak);
    let arithmetic = geometric_mean(rows, Row::arithmetic);
    let arenas = format!("| | **{default:.2}x** | | **{smallest:.2}x**");
    println!("| **Geometric mean** | {arenas} | {over_peak:.3}x | {arithmetic:.2}x |");
}

/// tuck's arenas for one model, over one peer's.
struct OverPeer {
    default: f64,
    smallest: f64,
}

fn print_each_peer(rows: &[Row], versions: &Value) {
    let mut by_peer = BTreeMap::<&str, Vec<OverPeer>>::new();
    for row in rows {
        for PeerArena { bytes, peer } in &row.peers {
            let default = row.default.arena_bytes / *bytes as f64;
            let smallest = row.smallest.arena_bytes / *bytes as f64;
            by_peer.entry(peer).or_default().push(OverPeer { default, smallest });
        }
    }
    println!("| Peer | Models that it compiles | `default` | `smallest` |");
    println!("|---|--:|--:|--:|");
    for (peer, ratios) in by_peer {
        let version = versions[peer].as_str().unwrap_or("");
        let default = geometric_mean(&ratios, |ratio| ratio.default);
        let smallest = geometric_mean(&ratios, |ratio| ratio.smallest);
        println!("| {peer} {version} | {} | {default:.2}x | {smallest:.2}x |", ratios.len());
    }
}

/// `default`, with an `inplace` that has the same priorities and no rules.
const WITHOUT_RULES: &str = "
extends: default
edits:
  - remove: inplace
  - before: schedule
    insert:
      - plain: { engine: inplace, priority: 10, priorities: { transpose: 100, pad: 1 } }
";

fn print_savings(rows: &[Row]) -> Outcome<()> {
    let without = |option, off| Compiler::new().set(option, off);
    let without_rules = Compiler::new().file("plain.yaml", WITHOUT_RULES).pipeline("plain.yaml");
    let methods = [
        ("The search, and with it rules and chains", without("inplace.effort", "0")),
        ("Rules", without_rules),
        ("Chains", without("inplace.chains", "false")),
        ("Overlap", without("inplace.overlap", "false")),
    ];
    println!("| Turned off | Over the best peer | Over `default` | The worst model |");
    println!("|---|--:|--:|--:|");
    for (method, compiler) in methods {
        let mut growths = Vec::new();
        for row in rows {
            let figures = Figures::with(compiler.clone(), &row.name, &row.dims)?;
            growths.push(figures.arena_bytes / row.default.arena_bytes);
        }
        let mean = geometric_mean(&growths, |&growth| growth);
        let over_peer = mean * geometric_mean(rows, Row::default_over_best);
        let worst = growths.iter().copied().fold(0.0, f64::max);
        println!("| {method} | {over_peer:.2}x | {mean:.2}x | {worst:.2}x |");
    }
    Ok(())
}

fn main() -> Outcome<()> {
    let manifest = read_json("manifest.json")?;
    let peers = read_json("peers.json")?;
    println!("| Model | Best peer | `default` | | `smallest` | | Over live bytes | Arithmetic |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let mut rows = Vec::new();
    for model in manifest["models"].as_array().ok_or("the manifest lists no models")? {
        let row = Row::measure(model, &peers)?;
        row.print();
        rows.push(row);
    }
    print_means(&rows);
    println!();
    print_each_peer(&rows, &peers["versions"]);
    println!();
    print_savings(&rows)
}
