//! One of tuck's YAML files, and what each of its scalars is for.

use std::cell::OnceCell;

use tuck_config::{Files, Folder, Kind, Word};
use tuck_ir::{Name, Span, YamlKey};

use super::schema::Shape;
use super::{family, repair};
use crate::{Location, Source};

/// What a scalar is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It names a file, built in or not.
    File(Folder),
    /// It names a pass that is written in place.
    NewPass,
    /// It names the passes that an edit applies to.
    EditedPass,
    Engine,
    /// `$name`
    Parameter,
    NewParameter,
    /// `add` or `add.1`, under `priorities`.
    Variant,
    NewRule,
    NewOp,
    NewInput,
    NewAttribute,
    /// It names an input or an attribute of the op that it lies in.
    Operand,
    Pattern,
    /// An expression that computes with shapes and attributes.
    Formula,
    /// A rule's replacement, or an op's body.
    Body,
    /// The schema says all that there is to say.
    Plain,
}

impl Purpose {
    pub(super) fn is_expression(self) -> bool {
        matches!(self, Self::Pattern | Self::Formula | Self::Body)
    }
}

/// A scalar, and what it means where it stands.
pub(super) struct Cell {
    pub(super) word: Word,
    pub(super) purpose: Purpose,
    /// The shape of the value, or for a key, of its mapping.
    pub(super) shape: Shape,
    /// How many steps of the path lead to the rule or the op that it lies in.
    scope: Option<usize>,
}

impl Cell {
    pub(super) fn is_key(&self) -> bool {
        matches!(self.word.path.last(), Some(YamlKey::Key(_)))
    }

    /// The way to the mapping or list that holds it.
    pub(super) fn parent(&self) -> &[YamlKey] {
        self.word.path.split_last().map_or(&[], |(_, parent)| parent)
    }

    /// The way to the rule or the op that it lies in.
    pub(super) fn scope(&self) -> Option<&[YamlKey]> {
        self.scope.map(|depth| &self.word.path[..depth])
    }

    /// Whether it stands in a list of passes, and not in a list of rules.
    pub(super) fn is_pass(&self) -> bool {
        self.purpose == Purpose::NewPass
            || self.purpose == Purpose::File(Folder::Passes) && self.shape.name == "PassEntry"
    }
}

/// A file that may be half-typed, as a list of scalars.
pub(super) struct Sheet<'a> {
    /// The question that is being answered, which may be about another file.
    asked: Source<'a>,
    pub(super) path: Name,
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    pub(super) cells: Vec<Cell>,
    family: OnceCell<Vec<Self>>,
}

/// The value of a key of the mapping at a path.
fn field<'w>(
    mut words: impl Iterator<Item = &'w Word>,
    mapping: &[YamlKey],
    key: &str,
) -> Option<&'w str> {
    let key = YamlKey::Field(key.into());
    words.find(|word| word.path.split_last() == Some((&key, mapping))).map(|word| &*word.value)
}

/// The path that a name or a path in a file stands for.
pub(super) fn resolve(source: Source<'_>, folder: Folder, word: &str) -> Option<Name> {
    folder.resolve(&source.db.yaml(), word, Some(source.path)).ok()
}

/// The string under a top-level key of a file.
pub(super) fn top_level(source: Source<'_>, path: &Name, key: &str) -> Option<String> {
    Some(source.db.yaml().document(path).ok()?.to_json()[key].as_str()?.trim().into())
}

/// The name by which edits know the pass of a name or a path.
pub(super) fn pass_name(word: &str) -> &str {
    let file = word.rsplit('/').next().unwrap_or(word);
    file.strip_suffix(".yaml").or(file.strip_suffix(".yml")).unwrap_or(file)
}

impl<'a> Sheet<'a> {
    /// The file that a question is about, unless it is not one of tuck's.
    pub(super) fn of(source: Source<'a>) -> Option<Self> {
        Self::read(source, source.path, source.text, || family::kind_by_use(source))
    }

    /// Another file. `kind` is what it is taken for, unless its keys say otherwise.
    pub(super) fn open(asked: Source<'a>, path: &Name, kind: Option<Kind>) -> Option<Self> {
        Self::read(asked, path, asked.db.text(path)?, || kind)
    }

