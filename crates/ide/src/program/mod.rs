//! The answers for `.tuck` files.

use crate::Language;

/// The language of `.tuck` files.
pub(crate) struct Programs;

impl Language for Programs {}
