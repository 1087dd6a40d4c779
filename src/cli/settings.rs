//! Reports every mistake in the portal's settings at once, because clap stops at the first.
//!
//! It reads all settings as plain text, parses each one alone, and then validates the valid ones together.

use std::error::Error;

use clap::{Arg, ArgAction, Args, Command, CommandFactory, FromArgMatches, builder::StringValueParser};

use super::{Cli, serve::Options};

/// Returns nothing for commands other than `serve` and `doctor`.
pub fn mistakes() -> Vec<String> {
    let as_text = |setting: Arg| setting.required(false).value_parser(StringValueParser::new());
    let lenient = ["serve", "doctor"].into_iter().fold(Cli::command().mut_args(as_text), |cli, name| {
        cli.mut_subcommand(name, |command| command.mut_args(as_text))
    });
    let matches = lenient.try_get_matches().unwrap_or_default();
    let Some(("serve" | "doctor", given)) = matches.subcommand() else { return Vec::new() };

    let real = Options::augment_args(
        Command::new("automat").no_binary_name(true).args(Cli::command().get_arguments()),
    );
    // Make each boolean flag take a value, as it does in the environment, so that all settings parse alike.
    let strict = real.clone().mut_args(|setting| match setting.get_action() {
        ArgAction::SetTrue => setting.env(None).action(ArgAction::Set).default_value("false"),
        _ => setting.env(None),
    });
    let mut invalid = Vec::new();
    let mut valid_flags = Vec::new();
    for setting in real.get_arguments() {
        let id = setting.get_id().as_str();
        let flag = setting.get_long().unwrap_or_default();
        let name = setting.get_env().unwrap_or_default().display().to_string();
        let flags: Vec<_> = given
            .get_many::<String>(id)
            .into_iter()
            .flatten()
            .map(|value| format!("--{flag}={value}"))
            .collect();
        // Messages never include the value, because it may be a secret.
        match strict.clone().mut_args(|setting| setting.required(false)).try_get_matches_from(&flags) {
            Ok(_) if flags.is_empty() && setting.is_required_set() => {
                invalid.push((
                    format!(
                        "{name} (--{flag}) is not set. {}.",
                        setting.get_help().cloned().unwrap_or_default()
                    ),
                    name,
                ));
                valid_flags.push(format!("--{flag}=-"));
            }
            Ok(_) => valid_flags.extend(flags),
            Err(error) => {
                let possible: Vec<_> = setting
                    .get_value_parser()
                    .possible_values()
                    .into_iter()
                    .flatten()
                    .map(|value| value.get_name().to_owned())
                    .collect();
                let cause = error
                    .source()
                    .map_or_else(|| format!("write {}", possible.join(" or ")), ToString::to_string);
                invalid.push((
                    format!("{name} (--{flag}) cannot be read: {}.", cause.trim_end_matches('.')),
                    name,
                ));
            }
        }
    }
    let options =
        strict.try_get_matches_from(valid_flags).and_then(|matches| Options::from_arg_matches(&matches));
    let mut others = options.map(|options| options.mistakes()).unwrap_or_default();
    others.retain(|mistake| !invalid.iter().any(|(_, name)| mistake.starts_with(name)));
    invalid.into_iter().map(|(mistake, _)| mistake).chain(others).collect()
}
