//! The inputs that a request fixes and the values that it returns, whatever the model's format.

use std::collections::{BTreeMap, BTreeSet};

use tuck_config::{Fix, GivenValue, Pipeline};
use tuck_ir::{Diagnostic, Graph, Name, Site};
use tuck_ops::{Checked, FixedInput, FixedValue, Interface, MAIN};

use crate::database::Db;
use crate::files::bytes;
use crate::setup::{self, Setup};

/// The interface that a pipeline and the command line ask for, with its files read. It is a query,
/// so that an edit to another part of the pipeline doesn't import the model again.
#[salsa::tracked]
fn requested(db: &dyn Db, setup: Setup) -> Checked<Interface> {
    let pipeline = setup::pipeline(db, setup)?;
    let mut fixed = BTreeMap::new();
    for (name, Fix { value, site }) in &pipeline.fixed {
        let value = read_value(db, value).map_err(|error| named_at(error, site.as_ref()))?;
        fixed.insert(name.clone(), FixedInput { value, site: site.clone() });
    }
    // A value that is asked for twice is returned once.
    let mut seen = BTreeSet::new();
    let returned = pipeline.returned.iter().filter(|returned| seen.insert(&returned.name));
    Ok(Interface { fixed, returned: returned.cloned().collect(), ties: pipeline.ties.clone() })
}

fn read_value(db: &dyn Db, value: &GivenValue) -> Checked<FixedValue> {
    Ok(match value {
        GivenValue::Number(number) => FixedValue::Every(*number),
        GivenValue::Tensor(tensor) => FixedValue::Tensor(tensor.clone()),
        GivenValue::File(path) => {
            FixedValue::Tensor(tuck_npy::decode(path, bytes(db, db.file(path))?)?)
        }
    })
}

/// The interface of one graph of a model.
pub(crate) fn of_graph(db: &dyn Db, setup: Setup, graph: &str) -> Checked<Interface> {
    let mut interface = requested(db, setup).clone()?;
    // A pipeline's keys are for the model, and not for the graphs that it calls. What has no site
    // comes from the command line, which has named this graph.
    if graph != MAIN {
        interface.fixed.retain(|_, fixed| fixed.site.is_none());
        interface.returned.retain(|returned| returned.site.is_none());
        interface.ties.retain(|tie| tie.site.is_none());
    }
    Ok(interface)
}

/// The `.npy` files that a pipeline fixes inputs to.
pub(crate) fn files(pipeline: &Pipeline) -> impl Iterator<Item = &Name> {
    pipeline.fixed.values().filter_map(|fix| match &fix.value {
        GivenValue::File(path) => Some(path),
        _ => None,
    })
}

/// Refuses an interface that would change a plan or a program, whose storage is settled.
///
/// A plan that was printed under a pipeline has that pipeline's interface already, and is accepted.
pub(crate) fn check_planned(interface: &Interface, graph: &Graph) -> Checked<()> {
    let refusal = |what: &str, site: Option<&Site>| {
        let message = format!("{what}, since this model is planned already");
        named_at(Diagnostic::error("planned", message).help("start from its `graph`"), site)
    };
    for (name, fixed) in &interface.fixed {
        let is_from_command_line = fixed.site.is_none();
        if is_from_command_line || graph.inputs().any(|(_, input)| input.name == *name) {
            return Err(refusal(&format!("`{name}` can't be fixed"), fixed.site.as_ref()));
        }
    }

    let mut tied = graph.clone();
    interface.tie_states(&mut tied)?;
    if let Some(first) = interface.ties.first().filter(|_| tied.outputs != graph.outputs) {
        return Err(refusal("it can't be given more state", first.site.as_ref()));
    }

    let Some(first) = interface.returned.first() else { return Ok(()) };
    let wanted = interface.returned.iter().map(|returned| &returned.name);
    if wanted.eq(graph.results().map(|output| &output.name)) {
        return Ok(());
    }
    Err(refusal("other values can't be returned", first.site.as_ref()))
}

/// Points an error at the line of the pipeline that caused it, if one did.
fn named_at(error: Diagnostic, site: Option<&Site>) -> Diagnostic {
    match site {
        Some(site) => error.at(site.clone(), "named here"),
        None => error,
    }
}
