//! Where names are defined and used.

use tuck_config::{BUILT_IN, Kind};
use tuck_ir::syntax::Unit;
use tuck_ir::{Name, Span, YamlKey};

use super::family::{self, family, files, pipeline_of, pipelines};
use super::ops::ops;
use super::sheet::{Cell, Purpose, Sheet, pass_name};
use crate::Location;
use crate::expression::{self, Mention, Role};

/// What tells apart things of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Namespace {
    /// Ops and functions.
    Ops,
    /// The attributes of this op.
    Attributes(Name),
    /// The variables of the rule or op at this place.
    Variables(Name, Vec<YamlKey>),
    Parameters,
    Types,
}

/// One appearance of a name.
#[derive(Clone)]
pub(super) struct Occurrence {
    pub(super) name: Name,
    pub(super) span: Span,
    pub(super) role: Role,
    pub(super) namespace: Namespace,
    /// Whether it declares the name for its whole namespace. A binding within an expression
    /// doesn't.
    declares: bool,
}

impl Occurrence {
    pub(super) fn names_same(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace
    }
}

/// The names in a scalar, with spans in its string.
fn mentions(cell: &Cell) -> Vec<Mention> {
    let value = &*cell.word.value;
    let (name, start, role) = match cell.purpose {
        _ if cell.purpose.is_expression() => return expression::mentions(value),
        Purpose::NewOp => (value, 0, Role::Callee),
        Purpose::Variant => {
            let op = value.rsplit_once('.').filter(|(_, operand)| operand.parse::<usize>().is_ok());
            (op.map_or(value, |(op, _)| op), 0, Role::Callee)
        }
        Purpose::NewInput => (value.trim_end_matches('?'), 0, Role::Variable),
        Purpose::NewAttribute | Purpose::Operand | Purpose::NewParameter => {
            (value, 0, Role::Variable)
        }
        Purpose::Parameter => (&value[1..], 1, Role::Variable),
        _ => return Vec::new(),
    };
    vec![Mention { name: name.into(), span: start..start + name.len(), role }]
}

fn occurrences_in(sheet: &Sheet<'_>, cell: &Cell) -> Vec<Occurrence> {
    let scope = cell.scope().unwrap_or_default();
    let occurrence = |Mention { name, span, mut role }: Mention| {
        let is_attribute = || {
            sheet
                .with(Purpose::NewAttribute)
                .any(|it| *it.word.value == *name && it.scope() == cell.scope())
        };
        if matches!(role, Role::Variable | Role::Binding) && is_attribute() {
            role = Role::Attribute(sheet.field(scope, "op").unwrap_or_default().into());
        }
        let namespace = match &role {
            _ if matches!(cell.purpose, Purpose::Parameter | Purpose::NewParameter) => {
                Namespace::Parameters
            }
            Role::Callee => Namespace::Ops,
            Role::Attribute(op) => Namespace::Attributes(op.clone()),
            Role::Type(_) => Namespace::Types,
            Role::Binding | Role::Variable => {
                Namespace::Variables(sheet.path.clone(), scope.to_vec())
            }
        };
        let declares = match cell.purpose {
            Purpose::Pattern => role == Role::Variable,
            purpose => {
                [Purpose::NewOp, Purpose::NewInput, Purpose::NewAttribute, Purpose::NewParameter]
                    .contains(&purpose)
            }
        };
        Occurrence { span: cell.word.locate(sheet.text, &span), name, role, namespace, declares }
    };
    mentions(cell).into_iter().map(occurrence).collect()
}

fn occurrences(sheet: &Sheet<'_>) -> Vec<Occurrence> {
    sheet.cells.iter().flat_map(|cell| occurrences_in(sheet, cell)).collect()
}

/// The name that an offset lies in, or at the end of. A parameter's `$` counts as part of it.
pub(super) fn occurrence_at(sheet: &Sheet<'_>, offset: usize) -> Option<Occurrence> {
    let cell = sheet.cell_at(offset)?;
    let holds = |it: &Occurrence| {
        !cell.purpose.is_expression() || it.span.start <= offset && offset <= it.span.end
    };
    occurrences_in(sheet, cell).into_iter().rfind(holds)
}

/// The variables that the rule or op around a scalar declares, each once.
pub(super) fn variables(sheet: &Sheet<'_>, cell: &Cell) -> Vec<Name> {
    let binds = |it: &&Cell| {
        [Purpose::Pattern, Purpose::NewInput, Purpose::NewAttribute].contains(&it.purpose)
    };
    let mut names = Vec::new();
    for mention in
        sheet.cells.iter().filter(|it| it.scope() == cell.scope()).filter(binds).flat_map(mentions)
    {
        if mention.role == Role::Variable && !names.contains(&mention.name) {
            names.push(mention.name);
        }
    }
    names
}

