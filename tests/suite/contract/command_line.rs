//! Compares two command lines, as their `-h` output describes them.

use std::collections::BTreeMap;

use regex::Regex;

use super::Breaks;
use crate::support::automat;

/// A flag or a positional argument.
struct Argument {
    short: Option<String>,
    variable: Option<String>,
    takes_value: bool,
    is_required: bool,
    is_repeatable: bool,
    /// Empty if it takes any value.
    choices: Vec<String>,
}

/// The arguments of each command. A flag's key is its long name, and a positional's is `argument POSITION`.
type Commands = BTreeMap<String, BTreeMap<String, Argument>>;

/// The `-h` output of every command.
pub async fn todays_help() -> String {
    let mut all = String::new();
    let mut pending = vec![String::new()];
    while let Some(command) = pending.pop() {
        let words: Vec<_> = command.split_whitespace().chain(["-h"]).collect();
        let output = automat(&words).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        let help = String::from_utf8(output.stdout).unwrap();
        let subcommands =
            section(&help, "Commands").into_iter().filter_map(|entry| capture(r"^(\S+)", &entry));
        pending.extend(subcommands.filter(|name| name != "help").map(|name| format!("{command} {name}")));
        all.push_str(&help);
    }
    all
}

pub fn compare(old_help: &str, new_help: &str, breaks: &mut Breaks) {
    let new_commands = parse(new_help);
    for (command, old_arguments) in parse(old_help) {
        let Some(new_arguments) = new_commands.get(&command) else {
            breaks.add(&command, "was removed");
            continue;
        };
        for (name, old) in &old_arguments {
            let location = format!("{command} {name}");
            match new_arguments.get(name) {
                Some(new) => compare_argument(&location, old, new, breaks),
                None => breaks.add(&location, "was removed"),
            }
        }
        for (name, new) in new_arguments {
            if new.is_required && !old_arguments.get(name).is_some_and(|old| old.is_required) {
                breaks.add(&format!("{command} {name}"), "is newly required");
            }
        }
    }
}

fn compare_argument(location: &str, old: &Argument, new: &Argument, breaks: &mut Breaks) {
    for (old_alias, new_alias) in [(&old.short, &new.short), (&old.variable, &new.variable)] {
        if let Some(alias) = old_alias
            && old_alias != new_alias
        {
            breaks.add(location, format!("lost {alias}"));
        }
    }
    if old.takes_value != new.takes_value {
        breaks.add(location, if new.takes_value { "now takes a value" } else { "no longer takes a value" });
    }
    if old.is_repeatable && !new.is_repeatable {
        breaks.add(location, "no longer takes several values");
    }
    if !new.choices.is_empty() {
        if old.choices.is_empty() {
            breaks.add(location, "no longer takes any value");
        }
        for choice in old.choices.iter().filter(|choice| !new.choices.contains(choice)) {
            breaks.add(location, format!("lost the value {choice}"));
        }
    }
}

fn parse(help: &str) -> Commands {
    let mut commands = Commands::new();
    for page in help.split("Usage: ").skip(1) {
        let usage: Vec<_> = page.split("\n\n").next().unwrap().split_whitespace().collect();
        let name: Vec<_> =
            usage.iter().copied().take_while(|word| !word.starts_with(['[', '<', '-'])).collect();
        let mut arguments = BTreeMap::new();
        let mut positionals = 0;
        // Flags can be listed under headings of their own, so every section but these two is read.
        let headings =
            page.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.strip_suffix(':'));
        let headings = headings.filter(|heading| !["Commands", "Examples"].contains(heading));
        for entry in headings.flat_map(|heading| section(page, heading)) {
            let long = capture(r"^(?:-\w, )?(--[\w-]+)", &entry);
            let choices = capture(r"\[possible values: ([^\]]+)\]", &entry).unwrap_or_default();
            let argument = Argument {
                short: capture(r"^(-\w)\b", &entry),
                variable: capture(r"\[env: (\w+)", &entry),
                takes_value: capture(r"^(?:-\w, )?(?:--[\w-]+ )?([<\[][A-Z\[])", &entry).is_some(),
                is_required: match &long {
                    Some(long) => usage.contains(&long.as_str()),
                    None => entry.starts_with('<'),
                },
                is_repeatable: capture(r"^(?:-\w, )?(?:--[\w-]+ )?(?:<[^>]+>|\[[^\]]+\])(\.\.\.)", &entry)
                    .is_some(),
                choices: choices.split_terminator(", ").map(Into::into).collect(),
            };
            let key = long.unwrap_or_else(|| {
                positionals += 1;
                format!("argument {positionals}")
            });
            arguments.insert(key, argument);
        }
        commands.insert(name.join(" "), arguments);
    }
    commands
}

/// The entries under a heading, each joined into one line. Lines that continue an entry are indented by 8 or more.
fn section(page: &str, heading: &str) -> Vec<String> {
    let heading = format!("{heading}:");
    let lines = page.lines().skip_while(|line| *line != heading).skip(1);
    let mut entries = Vec::<String>::new();
    for line in lines.take_while(|line| line.is_empty() || line.starts_with(' ')) {
        let words = line.split_whitespace().collect::<Vec<_>>().join(" ");
        match entries.last_mut() {
            _ if words.is_empty() => {}
            Some(entry) if line.starts_with("        ") => *entry = format!("{entry} {words}"),
            _ => entries.push(words),
        }
    }
    entries
}

/// The first group of the first match.
fn capture(pattern: &'static str, text: &str) -> Option<String> {
    thread_local! {
        // Compiling a pattern is slow in a debug build, and there are hundreds of entries.
        static COMPILED: std::cell::RefCell<BTreeMap<&'static str, Regex>> = const { std::cell::RefCell::new(BTreeMap::new()) };
    }
    COMPILED.with_borrow_mut(|compiled| {
        let regex = compiled.entry(pattern).or_insert_with(|| Regex::new(pattern).unwrap());
        regex.captures(text).map(|groups| groups[1].into())
    })
}
