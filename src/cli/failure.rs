//! Reports why a command has failed: as text, or with `--output json` as one line of JSON.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::client::{ApiError, Unreachable, WaitError};

pub fn report(error: &anyhow::Error) -> ExitCode {
    let wait_error = error.downcast_ref::<WaitError>();
    let problem = match (error.downcast_ref::<ApiError>().and_then(ApiError::problem), wait_error) {
        (Some(problem), _) => problem.clone(),
        (_, Some(error)) => json!({"code": error.code()}),
        _ if error.is::<Unreachable>() => json!({"code": "unreachable"}),
        _ => json!({"code": "command_failed"}),
    };
    write(problem, &format!("{error:#}"), wait_error.map_or(1, WaitError::exit_code))
}

/// The parser also reports `--help` and `--version` as errors.
pub fn report_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || !wants_json() {
        error.exit();
    }
    write(json!({"code": "usage"}), error.to_string().trim(), 2)
}

fn write(mut problem: Value, message: &str, exit_code: u8) -> ExitCode {
    if wants_json() {
        json_patch::merge(&mut problem, &json!({"message": message, "exit_code": exit_code}));
        eprintln!("{problem}");
    } else {
        eprintln!("{message}");
    }
    exit_code.into()
}

/// Reads the arguments themselves, because the failure may be that they cannot be parsed.
fn wants_json() -> bool {
    let arguments: Vec<_> = std::env::args_os().collect();
    arguments.windows(2).any(|pair| {
        ["--output=json", "-ojson", "-o=json"].iter().any(|joined| pair[1] == *joined)
            || (pair[1] == "json" && (pair[0] == "--output" || pair[0] == "-o"))
    })
}
