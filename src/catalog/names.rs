//! Names: the ones that requesters choose, and the ones that forms show.

/// Leaves room under Kubernetes' 63 characters for the suffixes that companions and operators add.
pub const LONGEST_NAME: usize = 50;

/// What is wrong with a resource's name, and the likely name.
pub fn complaint(name: &str) -> Option<String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let cause = if name.is_empty() {
        return Some("Enter a name.".into());
    } else if name.contains(char::is_uppercase) {
        "A name cannot have capital letters."
    } else if !name.chars().all(allowed) {
        "A name has only the letters a to z, digits and hyphens."
    } else if name.starts_with('-') || name.ends_with('-') {
        "A name starts and ends with a letter or a digit."
    } else if name.len() > LONGEST_NAME {
        return Some(format!(
            "A name has at most {LONGEST_NAME} characters, and this one has {}.",
            name.len()
        ));
    } else {
        return None;
    };
    let lowercase = name.to_lowercase();
    let words: Vec<_> =
        lowercase.split(|c| !allowed(c) || c == '-').filter(|word| !word.is_empty()).collect();
    let likely = words.join("-");
    Some(if likely.is_empty() || likely.len() > LONGEST_NAME || !name.is_ascii() {
        cause.into()
    } else {
        format!("{cause} Did you mean \"{likely}\"?")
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

/// `maxSyncReplicas` as "Max sync replicas", and `serverCASecret` as "Server CA secret".
pub fn in_words(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let is = |at: usize, test: fn(char) -> bool| letters.get(at).copied().is_some_and(test);
    let mut words = String::new();
    for (at, letter) in letters.iter().copied().enumerate() {
        let after_small = at > 0 && is(at - 1, char::is_lowercase);
        // The "s" of "URLs" belongs to the abbreviation.
        let plural = is(at + 1, |c| c == 's') && !is(at + 2, char::is_lowercase) && !after_small;
        let starts_word = letter.is_uppercase() && is(at + 1, char::is_lowercase) && !plural;
        match letter {
            '_' | '-' => words.push(' '),
            _ if at == 0 => words.extend(letter.to_uppercase()),
            _ if starts_word => words.extend([' '].into_iter().chain(letter.to_lowercase())),
            _ if letter.is_uppercase() && after_small => words.extend([' ', letter]),
            _ => words.push(letter),
        }
    }
    words
}

/// A length of time, as precisely as anyone cares: "0.4 s", "12 min", "3.5 h".
pub fn span(seconds: f64) -> String {
    let units = [(172_800.0, 86_400.0, "days"), (5400.0, 3600.0, "h"), (90.0, 60.0, "min")];
    let (_, length, unit) = units.into_iter().find(|(from, ..)| seconds >= *from).unwrap_or((0.0, 1.0, "s"));
    let amount = (seconds / length).max(0.1);
    format!("{} {unit}", if amount < 10.0 { (amount * 10.0).round() / 10.0 } else { amount.round() })
}
