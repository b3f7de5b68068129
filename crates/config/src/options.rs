//! The options of each engine. A pass file sets them, and a pipeline may override them.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_yaml::Value;
use tuck_ir::Size;

/// A number of bytes, with or without a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Bytes(pub usize);

impl TryFrom<Value> for Bytes {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = serde_yaml::to_string(&value).map_err(|error| error.to_string())?;
        value.as_str().unwrap_or(&text).parse().map(|size: Size| Self(size.0))
    }
}

impl JsonSchema for Bytes {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": "Bytes, or a number with a unit, as in `512KiB`.", "type": ["integer", "string"] })
    }
}

/// A power of two, from 1 to 2^20.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
pub struct Alignment(pub usize);

impl TryFrom<usize> for Alignment {
    type Error = String;

    fn try_from(bytes: usize) -> Result<Self, String> {
        let is_valid = bytes.is_power_of_two() && bytes <= 1 << 20;
        is_valid
            .then_some(Self(bytes))
            .ok_or_else(|| format!("{bytes}, expected a power of two up to 1048576"))
    }
}

/// A number that is finite and not negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Threshold(pub f64);

impl Eq for Threshold {}

impl TryFrom<f64> for Threshold {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let is_valid = number.is_finite() && number >= 0.0;
        is_valid
            .then_some(Self(number))
            .ok_or_else(|| format!("{number}, expected a finite number from 0"))
    }
}

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty = $default:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    )*};
}

/// Where a pass's YAML holds rules, passes or priorities. Those are read apart, each with its
/// place.
#[derive(Clone, Debug)]
pub struct Nested<T>(PhantomData<T>);

impl<T> Default for Nested<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<'de, T> Deserialize<'de> for Nested<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self::default())
    }
}

impl<T> PartialEq for Nested<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Nested<T> {}

impl<T: JsonSchema> JsonSchema for Nested<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

type Rules = Nested<Vec<crate::rule::RuleEntry>>;
type Expression = Nested<Option<crate::code::Source>>;
type Expressions = Nested<std::collections::BTreeMap<String, crate::code::Source>>;
type Priorities = Nested<std::collections::BTreeMap<String, i64>>;

/// An edit of the graph that `fit` may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// Run a chain of ops piece by piece.
    Split,
    /// Compute a value again in place of keeping it, and compute a halo again in place of keeping
    /// that.
    Recompute,
    /// Store a value in remote memory in place of keeping it, and load it again for its late
    /// readers.
    Offload,
}

