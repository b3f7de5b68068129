//! What each of tuck's ops means.
