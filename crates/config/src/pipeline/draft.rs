//! Passes whose options are still YAML, and the edits that can be made to a list of them.
//!
//! An edit reaches into `repeat` groups too.

use std::path::Path;

use tuck_ir::{Name, Site};

use crate::files::has_yaml_extension;
use crate::yaml::Document;

/// A pass whose options can still be overridden.
pub(super) struct Draft {
    pub(super) name: Name,
    /// The line that names it.
    pub(super) site: Site,
    pub(super) body: DraftBody,
}

pub(super) enum DraftBody {
    /// The pass's file, and then each mapping that overrides it.
    Layers(Vec<Document>),
    Repeat {
        passes: Vec<Draft>,
        limit: usize,
    },
}

/// Where new passes go, in relation to the passes of some name.
#[derive(Clone, Copy)]
pub(super) enum InsertAt {
    BeforeFirst,
    AfterLast,
}

/// What a pass is called, given the path of its file or its built-in name.
pub(super) fn pass_name(path: &str) -> Name {
    let file = Path::new(path);
    let name = if has_yaml_extension(path) { file.file_stem() } else { file.file_name() };
    name.unwrap_or_default().to_string_lossy().into()
}

/// The names of all the passes, in order.
pub(super) fn names(drafts: &[Draft]) -> Vec<Name> {
    let mut all = Vec::new();
    for draft in drafts {
        all.push(draft.name.clone());
        if let DraftBody::Repeat { passes, .. } = &draft.body {
            all.extend(names(passes));
        }
    }
    all
}

/// Adds a layer of options to every pass of this name.
pub(super) fn override_options(drafts: &mut [Draft], name: &str, options: &Document) {
    for draft in drafts {
        match &mut draft.body {
            DraftBody::Layers(layers) if &*draft.name == name => layers.push(options.clone()),
            DraftBody::Layers(_) => {}
            DraftBody::Repeat { passes, .. } => override_options(passes, name, options),
        }
    }
}

/// Removes every pass of this name, and any group that this leaves empty.
pub(super) fn remove(drafts: &mut Vec<Draft>, name: &Name) {
    drafts.retain_mut(|draft| match &mut draft.body {
        DraftBody::Repeat { passes, .. } if draft.name != *name => {
            remove(passes, name);
            !passes.is_empty()
        }
        _ => draft.name != *name,
    });
}

pub(super) fn insert(drafts: &mut Vec<Draft>, place: InsertAt, name: &Name, new: Vec<Draft>) {
    let holds = |draft: &Draft| names(std::slice::from_ref(draft)).contains(name);
    let found = match place {
        InsertAt::BeforeFirst => drafts.iter().position(holds),
        InsertAt::AfterLast => drafts.iter().rposition(holds),
    };
    let Some(index) = found else { return };
    let holder = &mut drafts[index];
    if holder.name != *name
        && let DraftBody::Repeat { passes, .. } = &mut holder.body
    {
        return insert(passes, place, name, new);
    }
    let index = match place {
        InsertAt::BeforeFirst => index,
        InsertAt::AfterLast => index + 1,
    };
    drafts.splice(index..index, new);
}
