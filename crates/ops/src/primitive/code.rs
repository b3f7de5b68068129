//! The ops that move a function's code. They have no operands, and their result is empty.

use tuck_ir::{Attr, DType, Name, TileSet, Type};

use super::declare::Field;
use super::{Semantics, Typed, require};
use crate::{CodeMove, CodePlace, Direction, Exchange, Resource};

impl Field for Name {
    fn decode(attr: &Attr) -> Option<Self> {
        if let Attr::Text(text) = attr { Some(text.clone()) } else { None }
    }

    fn encode(&self) -> Attr {
        Attr::Text(self.clone())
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

fn nothing() -> Typed {
    Ok(Type::new(DType::Bool, [0]))
}

impl Semantics for RemoteCodeLoad {
    fn check(&mut self, _: &[Type]) -> Typed {
        let fix = "load it with `to=\"executable\"`, and copy it on with `internal_code_copy`";
        require(
            self.to == CodeMemory::Executable,
            "a buffer is not a supported destination for code",
            fix,
        )?;
        nothing()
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
        nothing()
    }

    fn code_move(&self, tiles: TileSet) -> Option<CodeMove> {
        let source =
            if self.source_tiles == SourceTiles::Io { TileSet::Io } else { TileSet::Compute };
        let (from, to) = (
            CodePlace { tiles: source, memory: self.source },
            CodePlace { tiles, memory: self.to },
        );
        Some(CodeMove { function: self.graph.clone(), from: Some(from), to: Some(to) })
    }

    fn has_effects() -> bool {
        true
    }
}

impl Semantics for CodeEvict {
    fn check(&mut self, _: &[Type]) -> Typed {
        nothing()
    }

    fn code_move(&self, _: TileSet) -> Option<CodeMove> {
        Some(CodeMove { function: self.graph.clone(), from: None, to: None })
    }

    fn has_effects() -> bool {
        true
    }
}
