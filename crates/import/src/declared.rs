//! What a model declares about its inputs and outputs, and what the caller binds them to.

use std::collections::BTreeMap;
use std::fmt;

use tuck_ir::{DType, Diagnostic, DimSize, Name, Tensor, Type, listed};
use tuck_ops::Interface;

/// The declared extent of one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    /// A number.
    Fixed(usize),
    /// A name, or an expression over names.
    Named(Name),
    /// The model says nothing. The caller binds it by the input's name and the axis: `image.0`.
    Unknown,
}

impl Dim {
    /// The extent, if the model fixes it.
    pub(crate) fn fixed(&self) -> Option<usize> {
        match self {
            Self::Fixed(extent) => Some(*extent),
            Self::Named(_) | Self::Unknown => None,
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(extent) => write!(f, "{extent}"),
            Self::Named(name) => f.write_str(name),
            Self::Unknown => f.write_str("?"),
        }
    }
}

/// What a model says about the elements of an input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeclaredElement {
    /// They have this type.
    Known(DType),
    /// They have a type that tuck lacks. This is the reader's refusal of it.
    Unsupported(Diagnostic),
    /// The value is a tensor, but its element type is left open.
    Unstated,
    /// The value is not declared to be a tensor.
    NotATensor,
}

/// The type of an input or an output, as far as the model gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredType {
    /// Its elements.
    pub element: DeclaredElement,
    /// Its axes, unless even their number is left open.
    pub dims: Option<Vec<Dim>>,
}

impl DeclaredType {
    /// The element type, if the model gives one that tuck has.
    pub(crate) fn dtype(&self) -> Option<DType> {
        match self.element {
            DeclaredElement::Known(dtype) => Some(dtype),
            _ => None,
        }
    }

    /// The declared element type in words, if it contradicts `dtype`.
    pub(crate) fn dtype_mismatch(&self, dtype: DType) -> Option<String> {
        match &self.element {
            DeclaredElement::Known(declared) if *declared != dtype => Some(declared.to_string()),
            DeclaredElement::Unsupported(refusal) => Some(format!("another type ({refusal})")),
            _ => None,
        }
    }

    /// The declared type in words, if it contradicts `actual`. A named dimension fits any extent.
    pub(crate) fn mismatch(&self, actual: &Type) -> Option<String> {
        if matches!(self.element, DeclaredElement::Unsupported(_)) {
            return self.dtype_mismatch(actual.dtype);
        }
        // Whatever the model leaves open is taken from the actual type.
        let dtype = self.dtype().unwrap_or(actual.dtype);
        let dims = match &self.dims {
            Some(dims) => dims.clone(),
            None => actual.shape.iter().copied().map(Dim::Fixed).collect(),
        };
        let mut axes = dims.iter().zip(actual.shape.iter());
        let extents_fit = axes.all(|(dim, &extent)| dim.fixed().is_none_or(|it| it == extent));
        if dtype == actual.dtype && dims.len() == actual.rank() && extents_fit {
            return None;
        }
        Some(format!("{dtype}[{}]", listed(&dims)))
    }
}

/// An input as a reader describes it to the [`Importer`](crate::Importer).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredInput {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub ty: DeclaredType,
    /// Whether the file stores a default, which stands in if the caller gives no value.
    pub is_optional: bool,
    /// The type of that default, if tuck has it.
    pub default_type: Option<Type>,
    /// Whether the values that are returned need it.
    pub is_needed: bool,
}

impl DeclaredInput {
    /// What a caller needs to know of it.
    pub fn info(&self) -> PortInfo {
        PortInfo { is_optional: self.is_optional, ..PortInfo::new(self.name.clone(), &self.ty) }
    }
}

/// An input or an output as a caller sees it, before any dimension is bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortInfo {
    /// Its name.
    pub name: Name,
    /// Its element type, if tuck has it.
    pub dtype: Option<DType>,
    /// Its axes, unless even their number is left open.
    pub dims: Option<Vec<Dim>>,
    /// Whether the file stores a default, which stands in if the caller gives no value.
    pub is_optional: bool,
}

impl PortInfo {
    /// An output, or an input that must be given.
    pub fn new(name: Name, ty: &DeclaredType) -> Self {
        Self { name, dtype: ty.dtype(), dims: ty.dims.clone(), is_optional: false }
    }
}

/// The names that a caller might give values for, and those that it gets back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ports {
    /// The inputs that are needed, and not fixed.
    pub inputs: Vec<PortInfo>,
    /// The stored tensors that are not inputs, and so always keep their values.
    pub stored: Vec<Name>,
    /// The outputs. Nothing but its name is known of an inner value that is returned.
    pub outputs: Vec<PortInfo>,
    /// The inputs that have become state, and so are not among `inputs`.
    pub states: Vec<Name>,
}

impl Ports {
    /// The ports of a model that declares these inputs and outputs, and stores tensors of these
    /// other names.
    pub fn new(
        inputs: &[DeclaredInput],
        outputs: Vec<PortInfo>,
        stored: Vec<Name>,
        interface: &Interface,
    ) -> Self {
        let is_supplied =
            |input: &&DeclaredInput| input.is_needed && !interface.fixed.contains_key(&input.name);
        let inputs = inputs.iter().filter(is_supplied).map(DeclaredInput::info).collect();
        if interface.returned.is_empty() {
            return Self { inputs, stored, outputs, states: Vec::new() };
        }
        let port = |name: &Name| {
            let declared = outputs.iter().find(|output| output.name == *name).cloned();
            declared.unwrap_or(PortInfo {
                name: name.clone(),
                dtype: None,
                dims: None,
                is_optional: false,
            })
        };
        let outputs = interface.returned.iter().map(|returned| port(&returned.name)).collect();
        Self { inputs, stored, outputs, states: Vec::new() }
    }
}

/// What the caller says about the things that a model leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bindings {
    /// The sizes of dimensions, by name.
    pub dims: BTreeMap<Name, DimSize>,
    /// The types of the actual inputs, which bind their dimensions too. An optional input is an
    /// input of the graph only if it is here.
    pub types: BTreeMap<Name, Type>,
    /// The values of inputs. One is used only if it decides a shape or an attribute.
    pub values: BTreeMap<Name, Tensor>,
    /// Values that replace the defaults of optional inputs. Such an input can remain a weight.
    pub initializers: BTreeMap<Name, Tensor>,
    /// Whether gradients will be taken of the graph.
    pub is_differentiated: bool,
}
