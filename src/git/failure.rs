//! Decides whether a failure of `git` is a refusal or an outage.
//!
//! A connection can break in countless ways, so every failure counts as an outage unless it shows that the server
//! answered and said no. git's exit code does not tell, so that is read from its output, which `LC_ALL=C` keeps in English.

use super::error::Error;

/// A server reports these faults of its own as a rejected push.
const SERVER_FAULTS: [&str; 5] =
    ["unpacker error", "failed to update ref", "cannot lock ref", "Internal Server Error", "Internal API"];

#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    BadCredentials,
    NoSuchRef(String),
    Redirected(String),
    Refused(String),
    Outage(String),
}

impl Failure {
    /// `output` is all that git printed, including the report of `push --porcelain`. `message` is what people may see of it.
    pub fn classify(output: &str, message: String) -> Self {
        // A hook can print anything, so only git's own lines are searched for a verdict.
        let own: Vec<_> = output.lines().filter(|line| !line.starts_with("remote:")).collect();
        let has = |parts: &[&str]| own.iter().any(|line| parts.iter().any(|part| line.contains(part)));
        let status = own.iter().find_map(|line| {
            let (_, rest) = line.split_once("returned error: ").or(line.split_once("RPC failed; HTTP "))?;
            rest.get(..3)?.parse::<u16>().ok()
        });
        match status {
            Some(300..400) => Self::Redirected(message),
            Some(status) if is_temporary_status(status) => Self::Outage(message),
            Some(400..) => Self::Refused(message),
            _ if has(&["could not read Username", "Authentication failed"]) => Self::BadCredentials,
            _ if has(&["couldn't find remote ref"]) => Self::NoSuchRef(message),
            _ if SERVER_FAULTS.iter().any(|fault| output.contains(fault)) => Self::Outage(message),
            _ if has(&["[remote rejected]", "[rejected]"]) => Self::Refused(message),
            _ if has(&["' not found", "does not appear to be a git repository", "invalid refspec"]) => {
                Self::Refused(message)
            }
            _ => Self::Outage(message),
        }
    }
}

pub(super) fn is_temporary_status(status: u16) -> bool {
    matches!(status, 408 | 425 | 429 | 499..)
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
        matches!(Failure::classify(output, output.into()).into(), Error::Outage(..))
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
            "remote: GitLab: Internal API unreachable\n! c0ffee:refs/heads/main [remote rejected] (pre-receive hook declined)",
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
            "remote: unexpected author, and the check returned error: 500\n! c0ffee:refs/heads/main [remote rejected] (pre-receive hook declined)",
            "fatal: '/r' does not appear to be a git repository",
        ] {
            assert!(!is_retried(output), "{output}");
        }
    }
}
