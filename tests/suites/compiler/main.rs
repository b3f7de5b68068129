//! Tests of the whole compiler, through the database and through the binary.
//!
//! Most modules test one feature. The others are shared: [`support`] compiles a model from text,
//! [`commands::folder`] runs the binary, and [`c::built`] builds and runs emitted C.

mod arenas;
mod arithmetic;
mod bounds;
mod c;
mod changed_files;
mod checker;
mod checkpoints;
mod code;
mod commands;
mod external;
mod extraction;
mod feedback;
mod fit;
mod fixed_point;
mod fuzz;
mod gradients;
mod in_place;
mod kernels;
mod layouts;
mod memories;
mod numerics;
mod obstacles;
mod offload;
mod onnx;
mod overlap;
mod random;
mod remote;
mod replicas;
mod scheduling;
mod segments;
mod sharding;
mod support;
mod tflite;
mod tiles;
mod training;
mod twins;

use std::ops::Range;
use std::sync::Arc;

use tuck::cli::Disk;
use tuck_driver::Database;

/// A database that has the built-in passes and pipelines.
fn database() -> Database {
    Database::new(Arc::new(Disk::default()))
}

/// The seeds that an environment variable asks for, as `N` or `A..B`, or else the usual first few.
fn seeds(variable: &str, usual_count: u64) -> Range<u64> {
    let asked = std::env::var(variable).unwrap_or(usual_count.to_string());
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    let bound = |text: &str| text.parse().unwrap_or_else(|_| panic!("{variable} is N or A..B"));
    bound(first)..bound(end)
}
