//! The language server's protocol.
