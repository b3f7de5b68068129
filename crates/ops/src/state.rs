//! Making state of a model's inputs and outputs, as `--state` asks.

use std::collections::BTreeMap;

use tuck_config::Tie;
use tuck_ir::{Diagnostic, Graph, Help, Name, Names, Output, State, did_you_mean};

use crate::{Checked, Interface};

/// An input and the output that is its next value, by name.
pub struct TiedNames<'a> {
    /// The input.
    pub input: Name,
    /// The output.
    pub output: Name,
    /// The option that ties them.
    tie: &'a Tie,
}

fn refusal(tie: &Tie, code: &'static str, message: String, help: impl Into<Help>) -> Diagnostic {
    let error = Diagnostic::error(code, message).help(help);
    match &tie.site {
        Some(site) => error.first_at(site.clone(), "named here"),
        None => error,
    }
}

/// The pairs that one option ties. An input that matches a pattern but has no output stays an input.
fn matches<'a>(tie: &'a Tie, inputs: &[&Name], outputs: &[&Name]) -> Checked<Vec<TiedNames<'a>>> {
    let pair = |input: &Name, output: &Name| TiedNames {
        input: input.clone(),
        output: output.clone(),
        tie,
    };
    let unknown = |noun: &str, name: &Name, known: &[&Name]| {
        let message = format!("the model has no {noun} called `{name}` to make state of");
        refusal(tie, "unknown-name", message, did_you_mean(name, known.iter().copied()))
    };
    // A model's own names may have a `*`.
    if inputs.contains(&&tie.input) && outputs.contains(&&tie.output) {
        return Ok(vec![pair(&tie.input, &tie.output)]);
    }
    let stars = [&tie.input, &tie.output].map(|pattern| pattern.matches('*').count());
    match stars {
        [0, 0] if inputs.contains(&&tie.input) => {
            return Err(unknown("output", &tie.output, outputs));
        }
        [0, 0] => return Err(unknown("input", &tie.input, inputs)),
        [1, 1] => {}
        _ => {
            let message = format!("`{tie}` must have one `*` on each side, or none");
            return Err(refusal(tie, "state", message, "write it as in `past.*=present.*`"));
        }
    }

    let (before, after) = tie.input.split_once('*').unwrap_or_default();
    let mut pairs = Vec::new();
    let mut first_missing = None;
    for &input in inputs {
        let starred = input.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        let Some(starred) = starred else { continue };
        let output: Name = tie.output.replacen('*', starred, 1).into();
        if outputs.contains(&&output) {
            pairs.push(pair(input, &output));
        } else {
            first_missing.get_or_insert((input, output));
        }
    }
    if !pairs.is_empty() {
        return Ok(pairs);
    }
    let (why, help) = match first_missing {
        Some((input, output)) => (
            format!("`{input}` matches, but there is no output `{output}`"),
            did_you_mean(&output, outputs.iter().copied()),
        ),
        None => (
            format!("no input matches `{}`", tie.input),
            did_you_mean(&tie.input, inputs.iter().copied()),
        ),
    };
    Err(refusal(tie, "unknown-name", format!("`{tie}` ties nothing: {why}"), help))
}

impl Interface {
    /// The inputs that become state among these, each with one of these outputs.
    pub fn tied_names(&self, inputs: &[&Name], outputs: &[&Name]) -> Checked<Vec<TiedNames<'_>>> {
        let mut pairs: BTreeMap<Name, TiedNames<'_>> = BTreeMap::new();
        for tie in &self.ties {
            if self.fixed.contains_key(&tie.input) {
                let message = format!("`{}` is fixed, so it can't be state", tie.input);
                return Err(refusal(tie, "state", message, "remove one of the two options"));
            }
            // An input that is its own next value keeps whatever it is set to.
            let outputs = if tie.input == tie.output { inputs } else { outputs };
            for pair in matches(tie, inputs, outputs)? {
                if let Some(earlier) = pairs.get(&pair.input)
                    && earlier.output != pair.output
                {
                    let message = format!(
                        "`{}` is tied to both `{}` and `{}`",
                        pair.input, earlier.output, pair.output
                    );
                    return Err(refusal(tie, "state", message, "give it one next value"));
                }
                pairs.insert(pair.input.clone(), pair);
            }
        }
        pairs.retain(|input, _| !self.fixed.contains_key(input));
        Ok(pairs.into_values().collect())
    }

    /// Ties a graph's outputs into its inputs. An input that is state already stays as it is, and an
    /// output stays a result too only if it is among the values to return.
    pub fn tie_states(&self, graph: &mut Graph) -> Checked<()> {
        if self.ties.is_empty() {
            return Ok(());
        }
        let inputs: BTreeMap<_, _> = graph.inputs().map(|(it, node)| (&node.name, it)).collect();
        let outputs: BTreeMap<_, _> = graph.outputs.iter().map(|it| (&it.name, it.value)).collect();
        let input_names = Vec::from_iter(graph.inputs().map(|(_, node)| &node.name));
        let output_names = Vec::from_iter(graph.outputs.iter().map(|output| &output.name));
        let mut pairs = self.tied_names(&input_names, &output_names)?;
        let is_state = graph.state_input_table();
        pairs.retain(|pair| !is_state[inputs[&pair.input]]);

        let mut kept = graph.outputs.clone();
        kept.retain(|output| {
            output.into.is_some()
                || self.returned.iter().any(|returned| returned.name == output.name)
                || !pairs.iter().any(|pair| pair.output == output.name)
        });
        let mut names = Names::from_iter(kept.iter().map(|output| &output.name));
        for TiedNames { input, output, tie } in &pairs {
            let old = &graph[inputs[input]];
            let next = outputs.get(output).copied().unwrap_or(inputs[input]);
            State::check_types(old, output, &graph[next].ty).map_err(|error| match &tie.site {
                Some(site) => error.first_at(site.clone(), "tied here"),
                None => error,
            })?;
            kept.push(Output::tied(names.fresh(output), next, input.clone()));
        }
        graph.outputs = kept;
        graph.check_growths()
    }
}
