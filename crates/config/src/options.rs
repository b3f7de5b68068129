//! The options of each engine. A pass file sets them, and a pipeline may override them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::code::Source;
pub use crate::quantity::{Alignment, Bytes, Threshold};
use crate::rule::RuleEntry;
use crate::schema_parts::{Nested, PassList};

/// Declares structs of options, with each field's default written beside it.
macro_rules! options {
    ($(
        $(#[$doc:meta])*
        $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $ty:ty = $default:expr,)*
        }
    )*) => {$(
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

type RuleEntries = Nested<Vec<RuleEntry>>;
type Passes = Nested<PassList>;
type Expression = Nested<Option<Source>>;
type Expressions = Nested<BTreeMap<String, Source>>;
type PriorityEntries = Nested<BTreeMap<String, i64>>;

/// An edit of the graph that `fit` may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// Run a chain of ops piece by piece.
    Split,
    /// Compute a value again when it is needed, instead of keeping it. This also covers the rows
    /// that neighbouring pieces of a split share.
    Recompute,
    /// Store a value in remote memory instead of keeping it, and load it back when it is needed.
    Offload,
}

options! {
    /// Replaces each call by the body of its graph, so that later passes see through it. A graph
    /// whose code is loaded from remote memory stays a function.
    Inline {
        /// The names of other graphs that stay functions.
        keep: Vec<String> = Vec::new(),
    }

    /// Keeps only some outputs, and the work that they need.
    Select {
        /// The outputs to keep, in order. An empty list keeps them all. Inputs and updates of
        /// weights are always kept.
        outputs: Vec<String> = Vec::new(),
    }

    /// Adds an output `grad.NAME` for each float weight, which is the gradient of the sum of the
    /// first output.
    Autodiff {
        /// The names of the weights that get no gradient. A name may hold one `*`, which stands for
        /// any text, as in `encoder.*`.
        frozen: Vec<String> = Vec::new(),
        /// The names of float constants that get a gradient as weights do. They may hold a `*`.
        constants: Vec<String> = Vec::new(),
        /// Whether each gradient is averaged over the replicas, so that they all take the same
        /// step.
        average: bool = false,
        /// Whether to also freeze the weights that ops take as `statistics`, such as a batch norm's
        /// mean and variance.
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
        /// The tensors that are kept for each weight, each with the expression for its next value.
        /// They start as zeros. They are updated in order, so an entry sees the new values of those
        /// before it.
        #[serde(skip_serializing)]
        state: Expressions = Nested::default(),
        /// The next value of `weight`. It can read the weight's `gradient`, its new state, and
        /// `step`, which counts from 1.
        #[serde(skip_serializing)]
        update: Expression = Nested::default(),
    }

    /// Computes the ops whose operands are all constants.
    Fold {
        /// An op is not folded if its result is larger than this and also larger than its operands
        /// together.
        limit: Bytes = Bytes(64 << 10),
    }

    /// Applies rewrite rules in an e-graph, and picks the equivalent graph that costs least. An op
    /// costs its arithmetic, or what its kernel declares. Ties go to the one with the fewest ops.
    Rewrite {
        /// The rules. A string stands for all the rules of the pass that it names. Rules that a
        /// pipeline gives are added to the pass's own.
        #[serde(skip_serializing)]
        rules: RuleEntries = Nested::default(),
        /// The most rounds of matching.
        rounds: usize = 16,
        /// How large the e-graph may grow, in nodes for each op of the graph.
        growth: usize = 16,
    }

    /// Refuses a graph that still has an op which is not allowed. Work on weights that is done when
    /// the program is loaded needs no permission.
    Legalize {
        /// The names of the ops that may be left. A name may hold one `*`, which stands for any
        /// text, as in `npu_*`.
        allow: Vec<String> = Vec::new(),
    }

    /// Where only a slice of a result is read, slices the weights instead and computes just that.
    Narrow {}

    /// Fuses ops into single kernels. A kernel may hold elementwise ops, reductions along one set
    /// of axes, and the matmul or conv before them.
    Fuse {
        /// The most ops in one kernel, up to 48.
        max_ops: usize = 32,
    }

    /// Divides each large weight among the replicas, and gathers it whole for each use.
    Shard {
        /// A weight smaller than this stays whole.
        least: Bytes = Bytes(16 << 10),
        /// The distance between the replicas that share one weight. 1 means neighbours.
        stride: usize = 1,
        /// How many replicas share one weight. The default is as many as the stride allows.
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<usize> = None,
    }

    /// Edits the graph until its arena fits the budget. With no budget, it goes on until no edit
    /// makes the arena smaller.
    Fit {
        /// The edits that it may make.
        moves: Vec<Move> = vec![Move::Split, Move::Recompute],
        /// Whether the weights lie in remote memory, so that each is loaded into the arena just
        /// before it is read.
        remote_weights: bool = false,
        /// Whether the optimiser's state lies in remote memory. That is every weight that is
        /// updated but that no result depends on.
        remote_state: bool = false,
        /// The inputs that the caller hands over a few rows at a time, so that they need never be
        /// whole in the arena. Each has the axis that counts its rows, or `null` for the first that
        /// is longer than 1.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        by_rows: BTreeMap<String, Option<usize>> = BTreeMap::new(),
        /// The passes that are run on each candidate graph to measure its arena. They must end in a
        /// program.
        #[serde(skip_serializing)]
        measure: Passes = Nested::default(),
        /// The most arithmetic that it may add, in percent.
        extra_flops: u64 = 12,
        /// The most that its estimate of the run time may grow, in percent. A budget lifts this
        /// limit.
        extra_time: u64 = 40,
        /// The most pieces that one op is cut into.
        max_pieces: usize = 256,
        /// The most sets of splits that it tries for the least arena of one graph.
        trials: usize = 8,
    }

    /// Chooses which ops run in place or as views, and which of its rules to apply, for the smallest
    /// arena and then the least cost.
    Inplace {
        /// Priorities by op, as in `relu`, or by op and operand, as in `add.1`. 0 turns a variant
        /// off.
        #[serde(skip_serializing)]
        priorities: PriorityEntries = Nested::default(),
        /// Priorities for single values, by name, as in `y` or `y.1`. They override `priorities`.
        #[serde(skip_serializing)]
        values: PriorityEntries = Nested::default(),
        /// The priority of every other variant.
        priority: i64 = 10,
        /// What is added to the priority of writing over the result of a matmul or a conv.
        accumulator_bonus: i64 = 10,
        /// Rewrite rules that are applied only where they make the arena smaller, or the plan
        /// cheaper. These may match and make variants.
        #[serde(skip_serializing)]
        rules: RuleEntries = Nested::default(),
        /// Whether two or three steps may become one chain, which never stores what lies between
        /// them, where that lowers the peak. They may round differently.
        chains: bool = true,
        /// The most rounds of matching.
        rounds: usize = 4,
        /// How large the e-graph may grow, in nodes for each op of the graph.
        growth: usize = 16,
        /// Whether an op may be delayed until the other readers of its operand have run, so that it
        /// can write over that operand.
        reorder: bool = true,
        /// Whether a result at the peak may overlap an operand that it can't write exactly over, as
        /// a conv's does a few rows behind where it reads. It applies on one tile.
        overlap: bool = true,
        /// How many nodes it may plan again while it tries other choices, for each segment that it
        /// searches. With 0, it runs no rule and no search.
        effort: u64 = 30_000,
    }

    /// Orders the steps for the lowest peak.
    Schedule {
        /// Priorities for values, by name. A step with a positive one runs as early as it can, and
        /// one with a negative one as late as it can, even if that raises the peak.
        #[serde(skip_serializing)]
        priorities: PriorityEntries = Nested::default(),
        /// How many partial orders the search may try, for each segment that it searches.
        effort: u64 = 1_000_000,
    }

    /// Finds sequences of steps that repeat, and makes one function of each.
    Outline {
        /// A sequence is outlined only if it is worth more than this. A matmul, a conv, an exchange
        /// or a collective is worth 1000, and any other step 0.1.
        threshold: Threshold = Threshold(1.0),
        /// Whether a function that it makes may call another.
        nested: bool = true,
        /// Whether a sequence is trimmed to the part that gains most, counting the copies that its
        /// calls need.
        copy_cost_pruning: bool = true,
        /// How many sequences it may compare. It tries the short ones first.
        effort: u64 = 500_000,
        /// The passes that plan the graph again after outlining. They must end in a plan.
        #[serde(skip_serializing)]
        replan: Passes = Nested::default(),
    }

    /// The priority of each way to give a tensor its storage and layout. The highest is tried
    /// first, and 0 turns one off.
    Methods {
        /// If a call returns one of its arguments, the result shares that argument's storage.
        aliasing: i64 = 100,
        /// A copy into or out of a call shares its source's storage, where their lifetimes allow
        /// it.
        post_ir_aliasing: i64 = 50,
        /// A copy into or out of a call gets storage of its own, with its source's layout.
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
        /// Whether storage is shared only if it can be written in parallel: it repeats no element,
        /// and holds no weight or constant.
        require_parallel_writable: bool = true,
        /// Whether neighbouring exchanges are issued together, where that doesn't raise the peak.
        merge_exchanges: bool = true,
    }

    /// Lets buffers that are never alive together share bytes.
    Pack {
        /// What every offset is a multiple of. The default is the target's alignment.
        #[serde(skip_serializing_if = "Option::is_none")]
        align: Option<Alignment> = None,
        /// How much work the search may do when the quick packings don't reach the lower bound.
        effort: u64 = 5_000_000,
        /// Whether outputs can be fed back as the next run's inputs. If so, the k-th output of each
        /// type is placed so that it is safe to copy to the k-th input of that type.
        feedback: bool = true,
    }
}
