//! Rules and variants in an e-graph.
