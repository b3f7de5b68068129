//! Which YAML files are tuck's, and which of them belong together.

use std::path::Path;

use tuck_config::{BUILT_IN, Document, Folder, Kind, Word};
use tuck_driver::Header;
use tuck_ir::{Name, YamlKey};

use super::repair;
use super::schema::{Shape, engine_docs};
use super::sheet::{Purpose, Sheet, pass_name, resolve, top_level};
use crate::Source;

/// The most files that are followed from one.
const MAX_FILES: usize = 256;

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|own| extensions.iter().any(|other| own.eq_ignore_ascii_case(other)))
}

/// The workspace's files with one of some extensions.
pub(super) fn files<'a>(
    source: Source<'a>,
    extensions: &'a [&str],
) -> impl Iterator<Item = &'a Name> {
    source.workspace.iter().filter(|path| has_extension(path, extensions))
}

pub(super) const YAML: [&str; 2] = ["yaml", "yml"];

pub(super) fn kind_in(folder: Folder) -> Kind {
    match folder {
        Folder::Pipelines => Kind::Pipeline,
        Folder::Targets => Kind::Target,
        Folder::Passes => Kind::Pass,
        Folder::Ops => Kind::Ops,
    }
}

/// What a file holds, if its keys, its use or its folder show that it is tuck's. `text` is valid
/// YAML.
pub(super) fn kind(
    path: &Name,
    text: &str,
    words: &[Word],
    by_use: impl FnOnce() -> Option<Kind>,
) -> Option<Kind> {
    let is_top = |word: &&Word| {
        matches!(word.path[..], [YamlKey::Key(_)] | [YamlKey::Item(0), YamlKey::Key(_)])
    };
    let keys: Vec<_> = words
        .iter()
        .filter(is_top)
        .map(|word| &*word.value)
        .filter(|key| !key.starts_with('.') && *key != "version")
        .collect();
    let has = |key| keys.contains(&key);
    let by_keys = Document::parse(path, text).ok().map(|document| Kind::of(&document));
    let by_keys = by_keys.filter(|&kind| kind != Kind::Pipeline || has("passes") || has("extends"));
    // Other tools' files have keys such as `engine` and `extends` too.
    let is_certain = |kind: &Kind| {
        let names_engine = |word: &Word| {
            word.path == [YamlKey::Field("engine".into())] && engine_docs(&word.value).is_some()
        };
        let is_marked = match kind {
            Kind::Pipeline => {
                has("passes")
                    || [
                        "edits",
                        "ops",
                        "keep",
                        "fix",
                        "return",
                        "rounding",
                        "quantized_io",
                        "target",
                    ]
                    .into_iter()
                    .any(has)
            }
            Kind::Pass => words.iter().any(names_engine),
            Kind::Ops => has("op") && has("inputs"),
            Kind::Target => {
                tuck_config::Target::MARKS.into_iter().filter(|&key| key != "memory").any(has)
            }
        };
        let known = Shape::of(*kind).keys();
        is_marked && 2 * keys.iter().filter(|key| known.contains(key)).count() > keys.len()
    };
    by_keys
        .filter(is_certain)
        .or_else(|| by_use().or_else(|| kind_by_folder(path)).map(|hint| by_keys.unwrap_or(hint)))
}

fn kind_by_folder(path: &str) -> Option<Kind> {
    let mut folders = path.trim_start_matches(BUILT_IN).rsplit(['/', '\\']).skip(1);
    match (folders.next(), folders.next()) {
        (Some("targets"), Some("pipelines")) => Some(Kind::Target),
        (Some("ops"), Some("passes")) => Some(Kind::Ops),
        (Some("pipelines"), _) => Some(Kind::Pipeline),
        (Some("passes"), _) | (_, Some("passes")) => Some(Kind::Pass),
        (_, Some("pipelines")) => Some(Kind::Pipeline),
        _ => None,
    }
}

/// What a file is named as, by the settings, a program or another of tuck's files.
pub(super) fn kind_by_use(source: Source<'_>) -> Option<Kind> {
    let (path, settings) = (source.path, source.settings);
    if settings.overrides.target.as_deref() == Some(path) {
        return Some(Kind::Target);
    }
    if is_chosen(source, path) {
        return Some(Kind::Pipeline);
    }
    let users = users(source, path);
    users
        .iter()
        .find_map(|user| user.link(user.links_to(path).next()?))
        .map(|(_, folder)| kind_in(folder))
}

/// Whether the settings or a program choose this file as their pipeline.
fn is_chosen(source: Source<'_>, path: &Name) -> bool {
    *source.settings.pipeline == **path
        || files(source, &["tuck"])
            .any(|program| pipeline_of(source, program).as_ref() == Some(path))
}

/// The path of the pipeline that compiles a program: the one in its `# pipeline:` line, or else the
/// chosen one.
pub(super) fn pipeline_of(source: Source<'_>, program: &Name) -> Option<Name> {
    let header =
        Header::read(source.db, source.db.text(program)?, source.settings.request(program));
    Folder::Pipelines.resolve(&source.db.yaml(), &header.request.pipeline, None).ok()
}

