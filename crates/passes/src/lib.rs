//! Engines from graph to graph.
