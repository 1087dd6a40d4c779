use super::Key;
use crate::{
    catalog::{Path, Schema, Step},
    values::in_words,
};

pub struct Match {
    pub key: Key,
    pub path: Path,
}

/// The fields whose path holds every word and whose own name holds one, folded or not. The shallowest come first.
pub fn find(schema: &Schema, wanted: &str) -> Vec<Match> {
    let words: Vec<_> =
        wanted.to_lowercase().split([' ', '.']).filter(|word| !word.is_empty()).map(String::from).collect();
    let matches = schema.descendants().into_iter().filter_map(|(steps, property)| {
        let Some(Step::Key(name)) = steps.last() else { return None };
        let own = format!("{name} {} {}", in_words(name), property.title.as_deref().unwrap_or_default())
            .to_lowercase();
        let path = Path(steps);
        let whole = format!("{path} {own}").to_lowercase();
        let is_match =
            words.iter().any(|word| own.contains(word)) && words.iter().all(|word| whole.contains(word));
        is_match.then(|| Match { key: path.0.iter().fold(Key::default(), Key::step), path })
    });
    matches.collect()
}
