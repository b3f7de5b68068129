//! Where names are defined and used.

use tuck_config::{BUILT_IN, Kind};
use tuck_ir::Name;

use super::family::{descendants, family, pipeline_of, pipelines};
use super::file::YamlFile;
use super::links::pass_name;
use super::occurrence::{
    Namespace, YamlOccurrence, occurrence_at, occurrences, occurrences_in, occurrences_in_program,
};
use super::ops::ops;
use super::scalar::{Purpose, YamlScalar};
use crate::answers::Location;
use crate::context::FileContext;
use crate::expression::{self, MentionRole};
use crate::paths::FileType;

/// What `read` makes of the first pass that an edit names, and of the file that lists it.
pub(super) fn edited_pass<T>(
    yaml: &YamlFile<'_>,
    edit: &YamlScalar,
    read: impl Fn(&YamlFile<'_>, &YamlScalar) -> Option<T>,
) -> Option<T> {
    let is_named = |scalar: &&YamlScalar| {
        scalar.is_pass() && pass_name(&scalar.word.value) == pass_name(&edit.word.value)
    };
    pipelines(yaml).iter().find_map(|file| read(file, file.scalars.iter().find(is_named)?))
}

pub(super) fn definition(yaml: &YamlFile<'_>, offset: usize) -> Option<Location> {
    let scalar = yaml.scalar_at(offset)?;
    if let Some(link) = yaml.link(scalar) {
        return yaml.context().top_of(link.path);
    }
    if scalar.purpose == Purpose::EditedPass {
        return edited_pass(yaml, scalar, |file, pass| Some(file.location(&pass.word.span)));
    }
    let found = occurrence_at(yaml, offset)?;
    local_binding(yaml, scalar, &found).or_else(|| declaration(yaml, &found))
}

/// Where a variable's own expression binds it, if it does.
fn local_binding(
    yaml: &YamlFile<'_>,
    scalar: &YamlScalar,
    found: &YamlOccurrence,
) -> Option<Location> {
    if !matches!(found.namespace, Namespace::Variables(..)) {
        return None;
    }
    let mut bindings = occurrences_in(yaml, scalar);
    bindings.retain(|other| other.names_same(found) && other.role == MentionRole::Binding);
    let (before, after): (Vec<_>, Vec<_>) =
        bindings.iter().partition(|binding| binding.span.start <= found.span.start);

    // A list's variable is read before its `for`, as in `[x for x in xs]`.
    let is_of_enclosing_list = |binding: &&YamlOccurrence| {
        let follows_for = yaml.text[..binding.span.start].trim_end().ends_with("for");
        let between = &yaml.text[found.span.start..binding.span.start];
        follows_for && between.matches('[').count() <= between.matches(']').count()
    };
    let binding = after.into_iter().find(is_of_enclosing_list).or(before.last().copied())?;
    Some(binding.location())
}

/// Where a name is declared for its whole namespace.
fn declaration(yaml: &YamlFile<'_>, found: &YamlOccurrence) -> Option<Location> {
    let within = |file: &YamlFile<'_>| {
        let all = occurrences(file);
        all.iter()
            .find(|other| other.declares && other.names_same(found))
            .map(YamlOccurrence::location)
    };
    let in_library = || {
        let site = expression::declaration(&ops(yaml)?.library, &found.mention())?;
        yaml.context().locate(&site)
    };
    // The library comes before the family, which may have two ops of one name.
    within(yaml).or_else(in_library).or_else(|| yaml.family().iter().find_map(within))
}

/// The user's file that declares a name, or else the one that was asked about.
pub(super) fn home(yaml: &YamlFile<'_>, found: &YamlOccurrence) -> Name {
    match declaration(yaml, found) {
        Some(home) if !home.file.starts_with(BUILT_IN) => home.file,
        _ => yaml.path.clone(),
    }
}

/// Every name in the files that can see the thing that `found` names.
pub(super) fn names_in_reach(yaml: &YamlFile<'_>, found: &YamlOccurrence) -> Vec<YamlOccurrence> {
    if let Namespace::Variables(..) = found.namespace {
        return occurrences(yaml);
    }
    let context = yaml.context();
    let home = home(yaml, found);
    let mut names: Vec<_> =
        family(context, &home, yaml.kind).iter().flat_map(occurrences).collect();

    // Programs see ops and their attributes too.
    let op = match &found.namespace {
        Namespace::Ops => &found.name,
        Namespace::Attributes(op) => op,
        _ => return names,
    };
    for program in context.files(FileType::Program) {
        let Some(text) = context.db.text(program) else { continue };
        if text.contains(&**op) && !means_another_op(context, program, op, &home) {
            let (graphs, _) = context.db.syntax(program).unwrap_or_default();
            names.extend(occurrences_in_program(program, text, graphs));
        }
    }
    names
}

/// Whether a program's pipeline declares an op of this name in some other file than `home`.
fn means_another_op(context: FileContext<'_>, program: &Name, op: &str, home: &Name) -> bool {
    let Some(pipeline) = pipeline_of(context, program) else { return false };
    descendants(context, &pipeline, Kind::Pipeline).iter().any(|file| {
        file.path != *home && file.with(Purpose::NewOp).any(|scalar| scalar.word.value == op)
    })
}

/// The places of those names that are `found`'s, each once and in order.
pub(super) fn places(names: &[YamlOccurrence], found: &YamlOccurrence) -> Vec<Location> {
    let same = names.iter().filter(|other| other.names_same(found));
    let mut places: Vec<_> = same.map(YamlOccurrence::location).collect();
    places.sort_by_key(|place| (place.file.clone(), place.span.start));
    places.dedup();
    places
}

pub(super) fn references(yaml: &YamlFile<'_>, offset: usize) -> Vec<Location> {
    if let Some(link) = yaml.scalar_at(offset).and_then(|scalar| yaml.link(scalar)) {
        return references_to_file(yaml, &link.path);
    }
    let Some(found) = occurrence_at(yaml, offset) else { return Vec::new() };
    places(&names_in_reach(yaml, &found), &found)
}

fn references_to_file(yaml: &YamlFile<'_>, target: &Name) -> Vec<Location> {
    let context = yaml.context();
    let mut references = Vec::new();
    for path in context.files(FileType::Yaml) {
        let known_kind = (*path == yaml.path).then_some(yaml.kind);
        let Some(user) = YamlFile::open(context, path, known_kind) else { continue };
        references.extend(user.links_to(target).map(|scalar| user.location(&scalar.word.span)));
    }
    references
}
