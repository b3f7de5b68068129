//! What each pass worked out about a model when it last ran, so that an edit redoes little of it.
//!
//! The answers for segments are remembered by their content. But to find a segment's content, a
//! pass must learn what each node means, carve the segment out, and compare it with the one that was
//! answered. Over a long graph that costs far more than the few segments that an edit changes.
//!
//! So a pass keeps the [`Digest`] of its graph, and the segments that it carved. Its next run copies
//! most of the digest, chooses all the cuts again from that, and carves only the segments whose
//! nodes have new stamps. The cuts are chosen by the same code from the same facts, with a history
//! or without. So a history changes only how soon the result comes.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::Graph;
use tuck_ops::{Checked, Oracle};

use crate::carving::{Carving, Outline};
use crate::cut::start_tables;
use crate::digest::{Digest, HasGraph};
use crate::segment::Content;

/// The last run of each stage of a pipeline. It must be used with only one library of ops.
pub struct History<Stage> {
    stages: Mutex<FxHashMap<Stage, Arc<Record>>>,
}

impl<Stage> Default for History<Stage> {
    fn default() -> Self {
        Self { stages: Mutex::default() }
    }
}

/// What one run of a stage has worked out.
#[derive(Default)]
struct Record {
    /// In the order that they were asked for.
    digests: Vec<Arc<Digest>>,
    carvings: FxHashMap<Outline, Arc<Carving>>,
    /// Equal segments share one graph, and so are told to be equal by its address.
    contents: FxHashSet<Content>,
}

impl<Stage: Eq + Hash> History<Stage> {
    /// Runs a stage. A run that fails or unwinds is not recorded.
    pub fn run_stage<T, E>(
        &self,
        stage: Stage,
        run: impl FnOnce(&Recall) -> Result<T, E>,
    ) -> Result<T, E> {
        // The run may wait for another thread, so it holds no lock.
        let stages = self.stages();
        let recall = Recall {
            earlier: stages.get(&stage).cloned().unwrap_or_default(),
            known: stages.values().flat_map(|record| &record.digests).cloned().collect(),
            now: RefCell::default(),
        };
        drop(stages);

        let result = run(&recall)?;
        self.stages().insert(stage, Arc::new(recall.now.into_inner()));
        Ok(result)
    }

    fn stages(&self) -> MutexGuard<'_, FxHashMap<Stage, Arc<Record>>> {
        self.stages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a running stage can take from the [`History`]. The default has nothing to recall.
#[derive(Default)]
pub struct Recall {
    earlier: Arc<Record>,
    /// The digests of every stage. A pass that changes nothing hands on the very same graph.
    known: Vec<Arc<Digest>>,
    now: RefCell<Record>,
}

impl Recall {
    /// The digest of a graph.
    pub fn digest(&self, oracle: &dyn Oracle, source: Arc<dyn HasGraph>) -> Checked<Arc<Digest>> {
        // A digest keeps its graph alive, so no other graph can have that address.
        let is_of_source = |it: &&Arc<Digest>| std::ptr::eq::<Graph>(it.graph(), source.graph());
        if let Some(digest) = self.now.borrow().digests.iter().find(is_of_source) {
            return Ok(digest.clone());
        }

        let digest = if let Some(known) = self.known.iter().find(is_of_source) {
            known.log_again(oracle);
            known.clone()
        } else {
            let new = Arc::new(match self.likeliest_version() {
                Some(earlier) => Digest::following(oracle, source, &earlier)?,
                None => Digest::new(oracle, source)?,
            });
            start_tables(&new);
            new
        };
        self.now.borrow_mut().digests.push(digest.clone());
        Ok(digest)
    }

    /// The digest that the last run asked for at this point, or else the latest before that.
    fn likeliest_version(&self) -> Option<Arc<Digest>> {
        let so_far = &self.now.borrow().digests;
        self.earlier.digests.get(so_far.len()).or(so_far.last()).cloned()
    }

    /// Makes room for the segments that are about to be carved.
    pub(crate) fn reserve(&self, segments: usize) {
        let mut now = self.now.borrow_mut();
        now.carvings.reserve(segments);
        now.contents.reserve(segments);
    }

    /// The segment that has this outline. `carve` makes it, unless the last run has.
    pub(crate) fn carving(
        &self,
        outline: Outline,
        carve: impl FnOnce(&Outline) -> Content,
    ) -> Arc<Carving> {
        let mut now = self.now.borrow_mut();
        let known = self.earlier.carvings.get(&outline).or_else(|| now.carvings.get(&outline));
        let carving = known.cloned().unwrap_or_else(|| {
            let content = carve(&outline);
            let equal = self.earlier.contents.get(&content).or_else(|| now.contents.get(&content));
            Arc::new(Carving::new(equal.cloned().unwrap_or(content)))
        });
        now.contents.insert(carving.content.clone());
        now.carvings.insert(outline, carving.clone());
        carving
    }
}
