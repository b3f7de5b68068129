//! Prints two tables of docs/reference/benchmarks.md: each model's arenas beside the best
//! peer's, and their means beside each peer's.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use serde_json::Value;
use tuck::Compiler;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn number(value: &Value) -> Outcome<f64> {
    value.as_f64().ok_or_else(|| format!("{value} is not a number").into())
}

fn main() -> Outcome<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models");
    let read = |name: &str| -> Outcome<Value> {
        Ok(serde_json::from_slice(&std::fs::read(folder.join(name))?)?)
    };
    let (manifest, peers) = (read("manifest.json")?, read("peers.json")?);
    let models = manifest["models"].as_array().ok_or("the manifest lists no models")?;
    println!("| Model | Best peer | `default` | | `smallest` | | Over live bytes | Arithmetic |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let (mut logarithms, mut by_peer) = ([0.0; 4], BTreeMap::<&str, Vec<[f64; 2]>>::new());
    for model in models {
        let name = model["name"].as_str().ok_or("a model has no name")?;
        let report = |pipeline: &str| -> Outcome<Value> {
            let mut compiler = Compiler::new().pipeline(pipeline);
            for (dimension, size) in model["dims"].as_object().into_iter().flatten() {
                compiler = compiler.dim(dimension, number(size)? as usize);
            }
            Ok(serde_json::from_str(
                &compiler.compile(folder.join(format!("{name}.onnx")))?.json()?,
            )?)
        };
        let planned = peers["models"][name]["arena_bytes"].as_object().into_iter().flatten();
        let planned: Vec<_> =
            planned.filter_map(|(peer, bytes)| Some((bytes.as_u64()?, peer))).collect();
        let &(best, peer) = planned.iter().min().ok_or("no peer")?;
        let (reference, default, smallest) =
            (report("reference")?, report("default")?, report("smallest")?);
        let (loose, tight) = (number(&default["arena_bytes"])?, number(&smallest["arena_bytes"])?);
        for (bytes, peer) in planned {
            by_peer
                .entry(peer)
                .or_default()
                .push([loose, tight].map(|own| (own / bytes as f64).ln()));
        }
        let work = number(&smallest["flops"])? / number(&reference["flops"])?;
        let ratios = [
            loose / best as f64,
            tight / best as f64,
            tight / number(&smallest["live_bytes"])?,
            work,
        ];
        logarithms.iter_mut().zip(ratios).for_each(|(sum, ratio)| *sum += ratio.ln());
        let [best, loose, tight] =
            [best as f64, loose, tight].map(|bytes| bytes / f64::from(1 << 20));
        let [a, b, c, d] = ratios;
        println!(
            "| {name} | {best:.2} ({peer}) | {loose:.2} | {a:.2}x | {tight:.2} | {b:.2}x | {c:.3}x | {d:.2}x |"
        );
    }
    let [a, b, c, d] = logarithms.map(|sum| (sum / models.len() as f64).exp());
    println!("| **Geometric mean** | | | **{a:.2}x** | | **{b:.2}x** | {c:.3}x | {d:.2}x |");
    println!("\n| Peer | Models that it compiles | `default` | `smallest` |\n|---|--:|--:|--:|");
    for (peer, rows) in by_peer {
        let [a, b] = [0, 1].map(|column| {
            (rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64).exp()
        });
        println!(
            "| {peer} {} | {} | {a:.2}x | {b:.2}x |",
            peers["versions"][peer].as_str().unwrap_or(""),
            rows.len()
        );
    }
    Ok(())
}
