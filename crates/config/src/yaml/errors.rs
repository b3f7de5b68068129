//! The errors of the YAML parsers and of serde, put in a user's words.

use tuck_ir::{Diagnostic, Name, Site, did_you_mean};

/// serde's names for types, and what a user would call them.
const PLAIN_NAMES: [(&str, &str); 5] = [
    ("usize", "a whole number"),
    ("u64", "a whole number"),
    ("i64", "an integer"),
    ("unit value", "nothing"),
    ("a Value::Tagged enum", "a name"),
];

/// The error for text that a parser refuses at byte `at`, for the reason `why`.
pub(super) fn syntax_error(file: &Name, at: usize, why: &str) -> Diagnostic {
    let help = if why.contains("tab") {
        "indent with spaces, since YAML allows no tabs there"
    } else if why.contains("character: ``") {
        "remove any Markdown fence, and put quotes round a string that starts with a backtick"
    } else {
        "check the indentation, and put quotes round a string that holds `: ` or starts with `[`"
    };
    Diagnostic::error("yaml", format!("this is not valid YAML: {why}"))
        .at(Site::Text { file: file.clone(), span: at..at }, "here")
        .help(help)
}

/// The error for a key that a mapping can't have.
pub(crate) fn unknown_key(mapping: &Site, key: &str, known: &[&str]) -> Diagnostic {
    Diagnostic::error("unknown-key", format!("there is no key `{key}` here"))
        .at(mapping.key(key), "unknown key")
        .help(did_you_mean(key, known))
}

/// Turns one of serde's messages into a cause and a fix. `parent` is the node that holds `site`.
pub(super) fn explain_serde_error(message: &str, site: Site, parent: &Site) -> Diagnostic {
    // serde gives only text. In it, the offending name and then the valid ones are in backticks.
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((key, known)) if message.starts_with("unknown field") => {
            unknown_key(parent, key, known)
        }
        Some((word, known)) if message.starts_with("unknown variant") => {
            Diagnostic::error("bad-value", format!("`{word}` is not one of the choices here"))
                .at(site, "unknown choice")
                .help(did_you_mean(word, known))
        }
        Some((key, _)) if message.starts_with("missing field") => {
            Diagnostic::error("missing-key", format!("the key `{key}` is missing"))
                .at(site, "in this mapping")
                .help(format!("add `{key}:`"))
        }
        _ => wrong_value(message, site),
    }
}

/// Explains a message such as "invalid type: string "a", expected usize".
fn wrong_value(message: &str, site: Site) -> Diagnostic {
    let mut message = message.to_string();
    for (rust, plain) in PLAIN_NAMES {
        message = message.replace(rust, plain);
    }
    let message =
        message.trim_start_matches("invalid type: ").trim_start_matches("invalid value: ");
    let Some((found, wanted)) = message.split_once(", expected ") else {
        return Diagnostic::error("bad-value", message)
            .at(site, "here")
            .help("write another value here");
    };
    let wanted = if wanted.starts_with("struct ") { "a mapping of keys to values" } else { wanted };
    Diagnostic::error("bad-value", format!("expected {wanted}, found {found}"))
        .at(site, "here")
        .help(format!("write {wanted} here"))
}