/// The files of tuck's that name a file.
pub(super) fn users<'a>(source: Source<'a>, path: &Name) -> Vec<Sheet<'a>> {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let mentions = |other: &&Name| {
        *other != path && source.db.text(other).is_some_and(|text| text.contains(name))
    };
    let open =
        |other| Sheet::open(source, other, is_chosen(source, other).then_some(Kind::Pipeline));
    files(source, &YAML)
        .filter(mentions)
        .filter_map(open)
        .filter(|user| user.links_to(path).next().is_some())
        .collect()
}

/// The sheets, and all that `next` leads to from them, each once.
fn closure<'a>(
    mut sheets: Vec<Sheet<'a>>,
    next: impl Fn(&Sheet<'a>, &[Sheet<'a>]) -> Vec<Sheet<'a>>,
) -> Vec<Sheet<'a>> {
    let mut done = 0;
    while done < sheets.len().min(MAX_FILES) {
        for sheet in next(&sheets[done], &sheets) {
            if sheets.iter().all(|known| known.path != sheet.path) {
                sheets.push(sheet);
            }
        }
        done += 1;
    }
    sheets
}

/// The sheets, and the files that they lead to, as far as `is_followed` allows.
fn reached<'a>(
    sheets: Vec<Sheet<'a>>,
    is_followed: impl Fn(&Name, Folder) -> bool,
) -> Vec<Sheet<'a>> {
    closure(sheets, |sheet, known| {
        let links = sheet.cells.iter().filter_map(|cell| sheet.link(cell));
        let new = links.filter(|(path, folder)| {
            is_followed(path, *folder) && known.iter().all(|it| it.path != *path)
        });
        new.filter_map(|(path, folder)| sheet.follow(&path, folder)).collect()
    })
}

fn is_own(path: &Name, _: Folder) -> bool {
    !path.starts_with(BUILT_IN)
}

/// A file, then those that lead to it, then the user's files that any of these lead to.
pub(super) fn family<'a>(source: Source<'a>, path: &Name, kind: Kind) -> Vec<Sheet<'a>> {
    reached(lineage(source, path, kind), is_own)
}

/// A file, and then those that lead to it, nearest first.
pub(super) fn lineage<'a>(source: Source<'a>, path: &Name, kind: Kind) -> Vec<Sheet<'a>> {
    closure(Sheet::open(source, path, Some(kind)).into_iter().collect(), |sheet, _| sheet.users())
}

/// A file, and the user's files that it leads to.
pub(super) fn descendants<'a>(source: Source<'a>, path: &Name, kind: Kind) -> Vec<Sheet<'a>> {
    reached(Sheet::open(source, path, Some(kind)).into_iter().collect(), is_own)
}

/// A pipeline, and those that it extends or includes, built in or not.
pub(super) fn pipelines<'a>(sheet: &'a Sheet<'_>) -> Vec<Sheet<'a>> {
    let first = Sheet::open(sheet.source(), &sheet.path, Some(sheet.kind));
    reached(first.into_iter().collect(), |_, folder| folder == Folder::Pipelines)
}

/// The engine of the user's pass of this name, which these scalars list, or a pipeline that they
/// lead to.
///
/// It reads scalars and no sheets, since a sheet needs its answer.
pub(super) fn engine_of_pass(source: Source<'_>, words: &[Word], name: &str) -> Option<String> {
    let (mut pending, mut seen) = (vec![(source.path.clone(), words.to_vec())], Vec::new());
    while let Some((path, words)) = pending.pop().filter(|_| seen.len() < MAX_FILES) {
        let source = Source { path: &path, ..source };
        for word in &words {
            let engine = match &word.path[..] {
                [.., YamlKey::Field(pass), YamlKey::Field(key)]
                    if (&**pass, &**key) == (name, "engine") =>
                {
                    Some(word.value.clone())
                }
                [.., YamlKey::Field(key)] if ["extends", "include"].contains(&&**key) => {
                    let base = resolve(source, Folder::Pipelines, &word.value)
                        .filter(|base| !seen.contains(base));
                    seen.extend(base.clone());
                    pending.extend(base.and_then(|base| {
                        Some((base.clone(), repair::parse(source.db.text(&base)?).ok()?))
                    }));
                    None
                }
                _ if pass_name(&word.value) == name => resolve(source, Folder::Passes, &word.value)
                    .and_then(|file| top_level(source, &file, "engine")),
                _ => None,
            };
            if engine.is_some() {
                return engine;
            }
        }
    }
    None
}

/// The names of the parameters that a file may use.
pub(super) fn parameters<'s, 'a>(
    sheet: &'s Sheet<'a>,
) -> impl Iterator<Item = (&'s Sheet<'a>, &'s Word)> {
    sheet
        .family()
        .iter()
        .flat_map(|file| file.with(Purpose::NewParameter).map(move |cell| (file, &cell.word)))
}
