//! State in a model that is imported, whatever its format.
//!
//! An importer knows nothing of `--state`. It is asked for the tied outputs as well as any others
//! that the user wants, and the graph that it gives is tied afterwards.

use tuck_config::Returned;
use tuck_import::{ModelReader, PortInfo, Ports};
use tuck_ir::Name;
use tuck_ops::{Checked, Interface, Library, TiedNames};

/// The inputs and outputs of a model's file that an interface ties.
fn tied<'a>(
    reader: &dyn ModelReader,
    library: &Library,
    interface: &'a Interface,
) -> Checked<Vec<TiedNames<'a>>> {
    fn names(ports: &[PortInfo]) -> Vec<&Name> {
        ports.iter().map(|port| &port.name).collect()
    }
    if interface.ties.is_empty() {
        return Ok(Vec::new());
    }
    let declared = reader.ports(library, &Interface::default());
    let mut outputs = names(&declared.outputs);
    // An inner value that is returned may be tied too.
    outputs.extend(interface.returned.iter().map(|returned| &returned.name));
    interface.tied_names(&names(&declared.inputs), &outputs)
}

/// The interface to import a model with, which returns the next value of each state.
pub(crate) fn with_next_values(
    reader: &dyn ModelReader,
    library: &Library,
    interface: &Interface,
) -> Checked<Interface> {
    let mut widened = interface.clone();
    for TiedNames { input, output, .. } in tied(reader, library, interface)? {
        let is_returned = widened.returned.iter().any(|returned| returned.name == output);
        if !interface.returned.is_empty() && !is_returned && input != output {
            widened.returned.push(Returned { name: output, site: None });
        }
    }
    Ok(widened)
}

/// What the caller of a model supplies and gets back, once its state is tied.
pub(crate) fn ports(
    reader: &dyn ModelReader,
    library: &Library,
    interface: &Interface,
) -> Checked<Ports> {
    let tied = tied(reader, library, interface)?;
    let mut ports = reader.ports(library, &with_next_values(reader, library, interface)?);
    ports.inputs.retain(|port| !tied.iter().any(|pair| pair.input == port.name));
    ports.outputs.retain(|port| {
        interface.returned.iter().any(|returned| returned.name == port.name)
            || !tied.iter().any(|pair| pair.output == port.name)
    });
    ports.states = tied.into_iter().map(|pair| pair.input).collect();
    Ok(ports)
}
