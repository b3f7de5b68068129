//! A database that is edited all day holds no more than one that has just started.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tuck_driver::Database;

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
    let mut db = database(FILES);
    let mut held_after = |index: usize| {
        let graph = edit(&mut db, index);
        db.compile(&request(&graph)).unwrap().unbudgeted().unwrap();
        HELD.get()
    };
    let [early, late] =
        [0..edits / 2, edits / 2..edits].map(|half| half.map(&mut held_after).max().unwrap());
    println!("at most {early} bytes are held, and then {late}");
    assert!(late < early + early / 10);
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
    stays_flat(1000, |db, index| {
        match index % 4 {
            0 => db.set_file("gate.yaml", OP.replace("2.0", &format!("{index}.5"))),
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
