//! Work that is no longer wanted stops inside its pass, and spoils nothing.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tuck::cli::Disk;
use tuck_driver::{Canceller, Database, Host, Request, Unread};
use tuck_ir::Name;

use crate::{FILES, MODEL, database, request};

/// Cancels a fork just as a chosen pass starts.
struct Trap {
    trigger: Mutex<Option<Trigger>>,
    started: Sender<Name>,
}

struct Trigger {
    pass: &'static str,
    canceller: Canceller,
}

impl Host for Trap {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        Disk::default().read(path)
    }

    fn built_in(&self) -> Vec<Name> {
        Disk::default().built_in()
    }

    fn running(&self, _: usize, pass: &Name) {
        self.started.send(pass.clone()).unwrap();
        let mut trigger = self.trigger.lock().unwrap();
        if let Some(fired) = trigger.take_if(|trigger| *trigger.pass == **pass) {
            fired.canceller.cancel();
        }
    }
}

#[test]
fn each_search_stops_before_it_ends_and_is_the_first_to_run_again() {
    let request = Request::new("model.tuck", "smallest");
    let main = MODEL.split_inclusive("}\n").next().unwrap();
    let expected = database([("model.tuck", main)]).compile(&request).unwrap().program().unwrap();
    for pass in ["simplify", "fit", "inplace", "schedule", "pack"] {
        let (started, passes) = channel();
        let trap = Arc::new(Trap { trigger: Mutex::default(), started });
        let mut db = Database::new(trap.clone());
        db.set_file("model.tuck", main);
        let (fork, canceller) = db.fork();
        *trap.trigger.lock().unwrap() = Some(Trigger { pass, canceller });
        assert_eq!(fork.cancellable(|db| db.compile(&request).unwrap().program()), None);
        assert_eq!(&*passes.try_iter().last().unwrap(), pass);
        assert_eq!(fork.cancellable(|_| ()), None, "a fork stays cancelled");

        assert_eq!(db.compile(&request).unwrap().program().unwrap(), expected);
        assert_eq!(&*passes.recv().unwrap(), pass);
    }
}

#[test]
fn an_edit_cancels_the_work_of_a_clone() {
    let mut db = database(FILES);
    let edited = MODEL.replace("neg(a)", "floor(a)");
    let clone = db.clone();
    let (sender, has_started) = channel();
    let worker = std::thread::spawn(move || {
        clone.cancellable(|db| {
            while db.compile(&request("main")).unwrap().program().is_ok() {
                _ = sender.send(());
            }
        })
    });
    has_started.recv().unwrap();
    db.set_file("model.tuck", edited);
    assert_eq!(worker.join().unwrap(), None);
    assert!(db.compile(&request("main")).unwrap().program().unwrap().to_string().contains("floor"));
}
