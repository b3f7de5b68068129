//! The macros that give a primitive its header, and carry its attributes to and from their typed
//! form.

use tuck_config::{Arity, AttrType, AttributeSlot, Code, Input, OpHeader};
use tuck_ir::{Attr, DType, Name, Op, Scalar, Site};

use super::Primitive;

/// The declaration of an op written in Rust.
#[derive(Debug)]
pub struct PrimitiveDeclaration {
    pub(crate) header: OpHeader,
    pub(crate) has_effects: bool,
    /// Reads attributes that the header has already checked and completed.
    pub(crate) decode: fn(&Op) -> Option<Primitive>,
}

impl PartialEq for PrimitiveDeclaration {
    fn eq(&self, other: &Self) -> bool {
        self.header.name == other.header.name
    }
}

impl Eq for PrimitiveDeclaration {}

/// Turns a primitive back into the op that a graph holds.
pub(crate) trait Encode {
    fn encode(&self) -> Op;
}

/// A Rust type that holds an attribute.
pub(super) trait Field: Sized {
    /// The words that it may be, for a text attribute that has a list of them.
    const CHOICES: &[&str] = &[];

    fn decode(attr: &Attr) -> Option<Self>;

    fn encode(&self) -> Attr;
}

macro_rules! fields {
    ($($ty:ty => $decode:expr,)*) => {$(
        impl Field for $ty {
            fn decode(attr: &Attr) -> Option<Self> {
                $decode(attr)
            }

            fn encode(&self) -> Attr {
                (*self).into()
            }
        }
    )*};
}

fields! {
    i64 => Attr::as_int,
    usize => |attr: &Attr| usize::try_from(attr.as_int()?).ok(),
    bool => Attr::as_bool,
    Scalar => Attr::as_scalar,
    DType => Attr::as_dtype,
}

impl Field for Name {
    fn decode(attr: &Attr) -> Option<Self> {
        attr.as_text().cloned()
    }

    fn encode(&self) -> Attr {
        Attr::Text(self.clone())
    }
}

impl<T: Field> Field for Vec<T> {
    fn decode(attr: &Attr) -> Option<Self> {
        attr.as_list()?.iter().map(T::decode).collect()
    }

    fn encode(&self) -> Attr {
        self.iter().map(T::encode).collect()
    }
}

/// The header of a primitive. `inputs` is as in `x, w, bias?` or `parts...`.
pub(super) fn header(
    name: &str,
    doc: &str,
    inputs: &str,
    attributes: Vec<AttributeSlot>,
) -> OpHeader {
    let input = |text: &str| match text.strip_suffix("...") {
        Some(name) => Input { name: name.into(), arity: Arity::Many },
        None => Input::parse(text),
    };
    OpHeader {
        name: name.into(),
        doc: doc.trim().into(),
        inputs: inputs.split_terminator(", ").map(input).collect(),
        attributes,
    }
}

/// The declaration of an attribute. `default` holds one expression, or none if it is required.
pub(super) fn slot<T: Field>(
    name: &str,
    kind: AttrType,
    default: &[&str],
    doc: &str,
) -> AttributeSlot {
    let parse = |text: &&str| {
        Code::expression(text, Site::yaml(&"primitives".into())).expect("a built-in default parses")
    };
    let one_of = T::CHOICES.iter().map(|&choice| choice.into()).collect();
    AttributeSlot {
        name: name.into(),
        kind,
        one_of,
        default: default.first().map(parse),
        doc: doc.trim().into(),
    }
}

/// Declares an op as the struct of its attributes. A default is an expression over the inputs and
/// the attributes before it.
///
/// ```text
/// primitive! {
///     /// What the op does.
///     Struct = "name" ("input, optional_input?") {
///         /// What the attribute means.
///         attribute: RustType as AttrType = "default",
///     }
/// }
/// ```
macro_rules! primitive {
    (
        $(#[doc = $doc:literal])+
        $ty:ident = $name:literal ($inputs:literal) {
            $(
                $(#[doc = $field_doc:literal])+
                $field:ident: $field_ty:ty as $kind:ident $(= $default:expr)?,
            )*
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $ty {
            $($(#[doc = $field_doc])+ pub $field: $field_ty,)*
        }

        impl $ty {
            pub(super) fn declarations() -> Vec<super::PrimitiveDeclaration> {
                let attributes = vec![$(super::declare::slot::<$field_ty>(
                    stringify!($field),
                    tuck_config::AttrType::$kind,
                    &[$($default)?],
                    concat!($($field_doc),+),
                ),)*];
                vec![super::PrimitiveDeclaration {
                    header: super::declare::header($name, concat!($($doc),+), $inputs, attributes),
                    has_effects: <Self as super::Semantics>::has_effects(),
                    decode: |_op| Some(super::Primitive::$ty(Self {
                        $($field: {
                            let attr = _op.attribute(stringify!($field))?;
                            super::declare::Field::decode(attr)?
                        },)*
                    })),
                }]
            }
        }

        impl super::declare::Encode for $ty {
            fn encode(&self) -> tuck_ir::Op {
                tuck_ir::Op::named($name, [
                    $((stringify!($field), super::declare::Field::encode(&self.$field)),)*
                ])
            }
        }
    };
}

/// Declares a family of elementwise ops without attributes, each with the element types that it
/// takes.
macro_rules! family {
    (
        $(#[doc = $doc:literal])+
        $ty:ident($inputs:literal) {
            $($(#[doc = $member_doc:literal])+ $member:ident = $name:literal $takes:ident,)*
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $ty {
            $($(#[doc = $member_doc])+ $member,)*
        }

        impl $ty {
            pub(super) fn declarations() -> Vec<super::PrimitiveDeclaration> {
                vec![$(super::PrimitiveDeclaration {
                    header: super::declare::header(
                        $name,
                        concat!($($member_doc),+),
                        $inputs,
                        Vec::new(),
                    ),
                    has_effects: false,
                    decode: |_| Some(super::Primitive::$ty(Self::$member)),
                },)*]
            }

            /// The name that programs use.
            pub fn name(self) -> &'static str {
                match self { $(Self::$member => $name,)* }
            }

            fn takes(self) -> Takes {
                match self { $(Self::$member => Takes::$takes,)* }
            }
        }

        impl super::declare::Encode for $ty {
            fn encode(&self) -> tuck_ir::Op {
                tuck_ir::Op::named(self.name(), [])
            }
        }
    };
}

/// Declares the words that a text attribute may be.
macro_rules! choices {
    (
        $(#[doc = $doc:literal])+
        $ty:ident { $($(#[doc = $member_doc:literal])* $member:ident = $word:literal,)* }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum $ty {
            $($(#[doc = $member_doc])* $member,)*
        }

        impl super::declare::Field for $ty {
            const CHOICES: &[&str] = &[$($word),*];

            fn decode(attr: &tuck_ir::Attr) -> Option<Self> {
                [$(Self::$member),*].into_iter().find(|choice| choice.encode() == *attr)
            }

            fn encode(&self) -> tuck_ir::Attr {
                Self::CHOICES[*self as usize].into()
            }
        }
    };
}
