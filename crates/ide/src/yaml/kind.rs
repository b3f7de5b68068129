//! Which YAML files are tuck's.
//!
//! An editor sends every YAML file that it opens, and another tool's must get no errors from here.

use tuck_config::{BUILT_IN, Document, Kind, Target, Word};
use tuck_ir::{Name, YamlKey};

use super::schema::{NodeSchema, engine_docs};

/// The keys that mark a file as a pipeline.
const PIPELINE_MARKS: [&str; 10] = [
    "passes",
    "edits",
    "ops",
    "keep",
    "fix",
    "return",
    "state",
    "rounding",
    "quantized_io",
    "target",
];

/// What a file holds, if its keys, its use or its folder show that it is tuck's. `text` is valid
/// YAML, and `words` are its scalars.
pub(super) fn kind_of(
    path: &Name,
    text: &str,
    words: &[Word],
    by_use: impl FnOnce() -> Option<Kind>,
) -> Option<Kind> {
    let keys = top_level_keys(words);
    // `Kind::of` takes whatever it doesn't recognise for a pipeline.
    let lists_passes = keys.contains(&"passes") || keys.contains(&"extends");
    let by_keys = Document::parse(path, text).ok().map(|document| Kind::of(&document));
    let by_keys = by_keys.filter(|&kind| kind != Kind::Pipeline || lists_passes);
    if by_keys.is_some_and(|kind| is_certain(kind, &keys, words)) {
        return by_keys;
    }

    // Once something else shows that the file is tuck's, its keys can be believed.
    let by_context = by_use().or_else(|| kind_by_folder(path))?;
    Some(by_keys.unwrap_or(by_context))
}

/// The keys of a file, or of its first item if it is a list, but for those that any file may have.
fn top_level_keys(words: &[Word]) -> Vec<&str> {
    let is_top = |word: &&Word| {
        matches!(word.path[..], [YamlKey::Key(_)] | [YamlKey::Item(0), YamlKey::Key(_)])
    };
    let keys = words.iter().filter(is_top).map(|word| &*word.value);
    keys.filter(|key| !key.starts_with('.') && *key != "version").collect()
}

/// Other tools' files have keys such as `engine` and `extends` too. So a file needs a key that is
/// particular to tuck, and most of its keys must be known.
fn is_certain(kind: Kind, keys: &[&str], words: &[Word]) -> bool {
    let has = |key: &str| keys.contains(&key);
    let names_engine = |word: &Word| {
        word.path == [YamlKey::Field("engine".into())] && engine_docs(&word.value).is_some()
    };
    let has_telling_key = match kind {
        Kind::Pipeline => PIPELINE_MARKS.into_iter().any(has),
        Kind::Pass => words.iter().any(names_engine),
        Kind::Ops => has("op") && has("inputs"),
        Kind::Target => Target::MARKS.into_iter().any(|key| key != "memory" && has(key)),
    };

    let schema_keys = NodeSchema::of(kind).keys();
    let known = keys.iter().filter(|key| schema_keys.contains(key)).count();
    has_telling_key && 2 * known > keys.len()
}

fn kind_by_folder(path: &str) -> Option<Kind> {
    let mut folders = path.trim_start_matches(BUILT_IN).rsplit(['/', '\\']).skip(1);
    let parent = folders.next();
    let grandparent = folders.next();
    match (grandparent, parent) {
        (Some("pipelines"), Some("targets")) => Some(Kind::Target),
        (Some("passes"), Some("ops")) => Some(Kind::Ops),
        (_, Some("pipelines")) => Some(Kind::Pipeline),
        (_, Some("passes")) | (Some("passes"), _) => Some(Kind::Pass),
        (Some("pipelines"), _) => Some(Kind::Pipeline),
        _ => None,
    }
}
