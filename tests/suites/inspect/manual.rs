//! The README and the pages under `docs/`: their files compile, their commands parse, and their
//! links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Folder;

/// The pages whose examples build on each other, which `tests/suites/tutorial.rs` replays.
const REPLAYED: [&str; 3] = ["tutorial.md", "programs.md", "calls.md"];

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sections = ["shipping", "extending", "reference", "internals"];
    let paths = sections
        .into_iter()
        .flat_map(|section| fs::read_dir(root.join("docs").join(section)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([root.join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap().replace('\r', ""))).collect()
}

/// Each fenced block, with what follows its fence. A part of a file is marked `fragment` there.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

#[test]
fn every_whole_file_passes_the_check() {
    for (_, page) in
        pages().iter().filter(|(path, _)| !REPLAYED.iter().any(|name| path.ends_with(name)))
    {
        let (folder, mut names) = (Folder::with(&[]), Vec::new());
        for (language, text) in
            blocks(page).filter(|(language, _)| ["yaml", "tuck"].contains(language))
        {
            let named = text.strip_prefix("# ").and_then(|rest| rest.split([',', '\n']).next());
            let unnamed = format!("{}.{language}", names.len());
            names.push(named.filter(|name| name.ends_with(language)).map_or(unnamed, String::from));
            folder.write(&names[names.len() - 1], text);
        }
        names.iter().for_each(|name| _ = folder.run(0, &format!("check {name}")));
    }
}

#[test]
fn every_command_is_good_usage() {
    let mut count = 0;
    for (path, page) in pages() {
        let scripts = blocks(&page).filter(|(language, _)| ["sh", ""].contains(language));
        let scripts: String = scripts.map(|(_, text)| text.replace("\\\n", "")).collect();
        for line in scripts.lines().filter(|line| line.starts_with("tuck ")) {
            let words = line.split_whitespace().take_while(|word| !["#", ">", "|"].contains(word));
            tuck::cli::command()
                .try_get_matches_from(words)
                .unwrap_or_else(|why| panic!("{path:?}: {line}\n{why}"));
            count += 1;
        }
    }
    assert!(count > 20, "only {count} commands were found");
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for (path, page) in pages() {
        let prose: String =
            page.split("```").step_by(2).flat_map(|text| text.split('`').step_by(2)).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) =
                link.split_once('#').map_or((link, None), |(file, wanted)| (file, Some(wanted)));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has = |wanted| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it) == wanted)
            };
            assert!(target.exists() && wanted.is_none_or(has), "{path:?} links to {link}");
        }
    }
}
