//! The list of compile-time functions, which the reference and the editor show too.

/// Each function's name, parameters and meaning. `x` is a tensor.
pub const FUNCTIONS: [(&str, &str, &str); 38] = [
    ("shape", "x", "The extents, as a list."),
    ("whole_shape", "x", "The meta-shape of a shard, and otherwise the extents."),
    ("is_shard", "x", "Whether it is one replica's part of a tensor."),
    (
        "strides",
        "x",
        "The strides, in elements. Only the arguments of a kernel's C can ask for them.",
    ),
    ("rank", "x", "The number of axes."),
    ("size", "x", "The number of elements."),
    ("dtype", "x", "The element type."),
    ("is_float", "x", "Whether the elements are floats."),
    ("is_integer", "x", "Whether the elements are integers."),
    ("is_constant", "x", "Whether the values are known while compiling."),
    (
        "is_static",
        "x",
        "Whether it is a constant, a weight that is never updated, or derived from only those.",
    ),
    ("value", "x", "The element of a constant that has just one."),
    ("values", "x", "The elements of a constant, as a list."),
    (
        "readers",
        "x",
        "How many ops read it, and 1 more if it is returned. Only a rule's `when` can ask.",
    ),
    (
        "index_grid",
        "x",
        "For constant rows of indices that list a slice in order: the first index, the step and \
         the count on each axis, as three lists.",
    ),
    ("given", "x", "Whether an optional input is present."),
    ("replicas", "", "How many replicas run the program."),
    ("len", "list", "The number of items."),
    ("sum", "list", "The sum of the items."),
    ("product", "list", "The product of the items."),
    ("min", "list", "The least item. It also takes several numbers."),
    ("max", "list", "The greatest item. It also takes several numbers."),
    ("all", "list", "Whether every item is true."),
    ("any", "list", "Whether some item is true."),
    ("sorted", "list", "The items in rising order."),
    ("reversed", "list", "The items, last first."),
    ("position", "list, item", "The index of the first such item."),
    ("range", "start?, end", "The integers from `start`, or 0, up to but without `end`."),
    ("broadcast", "shape, shape", "The shape that both broadcast to."),
    ("tensor", "items, dtype", "A constant: a vector from a list, or a scalar from a number."),
    (
        "is_bounded",
        "value",
        "Whether a number, or an item of a list, depends on the sizes of a run.",
    ),
    ("bound", "number", "The greatest that a whole number is in any run."),
    ("not", "truth", "The opposite."),
    ("abs", "number", "The magnitude."),
    ("sqrt", "number", "The square root."),
    (
        "fixed_point",
        "number",
        "The nearest i32 multiplier, and the shift, that stand for `multiplier * 2^(shift - 31)`.",
    ),
    ("int", "number", "The number, rounded down."),
    (
        "near",
        "number, number",
        "Whether they differ by at most a millionth, as roundings of one number do.",
    ),
];

/// The name of every function.
pub(super) fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|&(name, ..)| name)
}

/// Whether there is a function of this name.
pub(crate) fn is_function(name: &str) -> bool {
    function_names().any(|known| known == name)
}

/// What to tell someone who has called a function as if it were an op.
pub(crate) fn help_for_function(name: &str) -> Option<String> {
    let (_, parameters, _) = FUNCTIONS.iter().find(|&&(known, ..)| known == name)?;
    Some(format!(
        "`{name}({parameters})` is a function, which is worked out while compiling and takes no \
         attributes; `tuck list ops` shows the ops, which compute tensors"
    ))
}

/// Whether this is a function that takes a tensor, so that no op may share its name.
pub(crate) fn is_tensor_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|&(known, parameters, _)| known == name && parameters == "x")
}

/// How a function is called and what it gives, in one line.
pub(super) fn summary(name: &str) -> Option<String> {
    let (_, parameters, meaning) = FUNCTIONS.iter().find(|&&(known, ..)| known == name)?;
    Some(format!("`{name}({parameters})`: {meaning}"))
}
