//! The ops that move a function's code. They have no operands, and their result is empty.

use std::fmt;

use tuck_ir::{Name, Op, TileSet, Type};

use super::{Primitive, Semantics, Typed, no_result, require};
use crate::{Direction, Exchange, Resource};

/// A memory of some tiles that can hold code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePlace {
    /// The tiles.
    pub tiles: TileSet,
    /// Which of their memories.
    pub memory: CodeMemory,
}

impl CodePlace {
    /// Where a call needs its function's code to be.
    pub const RESIDENT: Self = Self { tiles: TileSet::Compute, memory: CodeMemory::Executable };
}

impl fmt::Display for CodePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = match self.memory {
            CodeMemory::Buffer => "buffer",
            CodeMemory::Executable => "executable",
        };
        let tiles = match self.tiles {
            TileSet::Io => "IO",
            TileSet::Compute => "compute",
        };
        write!(f, "the {memory} memory of the {tiles} tiles")
    }
}

/// A load, a copy or an eviction of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeMove {
    /// Whose code it is.
    pub function: Name,
    /// Where a copy needs the code to be. A load takes it from remote memory, which always has it.
    pub from: Option<CodePlace>,
    /// Where the code is afterwards. An eviction has no such place: it takes the code from
    /// [`CodePlace::RESIDENT`].
    pub to: Option<CodePlace>,
}

impl CodeMove {
    /// The op that makes a function resident.
    pub fn load(function: &Name) -> Op {
        let load = RemoteCodeLoad { graph: function.clone(), to: CodeMemory::Executable };
        Primitive::RemoteCodeLoad(load).op()
    }

    /// The op that undoes that.
    pub fn evict(function: &Name) -> Op {
        Primitive::CodeEvict(CodeEvict { graph: function.clone() }).op()
    }

    /// Whether it takes the code from remote memory.
    pub fn is_load(&self) -> bool {
        self.from.is_none() && self.to.is_some()
    }
}

choices! {
    /// A kind of tile memory that can hold code.
    CodeMemory {
        /// Code can be kept here, but not run.
        Buffer = "buffer",
        Executable = "executable",
    }
}

choices! {
    /// A tile set, as an attribute.
    SourceTiles {
        Compute = "compute",
        Io = "io",
    }
}

primitive! {
    /// Loads a graph's code from remote memory. `lower` puts it just before the first call that
    /// needs it.
    RemoteCodeLoad = "remote_code_load"("") {
        /// The graph.
        graph: Name as Text,
        /// The memory that it is loaded into. Only `executable` is supported.
        to: CodeMemory as Text = "'executable'",
    }
}

primitive! {
    /// Copies a graph's code to a memory of the tiles that this op is placed on.
    InternalCodeCopy = "internal_code_copy"("") {
        /// The graph.
        graph: Name as Text,
        /// The tiles that hold the code.
        source_tiles: SourceTiles as Text = "'compute'",
        /// The memory of theirs that holds it.
        source: CodeMemory as Text,
        /// The memory that it is copied into.
        to: CodeMemory as Text,
    }
}

primitive! {
    /// Gives up the executable memory that a graph's code takes on the compute tiles.
    CodeEvict = "code_evict"("") {
        /// The graph.
        graph: Name as Text,
    }
}

impl Semantics for RemoteCodeLoad {
    fn check(&mut self, _: &[Type]) -> Typed {
        let fix = "load it with `to=\"executable\"`, and copy it on with `internal_code_copy`";
        require(
            self.to == CodeMemory::Executable,
            "a buffer is not a supported destination for code",
            fix,
        )?;
        Ok(no_result())
    }

    fn exchange(&self) -> Option<Exchange> {
        Some(Exchange { direction: Direction::Load, resource: Resource::Code(self.graph.clone()) })
    }

    fn code_move(&self, tiles: TileSet) -> Option<CodeMove> {
        Some(CodeMove {
            function: self.graph.clone(),
            from: None,
            to: Some(CodePlace { tiles, memory: self.to }),
        })
    }

    fn has_effects() -> bool {
        true
    }
}

impl Semantics for InternalCodeCopy {
    fn check(&mut self, _: &[Type]) -> Typed {
        Ok(no_result())
    }

    fn code_move(&self, tiles: TileSet) -> Option<CodeMove> {
        let source_tiles = match self.source_tiles {
            SourceTiles::Io => TileSet::Io,
            SourceTiles::Compute => TileSet::Compute,
        };
        let from = CodePlace { tiles: source_tiles, memory: self.source };
        let to = CodePlace { tiles, memory: self.to };
        Some(CodeMove { function: self.graph.clone(), from: Some(from), to: Some(to) })
    }

    fn has_effects() -> bool {
        true
    }
}

impl Semantics for CodeEvict {
    fn check(&mut self, _: &[Type]) -> Typed {
        Ok(no_result())
    }

    fn code_move(&self, _: TileSet) -> Option<CodeMove> {
        Some(CodeMove { function: self.graph.clone(), from: None, to: None })
    }

    fn has_effects() -> bool {
        true
    }
}
