//! The keys of queries, which are interned by their content, and freed when nothing uses them.
//!
//! Salsa's own interned structs would let memory grow all day. Salsa never frees one that was made
//! outside a query, or by a query on durable inputs. Of the rest it frees only the one that was
//! interned longest ago, so a key that stays in use keeps all the later ones alive.
//!
//! So a key is a salsa input instead: a slot with one cell, which holds the key's fields. Slots are
//! collected by marking and sweeping.
//!
//! - **Marking.** To read a key's fields is to depend on a small query that marks the key as used.
//!   That query runs again after each sweep, as soon as salsa checks any memo that rests on it. So
//!   a key is marked even if its memos are only reused, and never computed again.
//! - **Sweeping.** Once enough keys have been made, the next edit empties every slot that has not
//!   been marked since the last sweep. That is a change to an input, so salsa distrusts whatever
//!   was computed from the old fields. New keys take those slots, and their memos replace the old.
//!
//! A key must not be kept across an edit, except in a memo or in another key.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use salsa::{Durability, Setter};

use crate::database::{Database, Db};

/// The weight of the keys that may be made between two sweeps. A signature weighs 1.
const ALLOWANCE: usize = 4096;
/// The fewest edits between two sweeps, so that even a large edit can be undone for nothing.
const EDITS_BETWEEN_SWEEPS: usize = 4;

