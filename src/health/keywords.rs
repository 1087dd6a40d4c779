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

impl Meaning {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Good | Self::Done)
    }

    pub fn is_bad(self) -> bool {
        matches!(self, Self::Failed | Self::Impaired)
    }
}

/// The first row that has a word of the text decides. So `UpdateFailed` means failed, not updating.
const KEYWORDS: [(Meaning, &str); 6] = [
    (
        Meaning::Failed,
        "failed failure failures unsuccessful fail error errors errored err fatal stalled invalid denied rejected refused aborted cancelled canceled \
         exceeded timeout timedout unrecoverable unable cannot exception fault faulted faulty crashed forbidden unauthorized evicted killed bad terminal",
    ),
    (
        Meaning::Impaired,
        "degraded unhealthy unavailable unreachable unready notready failing partial partially lost down offline broken crash expired missing incomplete \
         mismatch fallback disconnected red yellow critical conflict conflicted unschedulable unsupported unresolved unsynced outofsync insufficient \
         exhausted blocked stuck dead corrupt corrupted revoked noncompliant misconfigured inadmissible problem abnormal",
    ),
    (
        Meaning::Suspended,
        "paused pausing suspended suspending hibernated hibernating hibernation stopped halted disabled sleeping",
    ),
    (
        Meaning::Working,
        "progressing progress inprogress reconciling pending waiting awaiting creating provisioning initializing initialising init starting started updating \
         upgrading rolling scaling installing uninstalling deploying issuing applying configuring reconfiguring restarting restoring migrating promoting \
         finalizing finalising stopping terminating deleting removing destroying disrupting submitted queued syncing synchronizing setting processing \
         preparing building bootstrapping resizing expanding modifying activating connecting attaching downloading uploading importing cloning validating \
         verifying rebalancing recovering resuming draining launching booting pulling unpacking planning retrying executing generating registering joining",
    ),
    (Meaning::Done, "succeeded succeed completed complete finished done passed"),
    (
        Meaning::Good,
        "ready healthy available running active online ok success successful successfully synced synchronized sync insync applied deployed provisioned \
         established bound valid compliant reconciled installed admitted accepted programmed issued connected created green stable resolved \
         serving operational reachable alive",
    ),
];

/// These are good news when they are a state or a true condition. When they are false, a feature is merely unused.
const WEAKLY_GOOD: &str = "configured enabled enforced published attached allocated approved promoted verified validated updated imported loaded \
                           satisfied normal live steady current uptodate expected exists latest";

/// What `text` means, or `None` if it has no known word.
pub fn classify(text: &str) -> Option<Meaning> {
    let words = split_words(text);
    let first = words.first().map_or("", String::as_str);
    let Some((found, _)) = KEYWORDS.into_iter().find(|(_, known)| has_any(&words, known)) else {
        // An unknown term that starts with "Not" or "Non" is almost always a problem.
        return if matches!(first, "not" | "non") { Some(Meaning::Impaired) } else { None };
    };
    match found {
        Meaning::Good | Meaning::Done if is_negated(&words) => Some(Meaning::Impaired),
        // Only a leading "No" negates a failure: "NoErrors" is good, but "NotReadyStalled" is not.
        Meaning::Failed | Meaning::Impaired if first == "no" => Some(Meaning::Good),
        // "ScalingDown" is work, and not an outage.
        Meaning::Impaired if has_any(&words, "down") && has_any(&words, "scaling shutting") => {
            Some(Meaning::Working)
        }
        Meaning::Impaired if has_any(&words, "down") && has_any(&words, "scale scaled") => None,
        Meaning::Suspended if is_negated(&words) => None,
        _ => Some(found),
    }
}

/// Like [`classify`], for a text that is reported as being the case, such as a phase.
pub fn classify_state(text: &str) -> Option<Meaning> {
    let words = split_words(text);
    let is_good = has_any(&words, WEAKLY_GOOD)
        || ["up", "uptodate", "inuse", "true"].contains(&words.concat().as_str());
    classify(text).or((is_good && !is_negated(&words)).then_some(Meaning::Good))
}

/// Failed or impaired, if the text names a problem outright. `NotRequired` does not.
pub fn named_problem(text: &str) -> Option<Meaning> {
    let words = split_words(text);
    let is_named = KEYWORDS.iter().any(|(meaning, known)| meaning.is_bad() && has_any(&words, known));
    let is_dismissed = has_any(&words, "no not without ignored recovered cleared");
    classify(text).filter(|meaning| meaning.is_bad() && is_named && !is_dismissed)
}

/// Whether a false condition's reason says that the feature is not in use.
pub fn is_unused(reason: &str) -> bool {
    let words = split_words(reason);
    has_any(&words, "disabled skipped unused")
        || (is_negated(&words) && has_any(&words, "required needed enabled applicable requested used"))
}

/// Whether one of the words is in the space-separated list `known`.
pub fn has_any(words: &[String], known: &str) -> bool {
    known.split_whitespace().any(|known| words.iter().any(|word| word == known))
}

fn is_negated(words: &[String]) -> bool {
    has_any(words, "not non no out")
}

/// Splits text such as `AllReplicasReady`, `in_progress` or `Cluster in healthy state` into lowercase words.
pub fn split_words(text: &str) -> Vec<String> {
    let spaced = crate::values::humanize(text).to_lowercase();
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}
