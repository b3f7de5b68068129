//! Each stored format can carry a version.

use super::{Folder, NEGATION};

/// A file of each kind, in which `VERSION` stands for its version. All of them are read by
/// `COMPILE`.
const FILES: [(&str, &str); 6] = [
    (
        "a.tuck",
        "# version: VERSION\ngraph main(x: f32[2]) {\n  y = twice(half(x))\n  return y\n}\n",
    ),
    (
        "p.yaml",
        "version: VERSION\ntarget: ./t.yaml\nops: [./one.yaml, ./list.yaml]\n\
         passes: [lower, ./pass.yaml]\n",
    ),
    ("t.yaml", "version: VERSION\nalignment: 4\n"),
    ("pass.yaml", "version: VERSION\nengine: pack\n"),
    ("one.yaml", "version: VERSION\nop: twice\ninputs: [x]\nbody: add(x, x)\n"),
    ("list.yaml", "- version: VERSION\n  op: half\n  inputs: [x]\n  body: mul(x, 0.5)\n"),
];
const COMPILE: &str = "compile a.tuck --pipeline p.yaml --emit program";

#[test]
fn version_1_is_what_no_version_means_and_a_later_one_is_refused() {
    let folder = Folder::with("");
    let write_all = |change: fn(&str) -> String| {
        for (file, text) in FILES {
            folder.write(file, change(text));
        }
    };
    write_all(|text| text.replace("version: VERSION", ""));
    let program = folder.succeeds(COMPILE);
    for (file, text) in FILES {
        write_all(|text| text.replace("VERSION", "1"));
        assert_eq!(folder.succeeds(COMPILE), program);
        // What a later version adds is not what the refusal is about.
        let later = text.replace("VERSION", "2")
            + if file == "list.yaml" { "  novelty: 1\n" } else { "novelty: 1\n" };
        folder
            .write(file, later)
            .refuses(COMPILE, &[&format!("{file}:1:"), "version 2", "upgrade tuck"]);
        let [_, errors] = folder.tuck(COMPILE, 1);
        assert!(!errors.contains("`novelty`"));
        for odd in ["0", "1.5", "new"] {
            folder
                .write(file, text.replace("VERSION", odd))
                .refuses(COMPILE, &["is not a version"]);
        }
    }
}

#[test]
fn a_later_snapshot_is_neither_replaced_nor_removed() {
    let folder = Folder::with("");
    folder.write("tests/a.tuck", format!("# version: 1\n{NEGATION}")).succeeds("test --accept");
    let snapshot = String::from_utf8(folder.read("snapshots/a.snap")).unwrap();
    let of_version = |version: u8| {
        snapshot.replacen("\n---\n", &format!("\ninfo:\n  version: {version}\n---\n"), 1)
    };
    folder.write("snapshots/a.snap", of_version(1)).succeeds("test");
    for file in ["snapshots/gone.snap", "snapshots/a.snap"] {
        let [_, errors] = folder.write(file, of_version(2)).tuck("test --accept", 1);
        assert!(errors.contains(file) && errors.contains("upgrade tuck"), "{errors}");
        assert_eq!(folder.read(file), of_version(2).as_bytes());
    }
}

#[test]
fn snapshots_in_every_form_that_insta_reads() {
    let folder = Folder::with("");
    folder.write("tests/a.tuck", NEGATION).succeeds("test --accept");
    let snapshot = String::from_utf8(folder.read("snapshots/a.snap")).unwrap();
    let (_, text) = snapshot.split_once("\n---\n").unwrap();
    for header in ["---\n---\n", "--- \nassertion_line: 7\nsnapshot_kind: text\ninfo: [1]\n---\n\n"]
    {
        folder.write("snapshots/a.snap", format!("{header}{text}")).succeeds("test");
    }
    let others = [
        "---\nexpression: report\n---\ntext\n",
        "---\nsource: src/a.rs\nexpression: lowered\ninfo:\n  version: 7\n---\ntext\n",
        "---\nsource: src/a.rs\nextension: png\nsnapshot_kind: binary\n---\n",
        "Source: src/a.rs\nExpression: report\n\ntext\n",
    ];
    for other in others {
        folder.write("snapshots/other.snap", other).succeeds("test --accept");
        assert_eq!(folder.read("snapshots/other.snap"), other.as_bytes());
    }
}
