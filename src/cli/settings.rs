//! Names every mistake in the portal's settings at once, where the parser would stop at the first.

use std::error::Error;

use clap::{Arg, Args, Command, CommandFactory, FromArgMatches, builder::StringValueParser};

use super::{Cli, serve::Options};

/// Empty unless the command is one that takes the portal's settings, and they are at fault.
pub fn mistakes() -> Vec<String> {
    let as_text = |setting: Arg| {
        if setting.get_action().takes_values() {
            setting.required(false).value_parser(StringValueParser::new())
        } else {
            setting
        }
    };
    let lenient = ["serve", "doctor"]
        .into_iter()
        .fold(Cli::command(), |cli, name| cli.mut_subcommand(name, |command| command.mut_args(as_text)));
    let matches = lenient.try_get_matches().unwrap_or_default();
    let Some(("serve" | "doctor", given)) = matches.subcommand() else { return Vec::new() };

    let strict = Options::augment_args(Command::new("automat").no_binary_name(true))
        .mut_args(|setting| setting.env(None));
    let (mut faulty, mut usable) = (Vec::new(), Vec::new());
    for setting in Options::augment_args(Command::new("automat")).get_arguments() {
        let (id, flag) = (setting.get_id().as_str(), setting.get_long().unwrap_or_default());
        let name = setting.get_env().unwrap_or_default().display().to_string();
        if !setting.get_action().takes_values() {
            usable.extend(given.get_flag(id).then(|| format!("--{flag}")));
            continue;
        }
        let flags: Vec<_> = given
            .get_many::<String>(id)
            .into_iter()
            .flatten()
            .map(|value| format!("--{flag}={value}"))
            .collect();
        // The value is never repeated, since it may be a secret.
        match strict.clone().mut_args(|setting| setting.required(false)).try_get_matches_from(&flags) {
            Ok(_) if flags.is_empty() && setting.is_required_set() => {
                faulty.push((
                    format!(
                        "{name} (--{flag}) is not set. {}.",
                        setting.get_help().cloned().unwrap_or_default()
                    ),
                    name,
                ));
                usable.push(format!("--{flag}=-"));
            }
            Ok(_) => usable.extend(flags),
            Err(error) => {
                let why = error
                    .source()
                    .map_or_else(|| "it is not one of the possible values".into(), ToString::to_string);
                faulty.push((
                    format!("{name} (--{flag}) cannot be read: {}.", why.trim_end_matches('.')),
                    name,
                ));
            }
        }
    }
    let options = strict.try_get_matches_from(usable).and_then(|matches| Options::from_arg_matches(&matches));
    let mut others = options.map(|options| options.mistakes()).unwrap_or_default();
    others.retain(|mistake| !faulty.iter().any(|(_, name)| mistake.starts_with(name)));
    faulty.into_iter().map(|(mistake, _)| mistake).chain(others).collect()
}