options! {
    /// Writes calls out, so that later passes see through them. A graph whose code is loaded stays
    /// a function.
    Inline {
        /// The graphs that stay functions too.
        keep: Vec<String> = Vec::new(),
    }

    /// Keeps only some outputs, and the work that they need.
    Select {
        /// The outputs to keep, in order. With none, all stay. Every input and every update of a
        /// weight stays too.
        outputs: Vec<String> = Vec::new(),
    }

    /// Adds an output `grad.NAME` for each float weight, which is the gradient of the sum of the
    /// first output.
    Autodiff {
        /// The weights that get none, by name. One `*` in a name stands for any text, as in
        /// `encoder.*`.
        frozen: Vec<String> = Vec::new(),
        /// The float constants that get one too, named in the same way.
        constants: Vec<String> = Vec::new(),
        /// Whether each gradient is averaged over the replicas, so that they all take the same
        /// step.
        average: bool = false,
        /// Whether the weights that ops take as `statistics`, such as a batch norm's mean and
        /// variance, get none either.
        freeze_statistics: bool = false,
    }

    /// Adds a loss of the model's first output, as the new first output `loss`.
    Loss {
        /// Named compile-time values. A pipeline can change them one by one.
        #[serde(skip_serializing)]
        hyperparameters: Expressions = Nested::default(),
        /// A condition on the hyperparameters and `output`.
        #[serde(skip_serializing)]
        requires: Expression = Nested::default(),
        /// The name of an input to add, for the labels or the targets.
        input: Option<String> = None,
        /// That input's element type, in terms of `output`.
        #[serde(skip_serializing)]
        input_dtype: Expression = Nested::default(),
        /// That input's shape, in terms of `output`.
        #[serde(skip_serializing)]
        input_shape: Expression = Nested::default(),
        /// The loss, in terms of the model's first `output` and of `target`, which is the new
        /// input.
        #[serde(skip_serializing)]
        value: Expression = Nested::default(),
        /// Whether the model's own outputs are still returned.
        keep_outputs: bool = true,
    }

    /// Replaces each output `grad.NAME` by an update of the weight `NAME`.
    Optimiser {
        /// Named compile-time values. A pipeline can change them one by one.
        #[serde(skip_serializing)]
        hyperparameters: Expressions = Nested::default(),
        /// A condition on the hyperparameters.
        #[serde(skip_serializing)]
        requires: Expression = Nested::default(),
        /// The tensors kept for each weight, which start as zeros, each with its next value. Later
        /// entries see that.
        #[serde(skip_serializing)]
        state: Expressions = Nested::default(),
        /// The next value of `weight`, in terms of its `gradient`, its new state, and `step`, which
        /// counts from 1.
        #[serde(skip_serializing)]
        update: Expression = Nested::default(),
    }

    /// Computes the ops whose operands are all constants.
    Fold {
        /// A result larger than this, and than its operands together, is left to the run.
        limit: Bytes = Bytes(64 << 10),
    }

    /// Runs rules in an e-graph, and takes the form with the least arithmetic, then the fewest ops.
    Rewrite {
        /// The rules. A string names a pass whose rules to take. A pipeline's rules add to the
        /// pass's.
        #[serde(skip_serializing)]
        rules: Rules = Nested::default(),
        /// The most rounds of matching.
        rounds: usize = 16,
        /// The most forms for each op of the graph.
        growth: usize = 16,
    }

    /// Computes just the slices that are read of a result, where weights can be sliced instead.
    Narrow {}

    /// Joins elementwise ops, reductions along one set of axes, and the matmul or conv before them,
    /// into kernels.
    Fuse {
        /// The most ops in one kernel, up to 48.
        max_ops: usize = 32,
    }

    /// Leaves each replica a shard of every large weight, and gathers the whole for each use.
    Shard {
        /// A weight smaller than this stays whole.
        least: Bytes = Bytes(16 << 10),
        /// How far apart the replicas that divide a weight are.
        stride: usize = 1,
        /// How many replicas divide a weight. The default is all that the stride reaches.
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<usize> = None,
    }

    /// Edits the graph until its arena meets the budget, or without one, until nothing helps.
    Fit {
        /// The edits that it may make.
        moves: Vec<Move> = vec![Move::Split, Move::Recompute],
        /// Whether the weights lie in remote memory, so that each is loaded into the arena just
        /// before it is read.
        remote_weights: bool = false,
        /// Whether the optimiser's state lies in remote memory: each weight that is updated, and
        /// that no result depends on.
        remote_state: bool = false,
        /// The passes, from a graph to a program, that give a candidate's arena.
        #[serde(skip_serializing)]
        measure: Nested<Vec<crate::pipeline::PassEntry>> = Nested::default(),
        /// The most arithmetic that it may add, in percent.
        extra_flops: u64 = 12,
        /// The most that its estimate of the run time may grow, in percent. A budget lifts this
        /// limit.
        extra_time: u64 = 40,
        /// The most pieces that one op is cut into.
        max_pieces: usize = 256,
        /// The most candidates that it measures.
        trials: usize = 8,
    }

    /// Chooses in-place and view variants, and the forms that its rules add, for the lowest peak.
    Inplace {
        /// Priorities by op, as in `relu`, or by op and operand, as in `add.1`. 0 turns a variant
        /// off.
        #[serde(skip_serializing)]
        priorities: Priorities = Nested::default(),
        /// Priorities for single values, by name, as in `y` or `y.1`. They come before those by op.
        #[serde(skip_serializing)]
        values: Priorities = Nested::default(),
        /// The priority of every other variant.
        priority: i64 = 10,
        /// What writing over an operand gains when a matmul or a conv made it.
        accumulator_bonus: i64 = 10,
        /// Rules whose forms are taken only where they lower the peak.
        #[serde(skip_serializing)]
        rules: Rules = Nested::default(),
        /// The most rounds of matching.
        rounds: usize = 4,
        /// The most forms for each op of the graph.
        growth: usize = 16,
        /// Whether a variant may need its op to run after one that is scheduled later.
        reorder: bool = true,
        /// How many nodes may be planned again, in all, to try other choices at the peak.
        effort: u64 = 30_000,
    }

    /// Orders the steps for the lowest peak.
    Schedule {
        /// Values, by name, whose steps run as early as they can, or as late if negative, whatever
        /// the peak.
        #[serde(skip_serializing)]
        priorities: Priorities = Nested::default(),
        /// How many partial orders the search may try.
        effort: u64 = 1_000_000,
    }

    /// Makes one function of each stretch of the schedule that repeats.
    Outline {
        /// What one stretch must be worth more than. A product, an exchange or a collective is
        /// worth 1000, others 0.1.
        threshold: Threshold = Threshold(1.0),
        /// Whether a function that it makes may call another.
        nested: bool = true,
        /// Whether a stretch is trimmed to the part that best repays the copies of its calls.
        copy_cost_pruning: bool = true,
        /// How many stretches it may compare. It tries the short ones first.
        effort: u64 = 500_000,
        /// The passes, from a graph to a plan, that plan the result.
        #[serde(skip_serializing)]
        replan: Nested<Vec<crate::pipeline::PassEntry>> = Nested::default(),
    }

    /// The priority of each way to give a tensor its storage and layout. The highest is tried
    /// first, and 0 is never.
    Methods {
        /// A call's result that is its argument shares that argument's storage.
        aliasing: i64 = 100,
        /// A copy into or out of a call shares its source's storage, where their lifetimes allow
        /// it.
        post_ir_aliasing: i64 = 50,
        /// Such a copy gets storage of its own, with its source's layout.
        cloning: i64 = 10,
        /// The tensor gets the layout that a later op wants for it.
        creator: i64 = 1,
        /// A shard that no all-gather reads gets the layout of another in its linked group. It wins
        /// a tie with `linear`.
        sharding: i64 = 1,
        /// The tensor is spread evenly over its tiles.
        linear: i64 = 1,
    }

    /// Gives each buffer its layout, its lifetimes, and bytes of its own.
    Lower {
        /// The priorities of the initialisation methods.
        methods: Methods = Methods::default(),
        /// Whether a tensor may share only storage that repeats no element and holds no weight or
        /// constant.
        require_parallel_writable: bool = true,
        /// Whether neighbouring exchanges are issued together, where that doesn't raise the peak.
        merge_exchanges: bool = true,
    }

    /// Lets buffers that are never alive together share bytes.
    Pack {
        /// What every offset is a multiple of. The default is the target's alignment.
        #[serde(skip_serializing_if = "Option::is_none")]
        align: Option<Alignment> = None,
        /// How much work the search may do where the quick packings miss the lower bound.
        effort: u64 = 5_000_000,
        /// Whether the k-th output of a type must be safe to copy to the k-th input of that type.
        feedback: bool = true,
    }
}
