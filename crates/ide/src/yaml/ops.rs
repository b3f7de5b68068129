//! The ops that a file may call, even while some of their declarations are broken.

use tuck_config::{
    BUILT_IN, Document, Folder, Kind, OpDeclaration, OpDefinition, Opaque, Overrides, read_ops,
};
use tuck_ir::{Cause, Diagnostic, Site};
use tuck_ops::{Library, Oracle};

use super::family::{descendants, lineage};
use super::file::YamlFile;
use super::problems::read_alone;
use super::scalar::Purpose;

/// The most broken declarations that are worked round.
const MAX_FAULTS: usize = 16;

/// A library, and what is wrong with the declarations that it holds only in part, or not at all.
pub(super) struct VisibleOps {
    pub(super) library: Library,
    pub(super) faults: Vec<Diagnostic>,
    /// Whether it has every op that the files declare, so that a call of any other is a mistake.
    pub(super) is_complete: bool,
}

/// The built-in ops, and those of the pipeline that the file is part of.
pub(super) fn ops(yaml: &YamlFile<'_>) -> Option<VisibleOps> {
    let context = yaml.context();
    let (_, plain) = context.db.pipeline("reference", &Overrides::default()).ok()?;

    // Two pipelines that share a file may each have an op of one name, so only one of them is
    // asked: the chosen one, or else the outermost.
    let lineage = lineage(context, &yaml.path, yaml.kind);
    let chosen = lineage.iter().find(|file| *file.path == *context.settings.pipeline);
    let root = chosen.or(lineage.last())?;

    let mut own = UserOps { declarations: Vec::new(), faults: Vec::new(), is_complete: true };
    for file in descendants(context, &root.path, root.kind) {
        if !file.path.starts_with(BUILT_IN) {
            own.read(&file);
        }
    }
    if let Ok(pipeline) = read_alone(root) {
        own.follow_targets(&pipeline.ops);
    }
    Some(own.added_to(plain.library()))
}

/// The ops of the user's files, before they are put in a library.
struct UserOps {
    declarations: Vec<OpDeclaration>,
    faults: Vec<Diagnostic>,
    is_complete: bool,
}

impl UserOps {
    /// Reads a file's ops one by one, so that a broken one hides no other.
    fn read(&mut self, file: &YamlFile<'_>) {
        let db = file.context().db;
        let is_missing =
            |scalar| file.link(scalar).is_none_or(|link| db.text(&link.path).is_none());
        let names_missing_file = file.with(Purpose::File(Folder::Ops)).any(is_missing);
        let lacks_its_ops = file.kind == Kind::Ops && file.with(Purpose::NewOp).next().is_none();
        if names_missing_file || lacks_its_ops {
            self.is_complete = false;
        }

        for scalar in file.with(Purpose::NewOp) {
            let site = Site::Yaml {
                file: file.path.clone(),
                path: scalar.parent().to_vec(),
                within: None,
            };
            match Document::at(&db.yaml(), &site).and_then(|document| read_ops(&document)) {
                Ok(declarations) => self.declarations.extend(declarations),
                Err(fault) => {
                    self.is_complete = false;
                    self.faults.push(fault);
                }
            }
        }
    }

    /// Drops the ops that a target replaces in one that it extends, and adds those of a built-in
    /// target. `loaded` are the ops that the pipeline ends up with.
    fn follow_targets(&mut self, loaded: &[OpDeclaration]) {
        self.declarations.retain(|own| {
            let is_loaded = loaded.iter().any(|op| op.site == own.site);
            is_loaded || loaded.iter().all(|op| op.header.name != own.header.name)
        });
        let is_built_in =
            |op: &&OpDeclaration| op.site.file().is_some_and(|it| it.starts_with(BUILT_IN));
        self.declarations.extend(loaded.iter().filter(is_built_in).cloned());
    }

    /// A library stops at its first fault. So it is built again and again, each time without what
    /// caused the last one.
    fn added_to(mut self, built_in: &Library) -> VisibleOps {
        while !self.declarations.is_empty() && self.faults.len() < MAX_FAULTS {
            match built_in.with_ops(self.declarations.iter().cloned()) {
                Ok(library) => {
                    return VisibleOps {
                        library,
                        faults: self.faults,
                        is_complete: self.is_complete,
                    };
                }
                Err(fault) => {
                    self.work_round(&fault, built_in);
                    self.faults.push(fault);
                }
            }
        }
        let is_complete = self.is_complete && self.declarations.is_empty();
        VisibleOps { library: built_in.clone(), faults: self.faults, is_complete }
    }

    /// Cuts the op that has a fault down to its header, or if that can't help drops it.
    fn work_round(&mut self, fault: &Diagnostic, built_in: &Library) {
        let culprit = fault.labels.iter().find_map(|label| {
            self.declarations.iter().position(|op| is_within(&label.site, &op.site))
        });
        let Some(culprit) = culprit else {
            self.declarations.clear();
            self.is_complete = false;
            return;
        };

        let header = header_only(&self.declarations[culprit]);
        if fault.cause != Cause::DuplicateOp && header != self.declarations[culprit] {
            self.declarations[culprit] = header;
        } else {
            // Calls of it are still understood if a built-in op has its name.
            let dropped = self.declarations.remove(culprit);
            self.is_complete &= built_in.find(&dropped.header.name).is_some();
        }
    }
}

/// Whether one YAML node lies within another.
fn is_within(inner: &Site, outer: &Site) -> bool {
    let Site::Yaml { path: inner_path, .. } = inner else { return false };
    let Site::Yaml { path: outer_path, .. } = outer else { return false };
    inner.file() == outer.file() && inner_path.starts_with(outer_path)
}

/// The op with just enough left to be called.
fn header_only(op: &OpDeclaration) -> OpDeclaration {
    let opaque = Opaque { results: Vec::new(), effects: false, flops: None };
    OpDeclaration {
        definition: OpDefinition::Opaque(opaque),
        require: Vec::new(),
        outputs: None,
        variants: None,
        kernel: None,
        layouts: None,
        ..op.clone()
    }
}
