//! Which of tuck's YAML files belong together.
//!
//! Files name each other: a pipeline its passes, ops and target, and a pass its rules. A file's
//! **users** are those that name it. Its **family** is all that is compiled together with it.

use tuck_config::{BUILT_IN, Folder, Kind, Word};
use tuck_driver::Header;
use tuck_ir::Name;

use super::file::YamlFile;
use super::links::{FileLink, MAX_FILES, kind_in};
use super::scalar::Purpose;
use crate::context::FileContext;
use crate::paths::{FileType, last_component};

impl<'a> YamlFile<'a> {
    /// The file that a question is about, unless it is not one of tuck's.
    pub(super) fn of(context: FileContext<'a>) -> Option<Self> {
        Self::read(context, context.path, context.text, || kind_by_use(context))
    }

    /// The workspace's files that name this one.
    pub(super) fn users(&self) -> Vec<Self> {
        users(self.asked, &self.path)
    }

    /// The user's files that are compiled together with this one, itself included.
    pub(super) fn family(&self) -> &[Self] {
        self.known_family.get_or_init(|| family(self.asked, &self.path, self.kind))
    }
}

/// What a file is named as, by the settings, a program or another of tuck's files.
fn kind_by_use(context: FileContext<'_>) -> Option<Kind> {
    let path = context.path;
    if context.settings.overrides.target.as_deref() == Some(path) {
        return Some(Kind::Target);
    }
    if is_chosen(context, path) {
        return Some(Kind::Pipeline);
    }
    let user = users(context, path).into_iter().next()?;
    let link = user.link(user.links_to(path).next()?)?;
    Some(kind_in(link.folder))
}

/// Whether the settings or a program choose this file as their pipeline.
fn is_chosen(context: FileContext<'_>, path: &Name) -> bool {
    let mut programs = context.files(FileType::Program);
    *context.settings.pipeline == **path
        || programs.any(|program| pipeline_of(context, program).as_ref() == Some(path))
}

/// The path of the pipeline that compiles a program: the one in its `# pipeline:` line, or else the
/// chosen one.
pub(super) fn pipeline_of(context: FileContext<'_>, program: &Name) -> Option<Name> {
    let text = context.db.text(program)?;
    let header = Header::read(context.db, text, context.settings.request(program));
    Folder::Pipelines.resolve(&context.db.yaml(), &header.request.pipeline, None).ok()
}

/// The files of tuck's that name a file.
fn users<'a>(context: FileContext<'a>, path: &Name) -> Vec<YamlFile<'a>> {
    let mut users = Vec::new();
    for other in context.files(FileType::Yaml).filter(|other| *other != path) {
        // Most files can be ruled out without parsing them.
        if !context.db.text(other).is_some_and(|text| text.contains(last_component(path))) {
            continue;
        }
        let kind = is_chosen(context, other).then_some(Kind::Pipeline);
        if let Some(yaml) = YamlFile::open(context, other, kind)
            && yaml.links_to(path).next().is_some()
        {
            users.push(yaml);
        }
    }
    users
}

/// Some files and all that `next` leads to from them, each once and nearest first. `next` is also
/// given those that are known so far.
fn breadth_first<'a>(
    start: impl IntoIterator<Item = YamlFile<'a>>,
    next: impl Fn(&YamlFile<'a>, &[YamlFile<'a>]) -> Vec<YamlFile<'a>>,
) -> Vec<YamlFile<'a>> {
    let mut files = Vec::from_iter(start);
    let mut done = 0;
    while done < files.len().min(MAX_FILES) {
        for yaml in next(&files[done], &files) {
            if files.iter().all(|known| known.path != yaml.path) {
                files.push(yaml);
            }
        }
        done += 1;
    }
    files
}

/// Some files and those that they lead to, as far as `is_followed` allows.
fn following_links<'a>(
    start: impl IntoIterator<Item = YamlFile<'a>>,
    is_followed: impl Fn(&FileLink) -> bool,
) -> Vec<YamlFile<'a>> {
    breadth_first(start, |yaml, known| {
        let is_new = |link: &FileLink| known.iter().all(|other| other.path != link.path);
        let links = yaml.scalars.iter().filter_map(|scalar| yaml.link(scalar));
        let wanted = links.filter(|link| is_followed(link) && is_new(link));
        wanted.filter_map(|link| yaml.follow(&link)).collect()
    })
}

fn is_users_own(link: &FileLink) -> bool {
    !link.path.starts_with(BUILT_IN)
}

/// A file, then those that lead to it, then the user's files that any of these lead to.
pub(super) fn family<'a>(context: FileContext<'a>, path: &Name, kind: Kind) -> Vec<YamlFile<'a>> {
    following_links(lineage(context, path, kind), is_users_own)
}

/// A file, and then those that lead to it, nearest first.
pub(super) fn lineage<'a>(context: FileContext<'a>, path: &Name, kind: Kind) -> Vec<YamlFile<'a>> {
    breadth_first(YamlFile::open(context, path, Some(kind)), |yaml, _| yaml.users())
}

/// A file, and the user's files that it leads to.
pub(super) fn descendants<'a>(
    context: FileContext<'a>,
    path: &Name,
    kind: Kind,
) -> Vec<YamlFile<'a>> {
    following_links(YamlFile::open(context, path, Some(kind)), is_users_own)
}

/// A pipeline, and those that it extends or includes, built in or not.
pub(super) fn pipelines<'a>(yaml: &'a YamlFile<'_>) -> Vec<YamlFile<'a>> {
    let first = YamlFile::open(yaml.context(), &yaml.path, Some(yaml.kind));
    following_links(first, |link| link.folder == Folder::Pipelines)
}

/// The name of each parameter that a file may use, after the file that declares it.
pub(super) fn parameters<'s, 'a>(
    yaml: &'s YamlFile<'a>,
) -> impl Iterator<Item = (&'s YamlFile<'a>, &'s Word)> {
    let family = yaml.family().iter();
    family.flat_map(|file| file.with(Purpose::NewParameter).map(move |scalar| (file, &scalar.word)))
}
