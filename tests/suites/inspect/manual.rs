//! The manual's files compile, its commands parse, its links lead somewhere, and the README lists
//! every page. `tests/suites/tutorial.rs` runs its `console` blocks.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Folder;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FENCE: &str = "```";

struct Page {
    path: PathBuf,
    text: String,
}

/// A fenced block of a page.
struct Block<'a> {
    /// What follows the opening fence. A part of a file is marked there, as in `yaml fragment`.
    language: &'a str,
    text: &'a str,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap().replace('\r', "");
        Self { path, text }
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.text.split(FENCE).skip(1).step_by(2).map(|block| {
            let (language, text) = block.split_once('\n').unwrap();
            Block { language, text }
        })
    }

    /// The target of each link that is outside code.
    fn links(&self) -> Vec<String> {
        let unfenced = self.text.split(FENCE).step_by(2);
        let prose: String = unfenced.flat_map(|text| text.split('`').step_by(2)).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        targets.map(String::from).collect()
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        self.text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
    }

    /// Whether a command in a `console` block names this file.
    fn runs(&self, file: &str) -> bool {
        let mut commands = self.text.lines().filter(|line| line.starts_with("$ tuck "));
        commands.any(|command| command.split(' ').any(|word| word == file))
    }
}

impl Block<'_> {
    /// The name in the block's first line, as in `# mine.yaml`.
    fn file_name(&self) -> Option<&str> {
        let name = self.text.strip_prefix("# ")?.split([',', '\n']).next()?;
        name.ends_with(self.language).then_some(name)
    }
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
}

/// The pages under `docs/`, which has a folder for each kind of reader.
fn docs() -> Vec<Page> {
    let mut pages = Vec::new();
    for section in fs::read_dir(Path::new(ROOT).join("docs")).unwrap() {
        for entry in fs::read_dir(section.unwrap().path()).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|it| it == "md") {
                pages.push(Page::read(path));
            }
        }
    }
    pages
}

fn all_pages() -> Vec<Page> {
    let mut pages = docs();
    for name in ["README.md", "CHANGELOG.md", "tests/README.md", "tests/models/README.md"] {
        pages.push(Page::read(Path::new(ROOT).join(name)));
    }
    pages
}

#[test]
fn every_whole_file_passes_the_check() {
    // The tutorial's files only make sense within the project that it builds.
    for page in all_pages().iter().filter(|page| !page.path.ends_with("tutorial.md")) {
        let folder = Folder::with(&[]);
        let mut names = Vec::new();
        for block in page.blocks().filter(|block| ["yaml", "tuck"].contains(&block.language)) {
            let name = match block.file_name() {
                Some(name) => name.to_string(),
                None => format!("{}.{}", names.len(), block.language),
            };
            folder.write(&name, block.text);
            names.push(name);
        }
        // A file that the page runs is tested by that, and may be wrong on purpose.
        for name in names.iter().filter(|name| !page.runs(name)) {
            folder.run(0, &format!("check {name}"));
        }
    }
}

#[test]
fn every_command_is_good_usage() {
    let mut count = 0;
    for page in all_pages() {
        let scripts = page.blocks().filter(|block| block.language == "sh");
        let scripts: String = scripts.map(|block| block.text.replace("\\\n", "")).collect();
        for line in scripts.lines().filter(|line| line.starts_with("tuck ")) {
            let words = line.split_whitespace().take_while(|word| !["#", ">", "|"].contains(word));
            if let Err(why) = tuck::cli::command().try_get_matches_from(words) {
                panic!("{:?}: {line}\n{why}", page.path);
            }
            count += 1;
        }
    }
    assert!(count > 20, "only {count} commands were found");
}

#[test]
fn every_link_leads_somewhere() {
    for page in all_pages() {
        for link in page.links().iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_found =
                target.exists() && (anchor.is_empty() || Page::read(target).has_anchor(anchor));
            assert!(is_found, "{:?} links to {link}", page.path);
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let root = Path::new(ROOT);
    let links = Page::read(root.join("README.md")).links();
    for page in docs() {
        let is_listed = links.iter().any(|link| root.join(link) == page.path);
        assert!(is_listed, "README.md has no link to {:?}", page.path);
    }
}
