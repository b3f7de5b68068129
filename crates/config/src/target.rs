//! Machine descriptions.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tuck_ir::{CodeSizes, Diagnostic, Limit, Placement, Site, TileSet};

use crate::op::OpFile;
use crate::pipeline::{Edit, PassEntry};
use crate::quantity::{Alignment, Bytes};
use crate::rule::RuleEntry;
use crate::schema_parts::{NamedOr, Nested};
use crate::target_costs::Costs;
use crate::target_memories::{Memories, PortPlaces};
use crate::yaml::Document;

/// The machine that a program is lowered for. A CPU is the case of one device with one tile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Target {
    /// What the machine is.
    pub doc: String,
    /// What every buffer's offset is a multiple of, unless `pack` says otherwise.
    pub alignment: Alignment,
    /// The largest that the arena may be, over all tiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Bytes>,
    /// The memories that values may lie in, by name. Each has an arena of its own, and the first is
    /// preferred. The default is one arena.
    #[serde(skip_serializing_if = "Memories::is_empty")]
    pub memories: Memories,
    /// Where the inputs lie: a memory, `caller` for the caller's own buffers, or a mapping from
    /// inputs to those. By default the planner chooses.
    #[serde(skip_serializing_if = "PortPlaces::is_empty")]
    pub inputs: PortPlaces,
    /// The same for the outputs.
    #[serde(skip_serializing_if = "PortPlaces::is_empty")]
    pub outputs: PortPlaces,
    /// The mapping that has those three keys, if any is given.
    #[serde(skip)]
    pub memories_site: Option<Site>,
    /// The most stack that a run of the emitted C takes, on a machine that has little. tuck's own
    /// loops then keep no tiles there, and the summary gives RAM and flash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Bytes>,
    /// How many copies of this machine run the program. The other keys describe one of them.
    pub replicas: usize,
    /// The number of devices.
    pub devices: usize,
    /// The number of tiles of each device.
    pub tiles: usize,
    /// The memory of each tile, which must hold its arena and its share of the weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile_memory: Option<Bytes>,
    /// How many of each device's tiles are set aside for transfers. It is 0, or an even number that
    /// is at least `least_io_tiles`.
    pub io_tiles: usize,
    /// The fewest IO tiles that a device can have, if it has any.
    pub least_io_tiles: usize,
    /// The width of a vector, in bytes. A tensor that is spread evenly over tiles is divided only
    /// at multiples of it.
    pub grain: Bytes,
    /// The fewest bytes that are worth a tile of their own, when a tensor is spread evenly.
    pub least_share: Bytes,
    /// The size of the memory that is reached only by loads and stores. The default is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_memory: Option<Bytes>,
    /// The size of the memory that code runs from. By default, all code fits and is always loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_memory: Option<Bytes>,
    /// The size of a graph's code, before any steps are counted.
    pub graph_code: Bytes,
    /// How much each step or call adds to the size of its graph's code.
    pub step_code: Bytes,
    /// The size of one copy of a kernel's C function, for the summary's estimate of flash.
    pub kernel_code: Bytes,
    /// Whether 64-bit integers are held in 32 bits, where they are shown to fit.
    pub narrow_integers: bool,
    /// Whether the emitted C computes floats in vectors, where its compiler has them. It then keeps
    /// larger tiles on the stack, so a `stack` under 96 KiB turns this off.
    pub vectors: bool,
    /// What things cost on this machine.
    pub costs: Costs,
    /// The target that this one starts from, by name or path. This one's keys override that one's,
    /// its ops and passes replace those of the same name, and its rules and edits are added.
    #[serde(skip_serializing)]
    extends: Nested<Option<String>>,
    /// The ops of its back end: files that declare ops, or ops written in place.
    #[serde(skip_serializing)]
    ops: Nested<Vec<NamedOr<OpFile>>>,
    /// The rules that select its kernels: passes whose rules to take, or rules written in place.
    /// They run as the pass `kernels`, before the pipeline fuses or plans.
    #[serde(skip_serializing)]
    rules: Nested<Vec<RuleEntry>>,
    /// Passes to run after its rules, such as `legalize`.
    #[serde(skip_serializing)]
    passes: Nested<Vec<PassEntry>>,
    /// Changes to the pipeline's passes. One that names a built-in pass is skipped in a pipeline
    /// without that pass.
    #[serde(skip_serializing)]
    edits: Nested<Vec<Edit>>,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            doc: String::new(),
            alignment: Alignment(64),
            memory: None,
            memories: Memories::default(),
            inputs: PortPlaces::default(),
            outputs: PortPlaces::default(),
            memories_site: None,
            stack: None,
            replicas: 1,
            devices: 1,
            tiles: 1,
            tile_memory: None,
            io_tiles: 0,
            least_io_tiles: 32,
            grain: Bytes(8),
            least_share: Bytes(128),
            remote_memory: None,
            code_memory: None,
            graph_code: Bytes(CodeSizes::default().per_graph),
            step_code: Bytes(CodeSizes::default().per_step),
            kernel_code: Bytes(1024),
            narrow_integers: false,
            vectors: false,
            costs: Costs::default(),
            extends: Nested::default(),
            ops: Nested::default(),
            rules: Nested::default(),
            passes: Nested::default(),
            edits: Nested::default(),
        }
    }
}

