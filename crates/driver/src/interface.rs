//! The inputs that a request fixes and the values that it returns, whatever the model's format.

use std::collections::{BTreeMap, BTreeSet};

use tuck_config::{Fix, GivenValue, Pipeline, Returned};
use tuck_ir::{Diagnostic, Graph, Name, Site};
use tuck_ops::{Checked, FixedInput, FixedValue, Interface, MAIN};

use crate::database::{Db, bytes};
use crate::setup::{self, Setup};

/// The interface that a pipeline and the command line ask for, with its files read. It is a query,
/// so that an edit to another part of the pipeline doesn't import the model again.
#[salsa::tracked]
fn requested<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Interface> {
    let pipeline = setup::pipeline(db, setup).as_ref().map_err(Diagnostic::clone)?;
    let mut fixed = BTreeMap::new();
    for (name, Fix { value, site }) in &pipeline.fixed {
        let value = read(db, value).map_err(|error| match site {
            Some(site) => error.at(site.clone(), "named here"),
            None => error,
        })?;
        fixed.insert(name.clone(), FixedInput { value, site: site.clone() });
    }
    let mut seen = BTreeSet::new();
    let returned = pipeline.returned.iter().filter(|returned| seen.insert(&returned.name));
    Ok(Interface { fixed, returned: returned.cloned().collect() })
}

fn read(db: &dyn Db, value: &GivenValue) -> Checked<FixedValue> {
    Ok(match value {
        GivenValue::Number(number) => FixedValue::Every(*number),
        GivenValue::Tensor(tensor) => FixedValue::Tensor(tensor.clone()),
        GivenValue::File(path) => {
            FixedValue::Tensor(tuck_npy::decode(path, bytes(db, db.file(path))?)?)
        }
    })
}

/// The interface of one graph of a model. A pipeline's keys are for the model, and not for the
/// graphs that it calls.
pub(crate) fn of_graph(db: &dyn Db, setup: Setup<'_>, graph: &str) -> Checked<Interface> {
    let mut interface = requested(db, setup).clone()?;
    if graph != MAIN {
        interface.fixed.retain(|_, fixed| fixed.site.is_none());
        interface.returned.retain(|returned| returned.site.is_none());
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

/// Whether the pipeline takes gradients.
#[salsa::tracked]
pub(crate) fn is_differentiated<'db>(db: &'db dyn Db, setup: Setup<'db>) -> Checked<bool> {
    let pipeline = setup::pipeline(db, setup).as_ref().map_err(Diagnostic::clone)?;
    Ok(pipeline.is_differentiated())
}

/// Refuses an interface that would change a plan or a program, whose storage is settled.
///
/// A plan that was printed under a pipeline has that pipeline's interface already, and passes.
pub(crate) fn check_planned(interface: &Interface, graph: &Graph) -> Checked<()> {
    let refuse = |what: &str, site: Option<&Site>| {
        let message = format!("{what}, since this model is planned already");
        let error = Diagnostic::error("planned", message).help("start from its `graph`");
        Err(site.into_iter().fold(error, |error, site| error.at(site.clone(), "named here")))
    };
    for (name, fixed) in &interface.fixed {
        if fixed.site.is_none() || graph.inputs().any(|(_, input)| input.name == *name) {
            return refuse(&format!("`{name}` can't be fixed"), fixed.site.as_ref());
        }
    }
    let wanted = interface.returned.iter().map(|returned| &returned.name);
    match interface.returned.first() {
        Some(Returned { site, .. }) if !wanted.eq(graph.results().map(|output| &output.name)) => {
            refuse("other values can't be returned", site.as_ref())
        }
        _ => Ok(()),
    }
}
