//! The numbers by which terms, rules, classes and forms are known. Each indexes only its own
//! tables.

tuck_ir::typed_id! {
    /// A term that was added to the e-graph. Older terms have lower numbers.
    pub(crate) struct TermId;
    /// An op with its attributes.
    pub(crate) struct OpId;
    /// The name of an op, whatever its attributes.
    pub(crate) struct OpNameId;
    /// One of the rules that a pass runs.
    pub(crate) struct RuleId;
    /// A class of a finished e-graph. It reads only classes with lower numbers.
    pub(crate) struct ClassId;
    /// One of the forms of a class. Older forms have lower numbers.
    pub(crate) struct FormId;
}
