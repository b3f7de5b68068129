//! A database that is edited all day holds no more than one that has just started.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tuck::cli::Disk;
use tuck_config::Overrides;
use tuck_driver::{Database, Request};

use crate::{FILES, MODEL, OP, PIPELINE, database, request};

/// Counts by thread, so that the tests that run beside one don't disturb it.
struct Counting;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller meets the same conditions.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Asserts that no more is held over the second half of some edits than over the first. `edit`
/// gives the graph to compile.
#[track_caller]
fn stays_flat(edits: usize, edit: impl Fn(&mut Database, usize) -> String) {
    stays_flat_in(&mut database(FILES), edits, edit);
}

#[track_caller]
fn stays_flat_in(db: &mut Database, edits: usize, edit: impl Fn(&mut Database, usize) -> String) {
    let mut held_after = |index: usize| {
        let graph = edit(db, index);
        db.compile(&request(&graph)).unwrap().unbudgeted().unwrap();
        HELD.get()
    };
    let [early, late] =
        [0..edits / 2, edits / 2..edits].map(|half| half.map(&mut held_after).max().unwrap());
    println!("at most {early} bytes are held, and then {late}");
    assert!(late < early + early / 20);
}

#[test]
fn new_shapes_and_names_leave_nothing_behind() {
    stays_flat(2000, |db, index| {
        db.set_file(
            "model.tuck",
            MODEL.replace("[8,", &format!("[{},", index + 1)).replace('y', &format!("y{index}")),
        );
        "main".into()
    });
}

#[test]
fn new_options_and_ops_leave_nothing_behind() {
    stays_flat(2000, |db, index| {
        // Each of these shapes is new, so that the edits make enough keys for several sweeps.
        let rows = index * 16..(index + 1) * 16;
        let unused: String = rows
            .map(|rows| format!("  v{rows} = neg(expand(b, shape=[{rows}, 4, 16]))\n"))
            .collect();
        match index % 2 {
            0 => db.set_file("gate.yaml", OP.replace("body: ", &format!("body: |\n{unused}  "))),
            _ => db.set_file("mine.yaml", PIPELINE.replace("1024", &index.to_string())),
        }
        "side".into()
    });
}

#[test]
fn a_renamed_graph_leaves_nothing_behind() {
    stays_flat(200, |db, index| {
        db.set_file("model.tuck", MODEL.replace("side", &format!("side{index}")));
        format!("side{index}")
    });
}

#[test]
fn a_renamed_op_or_a_new_pipeline_leaves_nothing_behind() {
    stays_flat(400, |db, index| {
        let name = format!("gate{index}");
        db.set_file("gate.yaml", OP.replace("gate", &name));
        db.set_file("model.tuck", MODEL.replace("gate", &name));
        let settings = [("fold.limit".into(), index.to_string())].into();
        let overrides = Overrides { settings, ..Overrides::default() };
        db.compile(&Request { overrides, ..request("side") }).unwrap();
        "side".into()
    });
}

#[test]
fn what_is_in_use_is_never_freed_and_the_rest_is() {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let mut db = Database::observed(Arc::new(Disk::default()), move |query| {
        let counted = ["elaboration", "model", "shape", "aliases", "proposals", "stage"];
        if counted.contains(&query) || query.ends_with("_segment") {
            counter.fetch_add(1, Ordering::Relaxed);
        }
    });
    for (path, text) in FILES.into_iter().chain([("open.tuck", MODEL), ("closed.tuck", MODEL)]) {
        db.set_file(path, text);
    }
    let runs_for = |db: &Database, model: &str| {
        runs.store(0, Ordering::Relaxed);
        db.compile(&Request { model: model.into(), ..request("side") }).unwrap().program().unwrap();
        runs.load(Ordering::Relaxed)
    };
    assert!(runs_for(&db, "open.tuck") > 0 && runs_for(&db, "closed.tuck") > 0);

    stays_flat_in(&mut db, 2000, |db, index| {
        db.set_file("model.tuck", MODEL.replace("[8,", &format!("[{},", index + 1)));
        assert_eq!(runs_for(db, "open.tuck"), 0, "edit {index}");
        "main".into()
    });
    assert!(runs_for(&db, "closed.tuck") > 0);
}
