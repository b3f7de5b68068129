//! The reader of TensorFlow Lite models.
//!
//! A [`Model`] is a decoded `.tflite` file. As a [`ModelReader`](tuck_import::ModelReader) it
//! becomes a typed graph with static shapes. Where the format leaves a result open, it is that of
//! TensorFlow Lite Micro. Dimensions, weights and static values are left to [`tuck_import`].
//!
//! | Module | Job |
//! |---|---|
//! | `file` | Verifies and decodes the flatbuffer, and checks every index in it |
//! | `walk` | Visits the operators, follows control flow, and turns variables into state |
//! | `conversion` | Hands one operator's tensors and options to a converter |
//! | `convert` | The converters. Most operators need none, since a YAML op claims them |
//! | `reference` | Lists the operators for the manual |

mod conversion;
mod convert;
mod errors;
mod file;
mod reader;
mod reference;
mod unsupported;
mod walk;

pub use file::Model;
pub use reference::{Support, operators};
