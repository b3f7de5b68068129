//! The ops that a file may call, even while some of their declarations are broken.

use tuck_config::{Document, Kind, OpDeclaration, OpDefinition, Opaque, Overrides, read_ops};
use tuck_ir::{Diagnostic, Site};
use tuck_ops::{Declaration, Library};

use super::family::{descendants, lineage};
use super::sheet::{Purpose, Sheet};

/// The most broken declarations that are worked round.
const MAX_FAULTS: usize = 16;

/// A library, and what is wrong with the declarations that it holds only in part, or not at all.
pub(super) struct Ops {
    pub(super) library: Library,
    pub(super) faults: Vec<Diagnostic>,
    /// Whether it has every op that the files declare, so that a call of any other is a mistake.
    pub(super) is_complete: bool,
}

/// The built-in ops, and those of the pipeline that the file is part of.
pub(super) fn ops(sheet: &Sheet<'_>) -> Option<Ops> {
    let source = sheet.source();
    let (_, plain) = source.db.pipeline("reference", &Overrides::default()).ok()?;
    let built_in = tuck_ops::Oracle::library(&plain);
    // Two pipelines that share a file may each have an op of one name, so only one of them is
    // asked.
    let lineage = lineage(source, &sheet.path, sheet.kind);
    let root =
        lineage.iter().find(|file| *file.path == *source.settings.pipeline).or(lineage.last())?;
    let (mut own, mut faults, mut is_complete) = (Vec::new(), Vec::new(), true);
    for file in descendants(source, &root.path, root.kind)
        .iter()
        .filter(|file| !file.path.starts_with(tuck_config::BUILT_IN))
    {
        let is_lost =
            |cell| file.link(cell).is_none_or(|(path, _)| source.db.text(&path).is_none());
        is_complete &= !file.with(Purpose::File(tuck_config::Folder::Ops)).any(is_lost);
        is_complete &= file.kind != Kind::Ops || file.with(Purpose::NewOp).next().is_some();
        for cell in file.with(Purpose::NewOp) {
            let site =
                Site::Yaml { file: file.path.clone(), path: cell.parent().to_vec(), within: None };
            match Document::at(&source.db.yaml(), &site).and_then(|document| read_ops(&document)) {
                Ok(read) => own.extend(read),
                Err(fault) => {
                    is_complete = false;
                    faults.push(fault);
                }
            }
        }
    }
    while !own.is_empty() && faults.len() < MAX_FAULTS {
        let all = built_in.iter().filter_map(Declaration::yaml).chain(&own).cloned();
        let fault = match Library::new(all) {
            Ok(library) => return Some(Ops { library, faults, is_complete }),
            Err(fault) => fault,
        };
        let culprit = fault
            .labels
            .iter()
            .find_map(|label| own.iter().position(|op| holds(&op.site, &label.site)));
        match culprit {
            Some(at) if fault.code != "duplicate-op" && header_only(&own[at]) != own[at] => {
                own[at] = header_only(&own[at])
            }
            Some(at) => {
                is_complete &= built_in.find(&own.remove(at).header.name).is_some();
            }
            None => (own, is_complete) = (Vec::new(), false),
        }
        faults.push(fault);
    }
    Some(Ops { library: built_in.clone(), faults, is_complete: is_complete && own.is_empty() })
}

/// Whether one YAML node lies within another.
fn holds(outer: &Site, inner: &Site) -> bool {
    matches!((outer, inner), (Site::Yaml { path: start, .. }, Site::Yaml { path, .. }) if path.starts_with(start))
        && outer.file() == inner.file()
}

/// The op with just enough left to be called.
fn header_only(op: &OpDeclaration) -> OpDeclaration {
    let opaque = Opaque { results: Vec::new(), effects: false, flops: None };
    OpDeclaration {
        definition: OpDefinition::Opaque(opaque),
        require: Vec::new(),
        outputs: None,
        variants: None,
        layouts: None,
        ..op.clone()
    }
}
