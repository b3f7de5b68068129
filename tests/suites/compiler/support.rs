//! Compiling a model from text, for the tests that look inside the result.

use tuck_driver::{Compilation, Request};
use tuck_ir::Value;
use tuck_ops::Oracle;
use tuck_program::Program;

use crate::database;

/// Compiles a model under a pipeline that is given as YAML, and lends the result to `test`.
///
/// A compilation borrows its database, which is why it can't just be returned.
pub(crate) fn with_compilation<T>(
    text: &str,
    pipeline: &str,
    test: impl FnOnce(&Compilation<'_>) -> T,
) -> T {
    let mut db = database();
    db.set_file("model.tuck", text.to_string());
    db.set_file("pipeline.yaml", pipeline.to_string());
    test(&db.compile(&Request::new("model.tuck", "pipeline.yaml")).unwrap())
}

/// Gives `test` its own copy of the checked program that a pipeline makes of a model.
pub(crate) fn with_program_under<T>(
    text: &str,
    pipeline: &str,
    test: impl FnOnce(&dyn Oracle, Program) -> T,
) -> T {
    with_compilation(text, pipeline, |compilation| {
        let program = Program::clone(&compilation.program().unwrap());
        test(compilation.oracle(), program)
    })
}

/// As [`with_program_under`], for a pipeline of just these passes, such as `"inplace, lower"`.
pub(crate) fn with_program<T>(
    text: &str,
    passes: &str,
    test: impl FnOnce(&dyn Oracle, Program) -> T,
) -> T {
    with_program_under(text, &format!("passes: [{passes}]"), test)
}

/// The value of this name, which the program must have.
#[track_caller]
pub(crate) fn value(program: &Program, name: &str) -> Value {
    let (value, _) = program.plan.graph.iter().find(|(_, node)| &*node.name == name).unwrap();
    value
}
