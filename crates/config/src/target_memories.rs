//! A target's `memories`, and where its `inputs` and `outputs` lie.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tuck_ir::{Diagnostic, Help, Limit, Memory, Name, Site, did_you_mean};

use crate::quantity::{Alignment, Bytes, Threshold};
use crate::target::Target;

/// The longest name of a memory. C's macros have room for no more.
const MAX_NAME_LENGTH: usize = 32;

/// A target's memories by name, each with an arena of its own. The first is preferred.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Memories {
    by_name: IndexMap<Name, TargetMemory>,
}

/// The order of the memories matters, which a map's own equality overlooks.
impl PartialEq for Memories {
    fn eq(&self, other: &Self) -> bool {
        self.by_name.iter().eq(&other.by_name)
    }
}

/// One of a target's memories.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Memory")]
struct TargetMemory {
    /// The largest that its arena may be. The default is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<Bytes>,
    /// What the offset of each of its buffers is a multiple of. The default is the target's.
    #[serde(skip_serializing_if = "Option::is_none")]
    alignment: Option<Alignment>,
    /// The time that it takes to read or write a byte, in any unit. Values go to the cheapest
    /// memory that has room. The default is the cost of the memory before it, or 1 for the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<Threshold>,
}

/// Where inputs or outputs lie: in a memory, or with `caller` in the caller's own buffers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a memory, `caller`, or a mapping from names to those")]
#[schemars(inline)]
pub enum PortPlaces {
    /// One place for them all.
    All(Name),
    /// A place for each that is named. The planner places the others.
    Named(IndexMap<Name, Name>),
}

impl Default for PortPlaces {
    fn default() -> Self {
        Self::Named(IndexMap::new())
    }
}

impl PortPlaces {
    /// The memory of an input or an output, or [`Memory::CALLER`], unless it may lie anywhere.
    pub fn of(&self, port: &str) -> Option<&Name> {
        match self {
            Self::All(place) => Some(place),
            Self::Named(places) => places.get(port),
        }
    }

    /// Whether an input or an output lies in a buffer of the caller's.
    pub fn is_callers(&self, port: &str) -> bool {
        self.of(port).is_some_and(|place| &**place == Memory::CALLER)
    }

    /// The inputs or outputs that it names.
    pub fn ports(&self) -> Vec<&Name> {
        match self {
            Self::All(_) => Vec::new(),
            Self::Named(places) => places.keys().collect(),
        }
    }

    /// Whether it leaves them all to the planner.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Memories {
    /// Whether the target lists none.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// What it costs to reach a byte of each of [`Target::arenas`].
    pub fn costs(&self) -> Vec<f64> {
        let mut costs = Vec::new();
        for memory in self.by_name.values() {
            let previous = costs.last().copied().unwrap_or(1.0);
            costs.push(memory.cost.map_or(previous, |Threshold(cost)| cost));
        }
        if costs.is_empty() { vec![1.0] } else { costs }
    }
}

impl Target {
    /// Whether it lists its memories, or says where inputs or outputs lie.
    pub fn places_values(&self) -> bool {
        !self.memories.is_empty() || !self.inputs.is_empty() || !self.outputs.is_empty()
    }

    /// Its memories, in order. A target that lists none has one, called `arena`.
    pub fn arenas(&self) -> Vec<Memory> {
        let arena = |name: &Name, memory: &TargetMemory| Memory {
            name: name.clone(),
            capacity: memory.size.map(Bytes::bytes),
            alignment: memory.alignment.unwrap_or(self.alignment).bytes(),
            is_callers: false,
        };
        if self.memories.is_empty() {
            return vec![arena(&Memory::ARENA.into(), &TargetMemory::default())];
        }
        self.memories.by_name.iter().map(|(name, memory)| arena(name, memory)).collect()
    }

    /// Adds a label at a key of the target's YAML, such as `["memories", "sram"]`.
    pub fn point_at(&self, error: Diagnostic, keys: &[&str], label: &str) -> Diagnostic {
        match self.memories_site.clone() {
            Some(site) => error.at(keys.iter().fold(site, |site, key| site.field(key)), label),
            None => error,
        }
    }