impl Target {
    /// The keys that no other kind of file has.
    pub const MARKS: [&str; 14] = [
        "stack",
        "costs",
        "alignment",
        "memory",
        "memories",
        "replicas",
        "devices",
        "tiles",
        "tile_memory",
        "io_tiles",
        "remote_memory",
        "code_memory",
        "narrow_integers",
        "vectors",
    ];

    /// The keys that bring in other files and a back end. A pipeline takes those over when it reads
    /// its target.
    pub(crate) const BACK_END: [&str; 5] = ["extends", "ops", "rules", "passes", "edits"];

    /// Reads a target, and refuses one that no machine could be.
    pub(crate) fn read(document: &Document) -> Result<Self, Diagnostic> {
        let mut target: Self = document.read()?;
        let site = &document.site;
        Self::check_replicas(target.replicas)
            .map_err(|error| error.at(site.field("replicas"), "here"))?;
        target.check_tiles(site)?;
        target.check_io_tiles(site)?;
        target.check_grain(site)?;
        target.check_memories(site)?;
        Ok(target)
    }

    fn check_tiles(&self, site: &Site) -> Result<(), Diagnostic> {
        for (key, count) in [("devices", self.devices), ("tiles", self.tiles)] {
            if count == 0 {
                let message = format!("a target can't have 0 {key}");
                return Err(bad_target(site.field(key), message, "write 1 or more"));
            }
        }
        // The larger factor is the more likely mistake.
        let key = if self.devices > self.tiles { "devices" } else { "tiles" };
        let total = self.devices.saturating_mul(self.tiles);
        Limit::TILES.check(total, "the target").map_err(|error| error.at(site.field(key), "here"))
    }

    fn check_io_tiles(&self, site: &Site) -> Result<(), Diagnostic> {
        let Self { tiles, io_tiles, least_io_tiles, .. } = *self;
        let is_in_range = (least_io_tiles..tiles).contains(&io_tiles);
        if io_tiles == 0 || (io_tiles.is_multiple_of(2) && is_in_range) {
            return Ok(());
        }
        let message = format!("a device of {tiles} tiles can't have {io_tiles} IO tiles");
        let help = format!(
            "write 0, or an even number that is at least {least_io_tiles} (`least_io_tiles`) and \
             below {tiles}"
        );
        Err(bad_target(site.field("io_tiles"), message, &help))
    }

    fn check_grain(&self, site: &Site) -> Result<(), Diagnostic> {
        let Bytes(grain) = self.grain;
        if grain.is_power_of_two() && grain <= 1 << 20 {
            return Ok(());
        }
        let message = format!("a vector can't be {grain} bytes wide");
        Err(bad_target(site.field("grain"), message, "write a power of two, up to 1MiB"))
    }

    /// Refuses a number of replicas that tuck can't run.
    pub fn check_replicas(count: usize) -> Result<usize, Diagnostic> {
        if count == 0 {
            return Err(Diagnostic::error("bad-target", "a program can't run on 0 replicas")
                .help("ask for 1 or more"));
        }
        Limit::REPLICAS.check(count, format_args!("a count of {count}")).map(|()| count)
    }

    /// The number of tiles over all devices.
    pub fn tile_count(&self) -> usize {
        self.devices * self.tiles
    }

    /// How much room code takes, and how much there is.
    pub fn code_sizes(&self) -> CodeSizes {
        let memory = self.code_memory.map(Bytes::bytes);
        CodeSizes { per_graph: self.graph_code.bytes(), per_step: self.step_code.bytes(), memory }
    }

    /// The tiles of a placement, which the target must have. What is not placed may use the whole
    /// machine.
    pub fn tiles_of(&self, placement: Option<Placement>) -> Range<usize> {
        let Some(Placement { device, tiles }) = placement else { return 0..self.tile_count() };
        let start = device * self.tiles;
        let end = start + self.tiles;
        // The IO tiles are the last of each device.
        let first_io = end - self.io_tiles;
        match tiles {
            TileSet::Compute => start..first_io,
            TileSet::Io => first_io..end,
        }
    }
}

fn bad_target(site: Site, message: String, help: &str) -> Diagnostic {
    Diagnostic::error("bad-target", message).at(site, "here").help(help)
}
