//! Web URLs that are derived from a repository's clone URL.

/// The URL of a commit's web page. The path is the same on all three forges.
pub fn commit_url(repository: &str, commit: &str) -> Option<String> {
    if !repository.starts_with("http") {
        return None;
    }
    Some(format!("{}/commit/{commit}", without_git_suffix(repository)))
}

pub(super) fn without_git_suffix(repository: &str) -> &str {
    repository.trim_end_matches('/').trim_end_matches(".git")
}
