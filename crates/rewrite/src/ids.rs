//! The numbers by which terms, rules, classes and forms are known. Each indexes only its own
//! tables.

macro_rules! define_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl From<usize> for $name {
            fn from(position: usize) -> Self {
                // `Limit::OPS` and `Limit::FORMS` keep every table far below 2^32 entries.
                Self(position as u32)
            }
        }

        impl From<$name> for usize {
            fn from($name(position): $name) -> Self {
                position as usize
            }
        }
    )*};
}

define_ids! {
    /// A term that was added to the e-graph. Older terms have lower numbers.
    TermId;
    /// An op with its attributes.
    OpId;
    /// The name of an op, whatever its attributes.
    OpNameId;
    /// One of the rules that a pass runs.
    RuleId;
    /// A class of a finished e-graph. It reads only classes with lower numbers.
    ClassId;
    /// One of the forms of a class. Older forms have lower numbers.
    FormId;
}
