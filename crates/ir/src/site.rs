//! The places that a diagnostic can point at.

use std::ops::Range;

use crate::Name;

/// A range of bytes in a text.
pub type Span = Range<usize>;

/// One step of the way from the top of a YAML document to one of its nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum YamlKey {
    /// The value of this key.
    Field(Name),
    /// This key itself.
    Key(Name),
    /// This item of a list.
    Item(usize),
}

/// What a label points at. Only `Text` holds a position, so editing a comment changes no other
/// site.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// Bytes of a file.
    Text {
        /// The file's path.
        file: Name,
        /// The bytes.
        span: Span,
    },
    /// The definition of a value of the model.
    Value(Name),
    /// A node of a YAML file.
    Yaml {
        /// The file's path.
        file: Name,
        /// The way to the node.
        path: Vec<YamlKey>,
        /// The bytes of the node's string, if only some are meant.
        within: Option<Span>,
    },
}

impl Site {
    /// The top of a YAML file.
    pub fn yaml(file: &Name) -> Self {
        Self::Yaml { file: file.clone(), path: Vec::new(), within: None }
    }

    /// The file that holds the site, unless it is a value of the model.
    pub fn file(&self) -> Option<&Name> {
        match self {
            Self::Text { file, .. } | Self::Yaml { file, .. } => Some(file),
            Self::Value(_) => None,
        }
    }

    /// A child of this YAML node.
    pub fn child(&self, key: YamlKey) -> Self {
        let mut site = self.clone();
        if let Self::Yaml { path, .. } = &mut site {
            path.push(key);
        }
        site
    }

    /// The value of a key of this YAML mapping.
    pub fn field(&self, name: &str) -> Self {
        self.child(YamlKey::Field(name.into()))
    }

    /// A key of this YAML mapping.
    pub fn key(&self, name: &str) -> Self {
        self.child(YamlKey::Key(name.into()))
    }

    /// An item of this YAML list.
    pub fn item(&self, index: usize) -> Self {
        self.child(YamlKey::Item(index))
    }

    /// Some bytes of the text that this site holds: a file, or a YAML string.
    pub fn within(&self, span: &Span) -> Self {
        match self.clone() {
            Self::Text { file, .. } => Self::Text { file, span: span.clone() },
            Self::Yaml { file, path, .. } => Self::Yaml { file, path, within: Some(span.clone()) },
            value @ Self::Value(_) => value,
        }
    }
}
