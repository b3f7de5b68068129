//! What a training step needs besides `autodiff`.
//!
//! - [`promote`](mod@promote) decides, as a model is read, which of its values are weights.
//!   [`undecided`] refuses a model in which that can't be told.
//! - [`statistics`](mod@statistics) finds the weights that must not be learnt, by tracing their
//!   [`uses`].
//! - [`loss`] runs before `autodiff`, and [`optimiser`] after it. Both evaluate the [`formulas`] of
//!   a YAML pass.

mod formulas;
mod loss;
mod optimiser;
mod promote;
mod statistics;
mod undecided;
mod uses;

pub use self::formulas::check_formulas;
pub use self::loss::{LOSS, add_loss};
pub use self::optimiser::add_optimiser;
pub use self::promote::{Promoting, Promotions, Start, promote, replaceable, statistic_name};
pub use self::statistics::statistics;
