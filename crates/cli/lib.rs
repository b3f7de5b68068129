//! tuck.
