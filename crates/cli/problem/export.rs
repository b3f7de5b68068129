//! The packing problem of a program, for `tuck compile --emit csv`.

use tuck_ir::{Name, Names};
use tuck_ops::Checked;
use tuck_pack::{Group, Member};
use tuck_program::Program;

use super::columns::{COLUMNS, REQUIRED};
use super::table::{self, safe_cell};

/// The problem that a program sets the packer, with a row for each member of each buffer.
///
/// The columns for groups and for tiles are there only if the program needs them.
pub(crate) fn of_program(program: &Program, alignment: usize) -> Checked<String> {
    let groups_by_tile = tuck_lower::groups(program, alignment);
    let has_tiles = groups_by_tile.len() > 1;
    let has_groups = !groups_by_tile.iter().flatten().all(is_single_buffer);
    // `alignment` follows the required columns, and is always written.
    let width = if has_groups { COLUMNS.len() } else { REQUIRED + 1 };
    let row = |cells: [String; COLUMNS.len()], tile: String| {
        let mut row = cells[..width].to_vec();
        if has_tiles {
            row.push(tile);
        }
        row
    };

    let graph = &program.plan.graph;
    let mut ids: Names = program.buffers.iter().map(|buffer| &graph[buffer.owner].name).collect();
    let mut rows = vec![row(COLUMNS.map(String::from), "tile".into())];
    for (tile, groups) in groups_by_tile.iter().enumerate() {
        let buffers = program.buffers.iter().filter(|buffer| buffer.block(tile).is_some());
        for (buffer, group) in buffers.zip(groups) {
            let name = unique_id(&mut ids, &graph[buffer.owner].name, has_tiles.then_some(tile));
            for member in &group.members {
                rows.push(row(member_cells(&mut ids, &name, group, member), tile.to_string()));
            }
        }
    }
    table::write(&rows)
}

/// Whether a group can be written as one plain row.
fn is_single_buffer(group: &Group) -> bool {
    group.members.len() <= 1 && group.members.iter().all(|only| only.bytes.start == 0)
}

/// The id of a buffer, on one tile if there are several.
fn unique_id(ids: &mut Names, name: &Name, tile: Option<usize>) -> Name {
    // Two names may give the same cell, and `tuck pack` trims what it reads.
    let written = safe_cell(name.trim());
    match tile {
        Some(tile) => ids.fresh(&format!("{written}@{tile}").into()),
        None if written != **name => ids.fresh(&written.into()),
        None => name.clone(),
    }
}

/// A member's cell for each of [`COLUMNS`].
fn member_cells(
    ids: &mut Names,
    name: &Name,
    group: &Group,
    member: &Member,
) -> [String; COLUMNS.len()] {
    let Member { bytes, lifetime } = member;
    let [id, group_name, position] = if is_single_buffer(group) {
        [name.to_string(), String::new(), String::new()]
    } else {
        [ids.fresh(name).to_string(), name.to_string(), bytes.start.to_string()]
    };
    let [lower, upper, size, alignment] =
        [lifetime.start, lifetime.end, bytes.len(), group.alignment].map(|it| it.to_string());
    [id, lower, upper, size, alignment, group_name, position]
}
