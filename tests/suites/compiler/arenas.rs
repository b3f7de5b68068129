//! The arenas of the benchmark models in `tests/models`, to the byte.
//!
//! Plans are deterministic, so an arena changes only when the planner does. A failing test lists
//! each arena that differs from [`PINNED`]. If the change is meant, copy the new sizes into the
//! table, and refresh `docs/reference/benchmarks.md` with `cargo bench --bench arenas`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tuck::Compiler;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models");

/// A model's arena under each pipeline, in bytes.
struct Arenas {
    model: &'static str,
    default: u64,
    /// `None` where the search takes over a second in a release build. The benchmark covers those.
    smallest: Option<u64>,
}

#[rustfmt::skip]
const PINNED: [Arenas; 14] = [
    Arenas { model: "bert_base",            default:  1_638_400, smallest: None },
    Arenas { model: "densenet121",          default:  4_816_896, smallest: None },
    Arenas { model: "efficientnet_b0",      default:  2_107_992, smallest: Some(1_354_880) },
    Arenas { model: "gpt2",                 default:  1_687_552, smallest: None },
    Arenas { model: "inception_v3",         default:  4_130_176, smallest: Some(1_757_952) },
    Arenas { model: "mobilenet_v2",         default:  2_107_392, smallest: Some(713_216) },
    Arenas { model: "nasnetalarge",         default: 17_640_000, smallest: None },
    Arenas { model: "resnet18",             default:  1_605_632, smallest: Some(817_152) },
    Arenas { model: "resnet50",             default:  4_831_232, smallest: Some(1_662_976) },
    Arenas { model: "smollm2_135m_decode",  default:  6_097_152, smallest: Some(6_097_152) },
    Arenas { model: "squeezenet1_1",        default:  1_730_752, smallest: Some(651_184) },
    Arenas { model: "unet",                 default: 37_748_736, smallest: None },
    Arenas { model: "vit_base",             default:  3_025_920, smallest: Some(1_361_664) },
    Arenas { model: "whisper_tiny_encoder", default: 11_520_000, smallest: Some(5_760_000) },
];

/// The manifest's entry for each model.
fn manifest() -> Vec<Value> {
    let bytes = fs::read(Path::new(MODELS).join("manifest.json")).unwrap();
    let manifest: Value = serde_json::from_slice(&bytes).unwrap();
    manifest["models"].as_array().unwrap().clone()
}

/// Compiles a model with the dimensions that the manifest gives it.
fn arena_bytes(model: &str, pipeline: &str) -> u64 {
    let entry = manifest().into_iter().find(|entry| entry["name"] == model).unwrap();
    let mut compiler = Compiler::new().pipeline(pipeline);
    for (dimension, size) in entry["dims"].as_object().unwrap() {
        compiler = compiler.dim(dimension, size.as_u64().unwrap() as usize);
    }
    let compiled = compiler.compile(Path::new(MODELS).join(format!("{model}.onnx"))).unwrap();
    compiled.arena_bytes() as u64
}

/// Compiles every model that has a pinned size before it fails, so that one run shows all changes.
fn assert_pinned(pipeline: &str, pinned_size: fn(&Arenas) -> Option<u64>) {
    let mut changes = String::new();
    for arenas in &PINNED {
        let Some(pinned) = pinned_size(arenas) else { continue };
        let actual = arena_bytes(arenas.model, pipeline);
        if actual != pinned {
            changes += &format!("{}: from {pinned} to {actual} bytes\n", arenas.model);
        }
    }
    assert!(changes.is_empty(), "these arenas have changed under `{pipeline}`:\n{changes}");
}

#[test]
fn every_benchmark_model_is_pinned() {
    let manifest = manifest();
    let listed: Vec<_> = manifest.iter().map(|entry| entry["name"].as_str().unwrap()).collect();
    assert_eq!(listed, PINNED.map(|arenas| arenas.model));
}

#[test]
fn arenas_under_default_are_as_pinned() {
    assert_pinned("default", |arenas| Some(arenas.default));
}

#[test]
fn arenas_under_smallest_are_as_pinned() {
    assert_pinned("smallest", |arenas| arenas.smallest);
}

#[test]
fn a_training_step_has_the_pinned_arena() {
    assert_eq!(arena_bytes("bert_base", "train_smallest"), 14_814_212);
}
