//! The inputs that are fixed, the values that are returned and the state, as a user writes them.

use std::fmt;
use std::str::FromStr;

use serde_yaml::Value;
use tuck_ir::{DimSize, Name, Scalar, Site, Tensor};

use super::nodes::bad_pipeline;
use crate::files::relative_to;
use crate::yaml::{Document, ReadResult};

/// What an input is fixed to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GivenValue {
    /// One number or truth value, for every element.
    Number(Scalar),
    /// The path of a `.npy` file.
    File(Name),
    /// A tensor in memory.
    Tensor(Tensor),
}

impl FromStr for GivenValue {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let word = text.trim().to_ascii_lowercase();
        if word.ends_with(".npy") {
            return Ok(Self::File(text.into()));
        }
        let scalar = if let Ok(truth) = word.parse() {
            Scalar::Bool(truth)
        } else if let Ok(integer) = word.parse() {
            Scalar::Int(integer)
        } else if let Ok(float) = word.parse() {
            Scalar::Float(float)
        } else {
            return Err("give a number, `true`, `false` or a `.npy` file");
        };
        Ok(Self::Number(scalar))
    }
}

/// The value of an input that becomes a constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// The value.
    pub value: GivenValue,
    /// Where the pipeline names the input, unless the command line does.
    pub site: Option<Site>,
}

/// A value of the model that becomes an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Returned {
    /// The value's name.
    pub name: Name,
    /// Where the pipeline names it, unless the command line does.
    pub site: Option<Site>,
}

/// An output that is an input's next value. With a `*` in both names, it stands for many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tie {
    /// The input's name.
    pub input: Name,
    /// The output's name.
    pub output: Name,
    /// Where the pipeline ties them, unless the command line does.
    pub site: Option<Site>,
}

impl fmt::Display for Tie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.input, self.output)
    }
}

/// Reads the mapping under `state`.
pub(super) fn read_ties(mapping: &Document) -> ReadResult<Vec<Tie>> {
    let not_names = |site: &Site| {
        let help = "write it as in `{ h: h_next, \"past.*\": \"present.*\" }`";
        bad_pipeline(site, "`state` must map inputs to outputs", help)
    };
    if mapping.value.is_null() {
        return Ok(Vec::new());
    }
    let mut ties = Vec::new();
    for (input, entry) in mapping.entries().ok_or_else(|| not_names(&mapping.site))? {
        let output = word(&entry.value).ok_or_else(|| not_names(&entry.site))?;
        let site = Some(mapping.site.key(&input));
        ties.push(Tie { input: input.into(), output: output.into(), site });
    }
    Ok(ties)
}

/// Reads one value under `dim`.
pub(super) fn read_dim(entry: &Document) -> ReadResult<DimSize> {
    let not_a_size = |help: &str| bad_pipeline(&entry.site, "this is not a size", help);
    word(&entry.value).unwrap_or_default().parse().map_err(not_a_size)
}

/// Reads one value under `fix`. A path is relative to the file `from`.
pub(super) fn read_given(entry: &Document, from: Option<&Name>) -> ReadResult<GivenValue> {
    let given = match &entry.value {
        // YAML writes infinity as `.inf`, which would not parse as text.
        Value::Number(number) if number.is_f64() => {
            Ok(GivenValue::Number(Scalar::Float(number.as_f64().unwrap_or_default())))
        }
        other => word(other).unwrap_or_default().parse(),
    };
    match given {
        Ok(GivenValue::File(path)) => Ok(GivenValue::File(relative_to(from, &path))),
        Ok(given) => Ok(given),
        Err(help) => Err(bad_pipeline(&entry.site, "an input can't be fixed to this", help)),
    }
}

/// Reads the list under `return`.
pub(super) fn read_returned(list: &Document) -> ReadResult<Vec<Returned>> {
    let not_names = |site: &Site| {
        bad_pipeline(site, "`return` must be a list of names", "write it as in `[boxes, scores]`")
    };
    if list.value.is_null() {
        return Ok(Vec::new());
    }
    let items = list.items().ok_or_else(|| not_names(&list.site))?;
    let mut returned = Vec::new();
    for item in items {
        let name = word(&item.value).ok_or_else(|| not_names(&item.site))?;
        returned.push(Returned { name: name.into(), site: Some(item.site) });
    }
    Ok(returned)
}

/// A scalar as it is written. Exporters call many values `157`, which YAML reads as a number.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}
