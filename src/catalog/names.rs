//! Validates the names that requesters choose, matches names against lists, and suggests corrections for mistyped names.

use sha2::{Digest, Sha256};

/// Leaves room below Kubernetes' limit of 63 characters for the suffixes that companions and operators add.
pub const MAX_NAME_LENGTH: usize = 50;
pub const MAX_LABEL_LENGTH: usize = 63;

/// Returns `name-suffix`, shortening the name so that the result has at most `max_length` characters.
pub fn with_suffix(name: &str, suffix: &str, max_length: usize) -> String {
    let kept: String = name.chars().take(max_length.saturating_sub(suffix.len() + 1)).collect();
    format!("{}-{suffix}", kept.trim_end_matches(['-', '.']))
}

/// A name that is unique in the cluster. The hash tells `a-b` and `c` from `a` and `b-c`, and survives the shortening.
pub fn cluster_wide(namespace: &str, name: &str) -> String {
    let hash = hex::encode(&Sha256::digest(format!("{namespace}/{name}"))[..6]);
    with_suffix(&format!("{namespace}-{name}"), &hash, MAX_NAME_LENGTH)
}

/// Whether some kind may take this name. A requester may have chosen it, and it becomes part of a URL or a file's name.
pub fn is_object_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
}

/// The error message if `name` is not a valid resource name, with a suggested correction where there is one.
pub fn validation_error(name: &str) -> Option<String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let cause = if name.is_empty() {
        return Some("Enter a name.".into());
    } else if name.contains(char::is_uppercase) {
        "A name cannot have capital letters."
    } else if !name.chars().all(allowed) {
        "A name has only the letters a to z, digits and hyphens."
    } else if name.starts_with('-') || name.ends_with('-') {
        "A name starts and ends with a letter or a digit."
    } else if name.len() > MAX_NAME_LENGTH {
        return Some(format!(
            "A name has at most {MAX_NAME_LENGTH} characters, and this one has {}.",
            name.len()
        ));
    } else {
        return None;
    };
    let lowercase = name.to_lowercase();
    let words: Vec<_> =
        lowercase.split(|c| !allowed(c) || c == '-').filter(|word| !word.is_empty()).collect();
    let suggested = words.join("-");
    Some(if suggested.is_empty() || suggested.len() > MAX_NAME_LENGTH || !name.is_ascii() {
        cause.into()
    } else {
        format!("{cause} Did you mean \"{suggested}\"?")
    })
}

/// " Did you mean …?" for the candidate closest to a mistyped word, or nothing when none is close.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let scored =
        candidates.into_iter().map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    let nearest = scored.filter(|(score, _)| *score >= 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, name)| format!(" Did you mean \"{name}\"?")).unwrap_or_default()
}

/// A list that is left out matches everything.
pub fn lists(names: &Option<Vec<String>>, name: Option<&str>) -> bool {
    names.as_ref().is_none_or(|names| names.iter().any(|listed| Some(listed.as_str()) == name))
}
