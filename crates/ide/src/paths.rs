//! What a file's path says of it.

/// The types of file that questions are answered for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileType {
    Program,
    Yaml,
}

impl FileType {
    /// By the extension, in any case.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let (_, extension) = path.rsplit_once('.')?;
        match extension.to_ascii_lowercase().as_str() {
            "tuck" => Some(Self::Program),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

/// What follows a path's last slash or backslash.
pub(crate) fn last_component(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// What to call a file in a message.
pub(crate) fn display_name(path: &str) -> &str {
    let name = last_component(path);
    // An unsaved file is known by its URI, as in `<untitled:Untitled-1>.tuck`, with `%2F` for `/`.
    let Some((uri, _)) = name.strip_prefix('<').and_then(|rest| rest.rsplit_once(">.")) else {
        return name;
    };
    let after_scheme = uri.rsplit(':').next().unwrap_or(uri);
    after_scheme.rsplit("%2F").next().unwrap_or(after_scheme)
}