    fn read(
        asked: Source<'a>,
        path: &Name,
        text: &'a str,
        by_use: impl FnOnce() -> Option<Kind>,
    ) -> Option<Self> {
        let (repaired, words) = repair::without_broken_lines(text);
        let kind = family::kind(path, &repaired, &words, by_use)?;
        let blank = Self {
            asked,
            path: path.clone(),
            text,
            kind,
            cells: Vec::new(),
            family: OnceCell::new(),
        };
        Some(blank.with_words(&words))
    }

    /// This file, as the source of a question.
    pub(super) fn source(&self) -> Source<'_> {
        Source { path: &self.path, text: self.text, ..self.asked }
    }

    /// The file that one of this file's scalars names.
    pub(super) fn follow(&self, path: &Name, folder: Folder) -> Option<Self> {
        Self::open(self.asked, path, Some(family::kind_in(folder)))
    }

    /// The workspace's files that name this one.
    pub(super) fn users(&self) -> Vec<Self> {
        family::users(self.asked, &self.path)
    }

    /// The same file, with other scalars.
    pub(super) fn with_words(&self, words: &[Word]) -> Self {
        let reader = Reader { source: self.source(), words };
        let mut trail = vec![reader.step(Shape::of(self.kind), &[])];
        let mut last: &[YamlKey] = &[];
        let mut cells = Vec::new();
        for word in words {
            // Neighbours share most of their way.
            trail.truncate(1 + last.iter().zip(&word.path).take_while(|(a, b)| a == b).count());
            for depth in trail.len()..=word.path.len() {
                let (parent, key) = (&trail[depth - 1].shape, &word.path[depth - 1]);
                let is_options = parent.name == "Edit" && *key == YamlKey::Field("with".into());
                let shape = if is_options { parent.options() } else { parent.child(key) };
                trail.push(reader.step(shape, &word.path[..depth]));
            }
            last = &word.path;
            cells.push(reader.cell(word, &trail));
        }
        Self { path: self.path.clone(), cells, family: OnceCell::new(), ..*self }
    }

    /// The user's files that are compiled together with this one, itself included.
    pub(super) fn family(&self) -> &[Self] {
        self.family.get_or_init(|| family::family(self.asked, &self.path, self.kind))
    }

    /// The scalar that an offset lies in, or at the end of.
    pub(super) fn cell_at(&self, offset: usize) -> Option<&Cell> {
        let holds = |span: &Span| !span.is_empty() && span.start <= offset && offset <= span.end;
        // One that aliases repeat has its meaning where it is used, and none under a key that only
        // holds anchors.
        self.cells
            .iter()
            .filter(|cell| holds(&cell.word.span))
            .min_by_key(|cell| cell.purpose == Purpose::Plain)
    }

    pub(super) fn with(&self, purpose: Purpose) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(move |cell| cell.purpose == purpose)
    }

    /// The value of a key of the mapping at a path.
    pub(super) fn field(&self, mapping: &[YamlKey], key: &str) -> Option<&str> {
        field(self.cells.iter().map(|cell| &cell.word), mapping, key)
    }

    /// The file that a scalar names, if it names one.
    pub(super) fn link(&self, cell: &Cell) -> Option<(Name, Folder)> {
        let Purpose::File(folder) = cell.purpose else { return None };
        Some((resolve(self.source(), folder, &cell.word.value)?, folder))
    }

    /// The scalars that name a file.
    pub(super) fn links_to<'s>(&'s self, path: &'s Name) -> impl Iterator<Item = &'s Cell> {
        self.cells.iter().filter(|cell| self.link(cell).is_some_and(|link| link.0 == *path))
    }

    pub(super) fn location(&self, span: &Span) -> Location {
        Location { file: self.path.clone(), span: span.clone() }
    }
}

/// One node on the way to a scalar.
struct Step {
    shape: Shape,
    /// The engine, if the node is a pass's options.
    engine: Option<String>,
}

struct Reader<'a> {
    source: Source<'a>,
    words: &'a [Word],
}

