//! `.tuck` text: what it prints as, how graphs call each other, and how mistakes are reported.

mod calls;
mod mistakes;
mod repeats;
mod round_trip;

use tuck_ir::syntax::parse_file;
use tuck_ir::{Diagnostic, Graph};
use tuck_ops::{Library, Oracle, Uncached, elaborate, verify};

fn with_oracle<T>(ask: impl FnOnce(&dyn Oracle) -> T) -> T {
    ask(&Uncached(&Library::new([]).unwrap()))
}

/// The file's `main`, or every error in it.
fn read(text: &str) -> Result<Graph, Vec<Diagnostic>> {
    let file = "test.tuck".into();
    let (units, mut errors) = parse_file(&file, text);
    if units.is_empty() && !errors.is_empty() {
        return Err(errors);
    }
    match with_oracle(|oracle| elaborate(oracle, &file, &units)) {
        Ok(main) if errors.is_empty() => return Ok(Graph::clone(&main.graph)),
        Ok(_) => {}
        Err(more) => errors.extend(more),
    }
    Err(errors)
}

/// The well-formed graph that a text holds.
fn graph(text: &str) -> Graph {
    let graph = read(text).unwrap_or_else(|errors| panic!("{text}\n{errors:?}"));
    assert_eq!(with_oracle(|oracle| verify(oracle, &graph)), Ok(()), "{text}");
    graph
}

/// A `main` of these lines, which reads `x`, `w` and `i`, and returns `y`.
fn main_of(lines: &str) -> String {
    format!("graph main(x: f32[4, 6], w: weight f32[6, 3], i: i64[2]) {{\n{lines}\nreturn y\n}}")
}

/// The text that a diagnostic's main label points at.
fn pointed<'a>(text: &'a str, error: &Diagnostic) -> &'a str {
    match error.labels.first().map(|label| &label.site) {
        Some(tuck_ir::Site::Text { span, .. }) => &text[span.clone()],
        _ => panic!("{error:?} has no place in the text"),
    }
}
