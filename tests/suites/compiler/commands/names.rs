//! A user's names stay text, on a terminal and in a spreadsheet.

use super::{Folder, floats};

/// Names that would set a colour, set the window's title, go back over the line, and reverse it.
const ORDERS: &str = r"graph main(x: f32[4]) {
  `\u001b[31m` = sin(x)
  `\u009d0;title\u0007` = cos(`\u001b[31m`)
  `a\u000db\u202e` = add(`\u001b[31m`, `\u009d0;title\u0007`)
  return `a\u000db\u202e`, `\u001b[31m`
}
";

#[track_caller]
fn assert_inert(text: &str, source: &str) {
    let is_order = |c: &char| (c.is_control() && !"\n\t".contains(*c)) || *c == '\u{202e}';
    assert_eq!(text.chars().find(is_order), None, "in {source:?}");
}

#[test]
fn no_command_passes_a_control_character_on() {
    let folder = Folder::with(ORDERS);
    let broken = "graph main(x: f32[4]) {\n  y = sin(`\x1b[2J\u{9b}`) # \x07\n  return y\n}\n";
    folder
        .write("in/x.npy", floats("(4,)", &[1.0; 4]))
        .write("\x1b[1m.tuck", ORDERS)
        .write("\x1b[2m.tuck", broken)
        .write("tests/\x1b[1m.tuck", ORDERS)
        .write("p.yaml", "doc: \"\\e[31m\"\nextends: default\n")
        .write("p.csv", "id,lower,upper,size,\x1b[1m\n\x1b[31m,0,1,4,\u{9b}\n");
    let emits = ["summary", "program", "ir", "json", "passes", "csv", "html"]
        .map(|form| format!("compile \x1b[1m.tuck --pipeline reference --emit {form}"));
    let others = [
        ("explain a.tuck", 0),
        ("explain a.tuck \x1b[31m", 0),
        ("explain a.tuck \x1b[32m", 1),
        ("verify a.tuck", 0),
        ("run a.tuck --inputs in --outputs \x1b[1m", 0),
        ("compile a.tuck --emit c -o c", 0),
        ("compile a.tuck --budget 1", 1),
        ("compile \x1b[2m.tuck", 1),
        ("compile a.tuck \x07\u{9b}", 2),
        ("check \x1b[1m.tuck", 0),
        ("show pipeline p.yaml", 0),
        ("pack p.csv", 0),
        ("test", 1),
        ("init \x1b[3m", 0),
    ];
    for (arguments, status) in emits.iter().map(|it| (it.as_str(), 0)).chain(others) {
        assert_inert(&folder.tuck(arguments, status).concat(), arguments);
    }
    for file in ["c/model.c", "c/model.h"] {
        assert_inert(&String::from_utf8(folder.read(file)).unwrap(), file);
    }
}

#[test]
fn escaped_names_read_back_as_they_were() {
    let folder = Folder::with(ORDERS);
    folder.succeeds("compile a.tuck --emit program -o b.tuck");
    for model in ["a.tuck", "b.tuck"] {
        let json = folder.succeeds(&format!("compile {model} --emit json"));
        let report: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!(report["outputs"][0]["name"], "a\rb\u{202e}");
    }
}

#[test]
fn no_cell_is_a_formula_and_each_buffer_keeps_its_own() {
    let names = ["=1+1", "'=1+1", "+a", "-a", "@a", " =a", "a;=b"];
    let lines: String = names.iter().map(|name| format!("  `{name}` = sin(x)\n")).collect();
    let returned = names.map(|name| format!("`{name}`")).join(", ");
    let folder = Folder::with(&format!("graph main(x: f32[4]) {{\n{lines}  return {returned}\n}}"));
    folder.succeeds("compile a.tuck --pipeline reference --emit csv -o p.csv");
    let packed = folder.succeeds("pack p.csv");
    let mut ids: Vec<_> = packed.lines().skip(1).filter_map(|row| row.split(',').next()).collect();
    ids.sort();
    assert_eq!(ids, ["'+a", "'-a", "'=1+1", "'=1+1.1", "'=a", "'@a", "a;'=b", "x"]);

    folder.write("q.csv", "id,lower,upper,size,note\n=A1,-2,-1,4,@B2\n");
    let packed = folder.succeeds("pack q.csv");
    assert_eq!(packed, "id,lower,upper,size,note,offset\n'=A1,-2,-1,4,'@B2,0\n");
}

#[test]
fn a_line_break_in_a_name_stays_on_its_line() {
    let program = "graph main(x: f32[4]) {\n  `a\\u000ab` = sin(x)\n  return `a\\u000ab`\n}\n";
    let folder = Folder::with(program);
    for (arguments, status) in
        [("verify a.tuck", 0), ("explain a.tuck", 0), ("explain a.tuck unknown", 1)]
    {
        let text = folder.tuck(arguments, status).concat();
        assert!(text.contains(r"a\u000ab") && !text.contains("a\nb"), "{arguments}:\n{text}");
    }
}
