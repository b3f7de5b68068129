//! Tests of the whole compiler, through the database and through the binary.

mod c;
mod checker;
mod checkpoints;
mod code;
mod commands;
mod external;
mod fit;
mod gradients;
mod layouts;
mod offload;
mod onnx;
mod random;
mod remote;
mod replicas;
mod scheduling;
mod sharding;
mod tiles;
mod training;

use std::sync::Arc;

use tuck::cli::Disk;
use tuck_driver::Database;

/// A database that has the built-in passes and pipelines.
fn database() -> Database {
    Database::new(Arc::new(Disk::default()))
}
