//! How a filter compares a name.

use crate::model::text_enum;

text_enum! {
    #[derive(Default)]
    pub enum Matching {
        /// The whole name, with its capitals.
        #[default]
        Exact,
        /// Any part of the name, in any case.
        Part,
    }
}

impl Matching {
    /// The text for `=`, or else the pattern for `ilike`.
    pub(super) fn split(matching: Option<Self>, text: Option<&str>) -> (Option<&str>, Option<String>) {
        match matching.unwrap_or_default() {
            Self::Exact => (text, None),
            Self::Part => (None, text.map(like_pattern)),
        }
    }
}

/// A `like` pattern that matches any text containing `text` in lowercase, with its wildcards escaped.
pub(super) fn like_pattern(text: &str) -> String {
    format!("%{}%", text.to_lowercase().replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}
