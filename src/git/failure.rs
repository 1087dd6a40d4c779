//! Decides whether a failure of `git` is a refusal or an outage.
//!
//! A connection can break in countless ways, so every failure counts as an outage unless it shows that the server
//! answered and said no. git's exit code does not tell, so that is read from its output, which `LC_ALL=C` keeps in English.

use super::error::Error;

#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    BadCredentials,
    NoSuchRef(String),
    Redirected(String),
    Refused(String),
    Outage(String),
}

impl Failure {
    /// `output` is all that git printed, including the report of `push --porcelain`.
    pub fn classify(output: String) -> Self {
        let has = |parts: &[&str]| parts.iter().any(|part| output.contains(part));
        let status = ["returned error: ", "RPC failed; HTTP "]
            .into_iter()
            .find_map(|lead| output.split_once(lead)?.1.get(..3)?.parse::<u16>().ok());
        match status {
            Some(300..400) => Self::Redirected(output),
            Some(400..500) if !matches!(status, Some(408 | 425 | 429 | 499)) => Self::Refused(output),
            Some(_) => Self::Outage(output),
            None if has(&["could not read Username", "Authentication failed"]) => Self::BadCredentials,
            None if has(&["couldn't find remote ref"]) => Self::NoSuchRef(output),
            // The server could not store the push, or another push was in the way.
            None if has(&["unpacker error", "failed to update ref", "cannot lock ref"]) => {
                Self::Outage(output)
            }
            None if has(&["[remote rejected]", "[rejected]"]) => Self::Refused(output),
            None if has(&["' not found", "does not appear to be a git repository", "invalid refspec"]) => {
                Self::Refused(output)
            }
            None => Self::Outage(output),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::BadCredentials => {
                Self::Refused("It wants other credentials. Check the Secret of the delivery.".into())
            }
            Failure::NoSuchRef(output) | Failure::Redirected(output) | Failure::Refused(output) => {
                Self::Refused(output)
            }
            Failure::Outage(output) => Self::Outage(output, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_retried(output: &str) -> bool {
        matches!(Failure::classify(output.into()).into(), Error::Outage(..))
    }

    #[test]
    fn any_failure_without_an_answer_is_retried() {
        for output in [
            "fatal: unable to access 'https://h/r/': gnutls_handshake() failed: The TLS connection was non-properly terminated.",
            "fatal: unable to access 'https://h/r/': OpenSSL SSL_read: SSL_ERROR_SYSCALL, errno 0",
            "error: RPC failed; curl 92 HTTP/2 stream 5 was not closed cleanly: CANCEL (err 8)",
            "error: RPC failed; HTTP 502 curl 22 The requested URL returned error: 502",
            "fatal: unable to access 'https://h/r/': The requested URL returned error: 429",
            "! c0ffee:refs/heads/main [remote rejected] (failed to update ref)",
            "fatal: unable to write file: No space left on device",
            "a message that no git has printed yet",
            "",
        ] {
            assert!(is_retried(output), "{output}");
        }
    }

    #[test]
    fn a_refusal_is_final_whatever_its_words() {
        for output in [
            "fatal: could not read Username for 'https://h': terminal prompts disabled",
            "fatal: repository 'https://h/r/' not found",
            "fatal: unable to access 'https://h/r/': The requested URL returned error: 403",
            "remote: unexpected author, the check timed out ! c0ffee:refs/heads/main [remote rejected] (pre-receive hook declined)",
            "fatal: '/r' does not appear to be a git repository",
        ] {
            assert!(!is_retried(output), "{output}");
        }
    }
}
