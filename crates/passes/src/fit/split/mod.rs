//! Splits: running a stretch of the schedule in turns, a piece of every op at a time.
//!
//! This is loop tiling and fusion, across ops. Here a stretch of two ops is split along its rows,
//! into three turns:
//!
//! ```text
//!                          turn 1              turn 2              turn 3
//! h = conv(x)      ─►      h~0 = rows 0..5     h~1 = rows 5..9     h~2 = rows 9..12
//! y = conv(h)              y~0 = rows 0..4     y~1 = rows 4..8     y~2 = rows 8..12
//! ```
//!
//! Only a few rows of `h` are now alive at once. Each piece of `y` reads one more row of `h` on
//! either side, so neighbouring pieces read some of the same rows. Those are the **halo**, which is
//! either kept for the next turn, as here, or computed again.
//!
//! Throughout, a **row** is one index of whichever axis is cut, be it of pixels, channels or
//! tokens. The ops' index maps say which rows a piece reads, so no op is known by name.
//!
//! The baseline may have pieces already. Those are then cut again along a second axis, as the
//! scores of one head of attention are by their queries.
//!
//! - [`recipe`] describes a split.
//! - [`estimate`] works out what a split saves and costs. It follows the [`demand`] for rows, gives
//!   each op a [`tiling`], and adds up a [`profile`] of the bytes and an [`overhead`] in time.
//! - [`offers`] lists the splits that could help.
//! - [`select`] finds the cheapest set of splits that meets a target.
//! - [`feedback`] corrects the estimates by what a plan has shown.
//! - [`turns`] works out which pieces a split has, and their order, from each op's [`progress`].
//! - [`stream`] writes the pieces out, through [`nodes`].
//! - [`detach`] copies halos out of their pieces, where that packs closer.

mod demand;
mod detach;
mod estimate;
mod feedback;
mod nodes;
mod offers;
mod overhead;
mod profile;
mod progress;
mod recipe;
mod select;
mod stream;
mod tiling;
mod turns;

pub(super) use self::recipe::{Buffers, Outlook};
pub(super) use self::select::{SplitMenu, SplitSelection};
pub(super) use self::stream::apply;
pub(super) use self::turns::piece_count_below;
