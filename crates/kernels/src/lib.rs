//! The loops behind tuck's primitive ops.
