//! The patterns by which options name weights and ops. One `*` in a pattern stands for any text.

/// Whether a name matches a pattern.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    if pattern == name {
        return true;
    }
    let Some((prefix, suffix)) = pattern.split_once('*') else { return false };
    name.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix))
}

/// Whether a name matches one of these patterns.
pub(crate) fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

/// The pattern that matches `name` and has its `*` where `pattern` does. It is what to suggest if
/// `pattern` is misspelt: for `encodr.*` and the name `encoder.w`, it gives `encoder*`.
pub(crate) fn respelt_for(pattern: &str, name: &str) -> String {
    let Some((prefix, suffix)) = pattern.split_once('*') else { return name.to_string() };
    let letters: Vec<char> = name.chars().collect();
    let start = letters.iter().take(prefix.chars().count());
    let end = &letters[letters.len().saturating_sub(suffix.chars().count())..];
    start.chain(&['*']).chain(end).collect()
}
