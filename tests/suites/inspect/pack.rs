//! `tuck pack`, and the problems that `--emit csv` writes for it.

use crate::{Folder, says};

const PROBLEM: &str = "id,lower,upper,size\na,0,2,8\nb,1,3,4\nc,2,4,8\n";

/// The numbers in one column.
fn column(csv: &str, name: &str) -> Vec<usize> {
    let mut rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let at = rows.next().unwrap().iter().position(|title| *title == name).unwrap();
    rows.map(|row| row[at].parse().unwrap()).collect()
}

/// The height of a packing, in which no two buffers may overlap.
fn height(csv: &str) -> usize {
    let [lower, upper, size, offset] =
        ["lower", "upper", "size", "offset"].map(|name| column(csv, name));
    let precedes = |a: usize, b: usize| upper[a] <= lower[b] || offset[a] + size[a] <= offset[b];
    for a in 0..size.len() {
        assert!(
            (0..a).all(|b| precedes(a, b) || precedes(b, a)),
            "row {a} overlaps another in:\n{csv}"
        );
    }
    offset.iter().zip(size).map(|(offset, size)| offset + size).max().unwrap_or(0)
}

#[test]
fn the_verdict_is_given_and_a_miss_writes_nothing() {
    let folder = Folder::with(&[("p.csv", PROBLEM)]);
    let (packed, verdict) = folder.run(0, "pack p.csv");
    assert_eq!(height(&packed), 12);
    says(&verdict, &["3 buffers in 12 bytes", "proved optimal"]);
    says(
        &folder.refusal("pack p.csv --capacity 11 -o out.csv"),
        &["proved impossible", "--capacity 12"],
    );
    assert!(!folder.0.path().join("out.csv").exists());
}

#[test]
fn the_form_of_the_file_changes_nothing() {
    let untidy =
        "\u{feff}\r\nSize, id,upper,lower\r\n8,\"a\",2,0\r\n\r\n4B,b,3,1\r\n 8 ,c,4,2\r\n,,,\r\n";
    let folder = Folder::with(&[("p.csv", PROBLEM), ("q.csv", untidy)]);
    assert_eq!(
        column(&folder.output("pack q.csv"), "offset"),
        column(&folder.output("pack p.csv"), "offset")
    );
}

#[test]
fn a_spreadsheets_or_a_scripts_file_gives_the_same_bytes() {
    let clean = Folder::with(&[("p.csv", PROBLEM)]).output("pack p.csv");
    for saved in [
        PROBLEM.replace(',', ";"),
        PROBLEM.replace(',', "\t"),
        PROBLEM.replace('\n', ",\n"),
        format!("sep=;\n{}", PROBLEM.replace(',', ";")),
        format!("Buffers, by size\n\n{}", PROBLEM.replace(',', "\t")),
        "id,lower,upper,size\na,0.0,2.00,8.0\nb,1.,3e0,0.4E+01\nc,2,4,8.000000e+00\n".into(),
        "id;lower;upper;size\na;0,000;2,0;8,00\nb;1;3;4\nc;2;4;8\n".into(),
    ] {
        assert_eq!(Folder::with(&[("p.csv", &saved)]).output("pack p.csv"), clean, "{saved}");
    }
}

#[test]
fn alignments_and_groups_hold() {
    let problem = "id,lower,upper,size,alignment,group,position\na,0,2,3,8,g,0\nb,1,4,3,8,g,16\nc,0,4,5,8,,\n";
    let packed = Folder::with(&[("p.csv", problem)]).output("pack p.csv");
    assert_eq!((column(&packed, "offset"), height(&packed)), (vec![0, 16, 8], 19));
}

#[test]
fn bad_input_is_refused_at_its_place() {
    let header = "id,lower,upper,size\r\n";
    let cases: [(&str, &str, &[&str]); 17] = [
        (header, "a,0,2,4\nb,1,3,4\nTotal,1,5,8\n", &["holds the totals", "p.csv:4:1"]),
        ("```csv\nid,lower,upper,size\n", "a,0,1,4\n```\n", &["Markdown", "p.csv:4:1"]),
        (header, "a,0,1,4.000\n", &["between its thousands", "p.csv:2:7"]),
        (header, "a,0,\"1,000\",4\n", &["between its thousands", "p.csv:2:5"]),
        (header, "a,0,1,1.23457E+11\n", &["rounded by a spreadsheet", "p.csv:2:7"]),
        (header, "a,0.5,1,4\n", &["`0.5` is not a time", "p.csv:2:3"]),
        ("id;lower;upper;size\n", "a,b;0;1;4,5\n", &["not a whole number", "p.csv:2:9"]),
        ("", "", &["`id` is missing"]),
        ("id,lower,uper,size\n", "", &["`upper` is missing", "p.csv:1:10", "did you mean"]),
        (header, "a,0,1,4\r\n\r\na,0,1,4\r\n", &["two buffers have the id `a`", "p.csv:4:1"]),
        (header, "\"a,b\",0,1,-4\n", &["`-4` is negative", "p.csv:2:11"]),
        (header, "a,3,3,4\n", &["from 3 to 3 is empty", "p.csv:2:5"]),
        (header, "a,0,1,4KiBs\n", &["`KiBs` is not a unit", "p.csv:2:7"]),
        (header, "a,0,1,1.024\n", &["not a whole number", "p.csv:2:7"]),
        (header, "a,,1,4\n", &["has no `lower`", "p.csv:2:3"]),
        (header, "a,0,1\n", &["3 fields", "p.csv:2:5"]),
        (header, "a,0,1,18446744073709551615\n", &["is past the limit", "p.csv:2:7"]),
    ];
    for (header, rows, expected) in cases {
        says(
            &Folder::with(&[("p.csv", &format!("{header}{rows}"))]).refusal("pack p.csv"),
            expected,
        );
    }
}

#[test]
fn a_models_problem_packs_to_its_arena() {
    let halves = "\
graph main(x: f32[64, 64], w: weight f32[64, 64]) {
  a = matmul(x, w)
  b = matmul(a, w)
  c = matmul(b, w)
  y = concat(a, c, axis=0)
  return y
}";
    let folder = Folder::with(&[("halves.tuck", halves)]);
    for (model, header) in [("m", "alignment\n"), ("halves", "alignment,group,position\n")] {
        folder.output(&format!("compile {model}.tuck --emit csv -o p.csv"));
        says(
            &folder.output(&format!("compile {model}.tuck --emit csv")),
            &["id,lower,upper,size,", header],
        );
        let arena = format!("\"arena_bytes\": {},", height(&folder.output("pack p.csv")));
        says(&folder.output(&format!("compile {model}.tuck --emit json")), &[&arena]);
    }
}