/// Declares a kind of key, the struct of its fields, and roughly how many signatures take as much
/// memory as one key with its memos.
///
/// Each field is declared by its borrowed type, such as `str` or `[Type]`. `intern` takes
/// references, and clones them only for a new key. Each field has a method that reads it.
macro_rules! key {
    (
        $(#[$doc:meta])*
        $vis:vis struct $key:ident($fields:ident, weight = $weight:literal) {
            $($(#[$field_doc:meta])* $field_vis:vis $field:ident: $ty:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[salsa::input]
        $vis struct $key {
            cell: std::sync::OnceLock<$fields>,
        }

        $vis struct $fields {
            $($field: <$ty as ToOwned>::Owned,)*
        }

        impl $key {
            /// The key that has these fields.
            $vis fn intern(db: &dyn $crate::database::Db, $($field: &$ty),*) -> Self {
                $crate::keys::intern(
                    db,
                    ($($field,)*),
                    |known: &$fields| $(known.$field == *$field)&&*,
                    || $fields { $($field: $field.to_owned()),* },
                )
            }

            $(
                $(#[$field_doc])*
                $field_vis fn $field(self, db: &dyn $crate::database::Db) -> &$ty {
                    &$crate::keys::fields(db, self).$field
                }
            )*
        }

        impl $crate::keys::Key for $key {
            type Fields = $fields;
            const WEIGHT: usize = $weight;

            fn allocate(db: &dyn $crate::database::Db) -> Self {
                Self::builder(Default::default()).durability(salsa::Durability::HIGH).new(db)
            }

            fn slot(self, db: &dyn $crate::database::Db) -> &std::sync::OnceLock<$fields> {
                self.cell(db)
            }

            fn clear(self, db: &mut $crate::database::Database) {
                salsa::Setter::to(self.set_cell(db), Default::default());
            }

            fn keep_alive(self, db: &dyn $crate::database::Db) {
                #[salsa::tracked]
                fn mark(db: &dyn $crate::database::Db, key: $key) {
                    $crate::keys::mark(db, key);
                }
                mark(db, self);
            }
        }
    };
}
pub(crate) use key;

/// A kind of key. [`key!`] implements this, since salsa's structs and queries can't be generic.
pub(crate) trait Key: Copy + Eq + Hash + Send + 'static {
    type Fields: 'static;
    const WEIGHT: usize;

    /// A new slot, which is empty.
    fn allocate(db: &dyn Db) -> Self;

    /// What the slot holds. The running query will run again if the slot is cleared.
    fn slot(self, db: &dyn Db) -> &OnceLock<Self::Fields>;

    fn clear(self, db: &mut Database);

    /// Keeps the key for as long as the running query's memo is in use.
    fn keep_alive(self, db: &dyn Db);
}

/// The key whose fields satisfy `is_same`, or else a new one. `borrowed` is those fields, to hash.
pub(crate) fn intern<K: Key>(
    db: &dyn Db,
    borrowed: impl Hash,
    is_same: impl Fn(&K::Fields) -> bool,
    to_owned: impl FnOnce() -> K::Fields,
) -> K {
    let hash = FxBuildHasher.hash_one(borrowed);
    let mut keys = db.keys();
    let table = keys.table::<K>();
    let alike = table.by_hash.entry(hash).or_default();
    if let Some(&key) = alike.iter().find(|key| key.slot(db).get().is_some_and(&is_same)) {
        return key;
    }
    let key = table.free.pop().unwrap_or_else(|| K::allocate(db));
    // Salsa needn't hear of this, since no query has read the slot while it was empty.
    key.slot(db).get_or_init(to_owned);
    alike.push(key);
    keys.weight_since_sweep += K::WEIGHT;
    key
}

pub(crate) fn fields<K: Key>(db: &dyn Db, key: K) -> &K::Fields {
    let slot = key.slot(db);
    key.keep_alive(db);
    slot.get().expect("a key was kept across an edit")
}

/// The body of the query that marks a key.
pub(crate) fn mark<K: Key>(db: &dyn Db, key: K) {
    // Reading the count makes the query run again after each sweep.
    _ = Sweeps::get(db).count(db);
    db.keys().table().marked.insert(key);
}

/// How many sweeps there have been.
#[salsa::input(singleton)]
struct Sweeps {
    count: usize,
}

/// Prepares a new database for keys.
pub(crate) fn start(db: &Database) {
    _ = Sweeps::builder(0).durability(Durability::HIGH).new(db);
}

/// Counts an edit, and sweeps if it is time. The database must have no other clone.
pub(crate) fn after_edit(db: &mut Database) {
    let mut keys = std::mem::take(&mut *db.keys());
    keys.edits_since_sweep += 1;
    if keys.weight_since_sweep > ALLOWANCE && keys.edits_since_sweep >= EDITS_BETWEEN_SWEEPS {
        for table in keys.tables.values_mut() {
            table.sweep(db);
        }
        keys.weight_since_sweep = 0;
        keys.edits_since_sweep = 0;
        let sweeps = Sweeps::get(db);
        let count = sweeps.count(db) + 1;
        sweeps.set_count(db).to(count);
    }
    *db.keys() = keys;
}

/// All the keys of a database.
#[derive(Default)]
pub(crate) struct Keys {
    /// A table for each kind of key.
    tables: FxHashMap<TypeId, Box<dyn AnyTable>>,
    weight_since_sweep: usize,
    edits_since_sweep: usize,
}

impl Keys {
    fn table<K: Key>(&mut self) -> &mut Table<K> {
        let table = self.tables.entry(TypeId::of::<K>()).or_insert_with(|| {
            let marked = FxHashSet::default();
            Box::new(Table::<K> { by_hash: FxHashMap::default(), marked, free: Vec::new() })
        });
        let table: &mut dyn Any = &mut **table;
        table.downcast_mut().expect("a table is filed under its kind of key")
    }
}

/// The keys of one kind.
struct Table<K> {
    /// The keys that have fields, by the hash of those.
    by_hash: FxHashMap<u64, Vec<K>>,
    /// Those that have been used since the last sweep.
    marked: FxHashSet<K>,
    /// The empty slots.
    free: Vec<K>,
}

trait AnyTable: Any + Send {
    /// Frees the keys that are not marked, and unmarks the rest.
    fn sweep(&mut self, db: &mut Database);
}

impl<K: Key> AnyTable for Table<K> {
    fn sweep(&mut self, db: &mut Database) {
        self.by_hash.retain(|_, alike| {
            self.free.extend(alike.extract_if(.., |key| !self.marked.contains(key)));
            !alike.is_empty()
        });
        self.marked.clear();

        // Slots that were empty already are cleared too. A query that has lost a key may intern the
        // same fields in any free slot, and salsa must see that slot as no older than the loss.
        for key in &self.free {
            key.clear(db);
        }
    }
}