    /// What to do about a name that is none of the target's memories.
    pub fn help_on_memory(&self, unknown: &str) -> Help {
        if self.memories.is_empty() {
            return format!("list `{unknown}` under the target's `memories`").into();
        }
        did_you_mean(unknown, self.memories.by_name.keys())
    }

    /// Refuses memories that no machine could have, and notes where they are written.
    pub(crate) fn check_memories(&mut self, site: &Site) -> Result<(), Diagnostic> {
        if !self.places_values() {
            return Ok(());
        }
        self.memories_site = Some(site.clone());
        let memories_site = site.field("memories");
        Limit::MEMORIES
            .check(self.memories.by_name.len(), "the target")
            .map_err(|error| error.at(memories_site.clone(), "here"))?;
        for name in self.memories.by_name.keys() {
            check_name(name).map_err(|error| error.at(memories_site.key(name), "here"))?;
        }
        self.check_places(&self.inputs, &site.field("inputs"))?;
        self.check_places(&self.outputs, &site.field("outputs"))?;
        self.check_is_one_machine()
    }

    fn check_places(&self, places: &PortPlaces, site: &Site) -> Result<(), Diagnostic> {
        let written: Vec<(&Name, Site)> = match places {
            PortPlaces::All(place) => vec![(place, site.clone())],
            PortPlaces::Named(named) => {
                named.iter().map(|(port, place)| (place, site.field(port))).collect()
            }
        };
        let mut known: Vec<Name> = self.arenas().into_iter().map(|memory| memory.name).collect();
        known.push(Memory::CALLER.into());
        let Some((unknown, site)) = written.into_iter().find(|(place, _)| !known.contains(place))
        else {
            return Ok(());
        };
        let message = format!("the target has no memory called `{unknown}`");
        Err(Diagnostic::error("unknown-name", message)
            .at(site, "here")
            .help(did_you_mean(unknown, &known)))
    }

    /// Refuses memories on a machine of several tiles or replicas, or on one that loads its code.
    pub(crate) fn check_is_one_machine(&self) -> Result<(), Diagnostic> {
        let (conflict, remedy) = if !self.places_values() {
            return Ok(());
        } else if self.tile_count() > 1 {
            (format!("{} tiles", self.tile_count()), "size each tile's memory with `tile_memory`")
        } else if self.replicas > 1 {
            (format!("{} replicas", self.replicas), "size each replica's arena with `memory`")
        } else if self.code_memory.is_some() {
            ("a `code_memory`".into(), "size the arena with `memory`")
        } else {
            return Ok(());
        };
        let key = match (self.memories.is_empty(), self.inputs.is_empty()) {
            (false, _) => "memories",
            (true, false) => "inputs",
            (true, true) => "outputs",
        };
        let message = format!("a target with {conflict} can't have `{key}`");
        let error = Diagnostic::error("bad-target", message);
        Err(self.point_at(error, &[key], "here").help(format!("leave `{key}` out, and {remedy}")))
    }
}

/// A memory's name becomes a part of C's macros, and must not be taken for another kind of place.
fn check_name(name: &str) -> Result<(), Diagnostic> {
    let refusal = || Diagnostic::error("bad-target", format!("a memory can't be called `{name}`"));
    if [Memory::CALLER, Memory::WEIGHTS, Memory::REMOTE].contains(&name) {
        return Err(refusal().help("tuck uses that word itself, so choose another"));
    }
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    let starts_with_letter = name.starts_with(|first: char| first.is_ascii_lowercase());
    if !starts_with_letter || !name.split('_').all(is_word) || name.len() > MAX_NAME_LENGTH {
        return Err(refusal().help(format!(
            "use up to {MAX_NAME_LENGTH} small letters and digits, starting with a letter, and \
             with `_` only between them, as in `sram_0`"
        )));
    }
    Ok(())
}
