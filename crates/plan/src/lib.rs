//! The alias model, ordering, scheduling and liveness.
