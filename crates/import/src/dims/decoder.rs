//! A mistake that exporters of language models make in naming a dimension.
//!
//! A decoder's mask covers the past and the new tokens. The decoder is often traced on one token,
//! and the mask's length then named `past + 1`. That is wrong as soon as a run has more.

use std::collections::BTreeSet;

use tuck_ir::Name;

use crate::declared::{DeclaredInput, Dim};

/// The dimension that counts the new tokens, if these are the inputs of a decoder whose mask has
/// `mask_length`.
///
/// A decoder has a cache of four axes, one of which is `past`. Its matrices of integers have just two
/// lengths: that of the mask, and that of the new tokens.
pub(super) fn new_tokens<'a>(
    inputs: &[&'a DeclaredInput],
    mask_length: &Name,
    past: &Name,
) -> Option<&'a Name> {
    let is_cache = |input: &&DeclaredInput| match input.ty.dims.as_deref() {
        Some(dims @ [_, _, _, _]) => dims.contains(&Dim::Named(past.clone())),
        _ => false,
    };
    let mut lengths: BTreeSet<&Name> = inputs.iter().filter_map(|&it| row_length(it)).collect();
    let has_mask = lengths.contains(mask_length);
    lengths.retain(|length| *length != mask_length);
    let is_decoder = has_mask && lengths.len() == 1 && inputs.iter().any(is_cache);
    lengths.pop_first().filter(|_| is_decoder)
}

/// The name of an input's last axis, if it is a matrix of integers or bools.
fn row_length(input: &DeclaredInput) -> Option<&Name> {
    match input.ty.dims.as_deref()? {
        [_, Dim::Named(length)] if !input.ty.dtype()?.is_float() => Some(length),
        _ => None,
    }
}
