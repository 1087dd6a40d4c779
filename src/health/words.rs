//! What the words in condition types, reasons and phases mean, whoever wrote them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sense {
    Failed,
    Impaired,
    Suspended,
    Working,
    /// It ran to its end.
    Done,
    Good,
}

/// The first row with a word of the text decides, so that `UpdateFailed` has failed and is not updating.
const SENSES: [(Sense, &str); 6] = [
    (
        Sense::Failed,
        "failed failure unsuccessful fail error errors errored err fatal stalled invalid denied rejected aborted cancelled canceled exceeded timeout unrecoverable unable cannot exception",
    ),
    (
        Sense::Impaired,
        "degraded unhealthy unavailable unreachable unready failing partial partially lost down offline broken crash expired missing incomplete mismatch fallback disconnected",
    ),
    (Sense::Suspended, "paused pausing suspended hibernated hibernation stopped disabled sleeping"),
    (
        Sense::Working,
        "progressing progress reconciling pending waiting creating provisioning initializing initialising init starting started updating upgrading rolling scaling \
         installing deploying issuing applying configuring restarting restoring migrating promoting finalizing finalising stopping terminating deleting \
         disrupting submitted queued syncing setting processing preparing building bootstrapping resizing modifying",
    ),
    (Sense::Done, "succeeded completed complete finished done"),
    (
        Sense::Good,
        "ready healthy available running active online ok success successful synced synchronized sync applied deployed provisioned established bound \
         valid compliant reconciled installed admitted accepted programmed issued connected created green stable",
    ),
];

pub fn sense(text: &str) -> Option<Sense> {
    let words = split(text);
    let has = |known: &str| known.split_whitespace().any(|known| words.iter().any(|word| word == known));
    let Some((found, _)) = SENSES.into_iter().find(|(_, known)| has(known)) else {
        // Nobody names something "Not…" or "Non…" to give good news.
        return words
            .first()
            .filter(|first| ["not", "non"].contains(&first.as_str()))
            .map(|_| Sense::Impaired);
    };
    let is_negated = has("not non no out");
    match found {
        Sense::Good | Sense::Done if is_negated => Some(Sense::Impaired),
        // "NotReadyStalled" has stalled, and "NoErrors" has none.
        Sense::Failed | Sense::Impaired if words.first().is_some_and(|first| first == "no") => {
            Some(Sense::Good)
        }
        Sense::Suspended if is_negated => None,
        _ => Some(found),
    }
}

/// `AllReplicasReady`, `in_progress` and `Cluster in healthy state` as lowercase words.
pub fn split(text: &str) -> Vec<String> {
    let spaced = crate::values::in_words(text).to_lowercase();
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}
