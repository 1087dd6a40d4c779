//! Searches a schema for fields by name, for the form's search box.

use super::Key;
use crate::{
    catalog::Schema,
    values::{Path, Step, humanize},
};

pub struct Match {
    pub key: Key,
    pub path: Path,
}

/// The fields whose path contains every word of `query`, and whose own name or title contains at least one.
/// Fields in collapsed groups are included. The least nested come first.
pub fn find(schema: &Schema, query: &str) -> Vec<Match> {
    let words: Vec<_> =
        query.to_lowercase().split([' ', '.']).filter(|word| !word.is_empty()).map(String::from).collect();
    let matches = schema.descendants().into_iter().filter_map(|(steps, property)| {
        let Some(Step::Key(name)) = steps.last() else { return None };
        let own_text = format!("{name} {} {}", humanize(name), property.title.as_deref().unwrap_or_default())
            .to_lowercase();
        let path = Path(steps);
        let full_text = format!("{path} {own_text}").to_lowercase();
        let is_match = words.iter().any(|word| own_text.contains(word))
            && words.iter().all(|word| full_text.contains(word));
        if !is_match {
            return None;
        }
        Some(Match { key: path.0.iter().fold(Key::default(), Key::step), path })
    });
    matches.collect()
}