/// What `read` makes of the first pass that an edit names, and of the file that lists it.
pub(super) fn edited_pass<T>(
    sheet: &Sheet<'_>,
    edit: &Cell,
    read: impl Fn(&Sheet<'_>, &Cell) -> Option<T>,
) -> Option<T> {
    let is_named =
        |cell: &&Cell| cell.is_pass() && pass_name(&cell.word.value) == pass_name(&edit.word.value);
    pipelines(sheet).iter().find_map(|file| read(file, file.cells.iter().find(is_named)?))
}

pub(super) fn definition(sheet: &Sheet<'_>, offset: usize) -> Option<Location> {
    let (source, cell) = (sheet.source(), sheet.cell_at(offset)?);
    if let Some((file, _)) = sheet.link(cell) {
        return source.db.text(&file).map(|_| Location { file, span: 0..0 });
    }
    if cell.purpose == Purpose::EditedPass {
        return edited_pass(sheet, cell, |file, pass| Some(file.location(&pass.word.span)));
    }
    let found = occurrence_at(sheet, offset)?;
    let Namespace::Variables(..) = found.namespace else { return declaration(sheet, &found) };
    let bindings = occurrences_in(sheet, cell)
        .into_iter()
        .filter(|it| it.names_same(&found) && it.role == Role::Binding);
    let (before, after): (Vec<_>, Vec<_>) =
        bindings.partition(|binding| binding.span.start <= found.span.start);
    // A list's variable is read before its `for`.
    let is_for = |it: &&Occurrence| sheet.text[..it.span.start].trim_end().ends_with("for");
    let closes_list = |it: &&Occurrence| {
        let between = &sheet.text[found.span.start..it.span.start];
        between.matches('[').count() <= between.matches(']').count()
    };
    let local = after.iter().filter(is_for).find(closes_list).or(before.last());
    local.map(|binding| sheet.location(&binding.span)).or_else(|| declaration(sheet, &found))
}

/// Where a name is declared for its whole namespace.
fn declaration(sheet: &Sheet<'_>, found: &Occurrence) -> Option<Location> {
    let in_library = || {
        let mention = Mention { name: found.name.clone(), span: 0..0, role: found.role.clone() };
        let site = expression::declaration(&ops(sheet)?.library, &mention)?;
        sheet
            .source()
            .db
            .locate(&site, None)
            .map(|place| Location { file: place.file, span: place.span })
    };
    let within = |file: &Sheet<'_>| {
        occurrences(file)
            .iter()
            .find(|it| it.declares && it.names_same(found))
            .map(|it| file.location(&it.span))
    };
    within(sheet).or_else(in_library).or_else(|| sheet.family().iter().find_map(within))
}

/// The user's file that declares a name, or else the one that was asked about.
pub(super) fn home(sheet: &Sheet<'_>, found: &Occurrence) -> Name {
    let file =
        declaration(sheet, found).map(|home| home.file).filter(|home| !home.starts_with(BUILT_IN));
    file.unwrap_or_else(|| sheet.path.clone())
}

/// Every name in the files that can see the same thing as `found` names, with its file.
pub(super) fn neighbours(sheet: &Sheet<'_>, found: &Occurrence) -> Vec<(Name, Occurrence)> {
    let source = sheet.source();
    let all = |file: &Sheet<'_>| {
        Vec::from_iter(occurrences(file).into_iter().map(|it| (file.path.clone(), it)))
    };
    if let Namespace::Variables(..) = found.namespace {
        return all(sheet);
    }
    let home = home(sheet, found);
    let relatives = family(source, &home, sheet.kind);
    let mut names: Vec<_> = relatives.iter().flat_map(all).collect();
    let op = match &found.namespace {
        Namespace::Ops => &found.name,
        Namespace::Attributes(op) => op,
        _ => return names,
    };
    // A program whose pipeline declares an op of this name in another file means that one.
    let means_another = |program: &Name| {
        let pipeline = pipeline_of(source, program)
            .map(|path| family::descendants(source, &path, Kind::Pipeline));
        let declares =
            |file: &Sheet<'_>| file.with(Purpose::NewOp).any(|cell| *cell.word.value == **op);
        pipeline.iter().flatten().any(|file| file.path != home && declares(file))
    };
    for program in files(source, &["tuck"]) {
        if let Some(text) =
            source.db.text(program).filter(|text| text.contains(&**op) && !means_another(program))
        {
            let (graphs, _) = source.db.syntax(program).unwrap_or_default();
            names.extend(calls(text, graphs).map(|it| (program.clone(), it)));
        }
    }
    names
}

/// The ops and attributes that a program names. A graph hides the op of its name from all that
/// comes after it.
fn calls(text: &str, graphs: &[Unit]) -> impl Iterator<Item = Occurrence> {
    expression::mentions(text).into_iter().filter_map(|Mention { name, span, role }| {
        let is_op = |callee: &Name| {
            !graphs.iter().any(|it| it.name.item == *callee && it.extent.span.end <= span.start)
        };
        let word_before = text[..span.start].split_whitespace().next_back().unwrap_or_default();
        let names_unit = ["graph", "plan", "program", "whole"]
            .contains(&word_before.trim_start_matches('\u{feff}'))
            && !text[..span.start].trim_end_matches([' ', '\t']).ends_with('\n');
        let namespace = match &role {
            Role::Callee if !names_unit && is_op(&name) => Namespace::Ops,
            Role::Attribute(op) if is_op(op) => Namespace::Attributes(op.clone()),
            _ => return None,
        };
        Some(Occurrence { name, span, role, namespace, declares: false })
    })
}

/// The places of those names that are `found`'s, each once and in order.
pub(super) fn places(names: &[(Name, Occurrence)], found: &Occurrence) -> Vec<Location> {
    let same = names.iter().filter(|(_, it)| it.names_same(found));
    let mut places: Vec<_> =
        same.map(|(file, it)| Location { file: file.clone(), span: it.span.clone() }).collect();
    places.sort_by_key(|place| (place.file.clone(), place.span.start));
    places.dedup();
    places
}

pub(super) fn references(sheet: &Sheet<'_>, offset: usize) -> Vec<Location> {
    let source = sheet.source();
    if let Some((path, _)) = sheet.cell_at(offset).and_then(|cell| sheet.link(cell)) {
        let users = files(source, &family::YAML).filter_map(|file| {
            Sheet::open(source, file, (*file == sheet.path).then_some(sheet.kind))
        });
        return users
            .flat_map(|user| {
                Vec::from_iter(user.links_to(&path).map(|cell| user.location(&cell.word.span)))
            })
            .collect();
    }
    occurrence_at(sheet, offset)
        .map(|found| places(&neighbours(sheet, &found), &found))
        .unwrap_or_default()
}