impl Reader<'_> {
    fn field(&self, mapping: &[YamlKey], key: &str) -> Option<&str> {
        field(self.words.iter(), mapping, key)
    }

    fn step(&self, mut shape: Shape, path: &[YamlKey]) -> Step {
        let engine = (shape.name == "Options").then(|| self.engine(path)).flatten();
        engine
            .iter()
            .filter(|engine| !engine.contains(repair::CURSOR))
            .for_each(|engine| shape.narrow(engine));
        Step { shape, engine }
    }

    /// The engine whose options lie at a path.
    fn engine(&self, path: &[YamlKey]) -> Option<String> {
        let of_file = |word: &str| {
            top_level(self.source, &resolve(self.source, Folder::Passes, word)?, "engine")
        };
        match (self.field(path, "engine"), path.split_last()) {
            (Some(engine), _) => Some(engine.into()),
            (None, Some((YamlKey::Field(key), edit))) if &**key == "with" => {
                let name = pass_name(self.field(edit, "override")?);
                of_file(name).or_else(|| family::engine_of_pass(self.source, self.words, name))
            }
            (None, Some((YamlKey::Field(name), _))) => of_file(name),
            _ => None,
        }
    }

    /// `trail` has a step for the top of the file, and one for each key of the scalar's path.
    fn cell(&self, word: &Word, trail: &[Step]) -> Cell {
        let is_key = matches!(word.path.last(), Some(YamlKey::Key(_)));
        let depth = word.path.len() - usize::from(is_key);
        let (path, shape) = (&word.path[..depth], trail[depth].shape.clone());
        // The last key on the way, and the mapping that has it.
        let owner = path.iter().enumerate().rev().find_map(|(at, key)| match key {
            YamlKey::Field(key) => Some((trail[at].shape.name, &**key, at)),
            _ => None,
        });
        let (owner, key, at) = owner.unwrap_or_default();
        let purpose = match (owner, key, is_key) {
            (.., false)
                if word.value.starts_with('$')
                    && !trail.iter().any(|step| step.shape.name == "Op") =>
            {
                Purpose::Parameter
            }
            _ if shape.name == "PassEntry" => {
                let options = [path, &[YamlKey::Field(word.value.as_str().into())]].concat();
                match is_key {
                    true if shape.keys().contains(&&*word.value) => Purpose::Plain,
                    true if self.field(&options, "engine").is_some() => Purpose::NewPass,
                    _ => Purpose::File(Folder::Passes),
                }
            }
            ("Pipeline", "extends", false) | ("PassEntry", "include", false) => {
                Purpose::File(Folder::Pipelines)
            }
            ("Pipeline", "target", false) => Purpose::File(Folder::Targets),
            ("Pipeline", "ops", false) => Purpose::File(Folder::Ops),
            ("Pipeline", "parameters", true) => Purpose::NewParameter,
            ("Edit", "before" | "after" | "remove" | "override", false) => Purpose::EditedPass,
            ("Options", "engine", false) => Purpose::Engine,
            ("Options", "rules", false) => Purpose::File(Folder::Passes),
            ("Options", "priorities", _)
                if depth == at + 1 && trail[at].engine.as_deref() == Some("inplace") =>
            {
                Purpose::Variant
            }
            ("Rule", "name", false) => Purpose::NewRule,
            ("Rule", "match", false) => Purpose::Pattern,
            ("Rule", "to", false) | ("Op", "body", false) => Purpose::Body,
            ("Op", "op", false) => Purpose::NewOp,
            ("Op", "inputs", false) => Purpose::NewInput,
            ("Op", "attributes", true) => Purpose::NewAttribute,
            ("Variant", "over" | "view", false) | ("Onnx", "inputs", false) => Purpose::Operand,
            ("Attribute", "default", false) if self.field(&path[..at], "type") == Some("text") => {
                Purpose::Plain
            }
            (.., false) if shape.name == "Expression" => Purpose::Formula,
            _ => Purpose::Plain,
        };
        let scope =
            trail[..=depth].iter().rposition(|step| ["Rule", "Op"].contains(&step.shape.name));
        Cell { word: word.clone(), purpose, shape, scope }
    }
}
