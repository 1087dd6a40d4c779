//! Classifies condition types, reasons and phases by the English words in them. Operators share no standard
//! for these, but they mostly use the same words.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Failed,
    Impaired,
    Suspended,
    Working,
    /// Ran to completion.
    Done,
    Good,
}

/// The first row that has a word of the text decides. So `UpdateFailed` means failed, not updating.
const KEYWORDS: [(Meaning, &str); 6] = [
    (
        Meaning::Failed,
        "failed failure unsuccessful fail error errors errored err fatal stalled invalid denied rejected aborted cancelled canceled exceeded timeout unrecoverable unable cannot exception",
    ),
    (
        Meaning::Impaired,
        "degraded unhealthy unavailable unreachable unready failing partial partially lost down offline broken crash expired missing incomplete mismatch fallback disconnected",
    ),
    (Meaning::Suspended, "paused pausing suspended hibernated hibernation stopped disabled sleeping"),
    (
        Meaning::Working,
        "progressing progress reconciling pending waiting creating provisioning initializing initialising init starting started updating upgrading rolling scaling \
         installing deploying issuing applying configuring restarting restoring migrating promoting finalizing finalising stopping terminating deleting \
         disrupting submitted queued syncing setting processing preparing building bootstrapping resizing modifying",
    ),
    (Meaning::Done, "succeeded completed complete finished done"),
    (
        Meaning::Good,
        "ready healthy available running active online ok success successful synced synchronized sync applied deployed provisioned established bound \
         valid compliant reconciled installed admitted accepted programmed issued connected created green stable",
    ),
];

/// What `text` means, or `None` if it has no known word.
pub fn classify(text: &str) -> Option<Meaning> {
    let words = split_words(text);
    let has = |known: &str| known.split_whitespace().any(|known| words.iter().any(|word| word == known));
    let first = words.first().map_or("", String::as_str);
    let Some((found, _)) = KEYWORDS.into_iter().find(|(_, known)| has(known)) else {
        // An unknown term that starts with "Not" or "Non" is almost always a problem.
        return if matches!(first, "not" | "non") { Some(Meaning::Impaired) } else { None };
    };
    let is_negated = has("not non no out");
    match found {
        Meaning::Good | Meaning::Done if is_negated => Some(Meaning::Impaired),
        // Only a leading "No" negates a failure: "NoErrors" is good, but "NotReadyStalled" is not.
        Meaning::Failed | Meaning::Impaired if first == "no" => Some(Meaning::Good),
        Meaning::Suspended if is_negated => None,
        _ => Some(found),
    }
}

/// Splits text such as `AllReplicasReady`, `in_progress` or `Cluster in healthy state` into lowercase words.
pub fn split_words(text: &str) -> Vec<String> {
    let spaced = crate::values::humanize(text).to_lowercase();
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}
