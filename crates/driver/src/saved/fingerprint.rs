//! What a saved program was compiled from, as two or three hashes.
//!
//! They are hashes of what the user gave, and not of what tuck made of it. So a later release,
//! which may import the model differently, still takes the program. Training is the exception,
//! since its options are known only by the graph that they lead to.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use tuck_import::WeightData;
use tuck_ir::{Name, Tensor};
use tuck_ops::{Checked, FixedValue};
use xxhash_rust::xxh3::Xxh3Default;

use super::{SAVE_AGAIN, deciding_passes, refusal};
use crate::database::{Db, File};
use crate::directives::Directive;
use crate::format::ModelFormat;
use crate::model::Model;
use crate::request::Outcome;
use crate::stages::{self, Job};
use crate::{files, interface};

/// How much of a file is resident at a time while it is hashed.
const HASHED_AT_ONCE: usize = 2 << 20;

pub(super) struct Fingerprint {
    /// The hash of the model's file.
    model: u64,
    /// The hash of all else that may have become a constant or a step of the program. Inputs and
    /// outputs are not among that, since the program itself shows them.
    options: u64,
    /// The hash of the files of external data that hold weights. Planning needs no weights, so there
    /// is none unless all of those files are there.
    weights: Option<u64>,
}

impl Fingerprint {
    pub(super) fn of_job(db: &dyn Db, job: Job) -> Outcome<Self> {
        let request = job.request(db);
        let model = stages::model(db, job).as_ref().map_err(Vec::clone)?;
        let mut options = OptionHasher::default();
        for path in &model.constant_files {
            options.add(&file_hash(db, db.file(path)).clone()?.to_le_bytes());
        }
        for (name, fixed) in interface::of_graph(db, *job.setup(db), &request.graph)?.fixed {
            match fixed.value {
                FixedValue::Every(number) => options.add(format!("{name}={number}").as_bytes()),
                FixedValue::Tensor(tensor) => options.add_tensor(&name, &tensor),
            }
        }
        for (name, tensor) in &request.bindings.values {
            if model.fixed.contains(name) {
                options.add_tensor(name, tensor);
            }
        }
        // A constant that the caller replaces is a weight, which no pass may have folded.
        for name in model.promotions.starts.keys().filter(|it| request.replaced.contains(*it)) {
            options.add(name.as_bytes());
        }
        let deciding = deciding_passes(db, job)?;
        if deciding > 0 {
            options.add(stages::after(db, job, deciding).clone()?.to_string().as_bytes());
        }
        Ok(Self {
            model: file_hash(db, db.file(&request.model)).clone()?,
            options: options.hasher.digest(),
            weights: external_weights_hash(db, &request.model, model),
        })
    }

    /// The one among the `directives` of the file `plan`.
    pub(super) fn of_header(plan: &Name, directives: &[Directive<'_>]) -> Checked<Self> {
        let Some(line) = directives.iter().find(|directive| directive.is_fingerprint()) else {
            let message = format!("`{plan}` doesn't say which model it was saved from");
            return Err(refusal(message).help(SAVE_AGAIN));
        };
        Self::parse(line.value).ok_or_else(|| {
            refusal("this is not a fingerprint".into())
                .at(line.value_site.clone(), "here")
                .help(SAVE_AGAIN)
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let hashes = text.split('-').map(|digits| u64::from_str_radix(digits, 16).ok());
        match hashes.collect::<Option<Vec<u64>>>()?[..] {
            [model, options] => Some(Self { model, options, weights: None }),
            [model, options, weights] => Some(Self { model, options, weights: Some(weights) }),
            _ => None,
        }
    }

    /// Refuses a model that is not the one that `plan` was saved from.
    pub(super) fn check_model(&self, db: &dyn Db, plan: &Name, model: &Name) -> Checked<()> {
        if ModelFormat::of(model)? == ModelFormat::Text {
            return Err(refusal(format!("`{model}` is text, and has no weights to give a plan"))
                .help(format!("give `{plan}` itself as the model")));
        }
        if file_hash(db, db.file(model)).clone()? != self.model {
            return Err(refusal(format!("`{plan}` was saved from another model than `{model}`"))
                .help(format!("give the file that it was saved from, or {SAVE_AGAIN}")));
        }
        Ok(())
    }

    /// Refuses external weights that are not those that `plan` was saved with, if both are known.
    pub(super) fn check_weights(&self, plan: &Name, model: &Name, given: &Self) -> Checked<()> {
        if self.weights.zip(given.weights).is_none_or(|(saved, given)| saved == given) {
            return Ok(());
        }
        let message =
            format!("`{plan}` was saved from another model: `{model}` now has other external data");
        let help = format!("give the data that it was saved with, or {SAVE_AGAIN}");
        Err(refusal(message).help(help))
    }

    /// Refuses options that are not those that `plan` was saved with.
    pub(super) fn check_options(&self, plan: &Name, given: &Self) -> Checked<()> {
        if self.options == given.options {
            return Ok(());
        }
        let message = format!("`{plan}` was saved with other values than are given now");
        Err(refusal(message).help(format!(
            "give the same fixed inputs, inputs that decide a shape, replaced constants, external \
             data and options of training; or {SAVE_AGAIN}"
        )))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:016x}", self.model, self.options)?;
        self.weights.map_or(Ok(()), |weights| write!(f, "-{weights:016x}"))
    }
}

/// There is none if the model at `path` has no external weights, or some can't be read.
fn external_weights_hash(db: &dyn Db, path: &str, model: &Model) -> Option<u64> {
    let mut locations = BTreeSet::new();
    for data in model.weights.as_ref()?.values() {
        if let WeightData::External { location, .. } = data {
            locations.insert(location);
        }
    }
    let mut hasher = Xxh3Default::new();
    for location in &locations {
        let path = Name::from(Path::new(path).with_file_name(location).to_str()?);
        hasher.update(&file_hash(db, db.file(&path)).as_ref().ok()?.to_le_bytes());
    }
    (!locations.is_empty()).then(|| hasher.digest())
}

#[salsa::tracked]
fn file_hash(db: &dyn Db, file: File) -> Checked<u64> {
    let mut hasher = Xxh3Default::new();
    for part in files::bytes(db, file)?.chunks(HASHED_AT_ONCE) {
        hasher.update(part);
        db.host().evict(part);
    }
    Ok(hasher.digest())
}

/// Hashes a list of byte strings, alike on every machine.
#[derive(Default)]
struct OptionHasher {
    hasher: Xxh3Default,
}

impl OptionHasher {
    fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(&(bytes.len() as u64).to_le_bytes());
        self.hasher.update(bytes);
    }

    fn add_tensor(&mut self, name: &str, tensor: &Tensor) {
        self.add(format!("{name}: {}", tensor.ty()).as_bytes());
        self.add(tensor.bytes());
    }
}
