//! `automat credentials`: prints a resource's credentials as a table, as JSON, or as shell variables.

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;

use super::{args::PlacementArgs, connection::ApiClient, json::text};
use crate::{
    cli::output::{print, print_bytes},
    values::shell_quote,
};

#[derive(clap::Args)]
pub struct Options {
    /// The resource, or its id
    #[arg(value_name = "OFFERING/NAME")]
    resource: String,
    /// Print only this key's value, as it is
    #[arg(long, short, conflicts_with = "output")]
    key: Option<String>,
    /// env prints lines that are safe to eval
    #[arg(long, short, value_enum, default_value = "table")]
    output: Output,
    /// What the names of the variables begin with. Left out: the resource's name, as in ORDERS_URI
    #[arg(long)]
    prefix: Option<String>,
    #[command(flatten)]
    place: PlacementArgs,
}

#[derive(Clone, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    Env,
}

pub async fn run(portal: &ApiClient, options: Options) -> Result<()> {
    let resource = portal.resource(&options.resource, &options.place).await?;
    let path = format!("/resources/{}/credentials", text(&resource["id"]));
    let (secret, headers) = portal.call_with_headers(Method::POST, &path, None).await?;
    let base64_keys = headers.get("automat-base64-keys").and_then(|keys| keys.to_str().ok());
    let base64_keys: Vec<_> = base64_keys.into_iter().flat_map(|keys| keys.split(',')).collect();
    let pairs: Vec<_> =
        secret.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), text(value))).collect();
    if let Some(key) = &options.key {
        let keys = || pairs.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(", ");
        let value =
            text(secret.get(key).with_context(|| format!("There is no key \"{key}\". It has {}.", keys()))?);
        if base64_keys.contains(&key.as_str()) {
            ensure!(
                !std::io::stdout().is_terminal(),
                "The value of {key} is not text. Send it to a file, with > {key}"
            );
            return print_bytes(&BASE64_STANDARD.decode(value)?);
        }
        return print(&format!("{value}{}", if value.ends_with('\n') { "" } else { "\n" }));
    }
    for key in base64_keys {
        eprintln!("The value of {key} is not text, so it is in base64 here. --key {key} gives its bytes.");
    }
    let width = pairs.iter().map(|(key, _)| key.len() + 2).max().unwrap_or(0);
    let prefix = options.prefix.unwrap_or_else(|| format!("{}_", text(&resource["name"])));
    let line = |(key, value): &(&str, String)| match options.output {
        Output::Env => {
            ensure!(
                !value.contains('\0'),
                "A shell variable cannot hold the value of {key}. Use --key {key}."
            );
            Ok(format!("export {}={}\n", variable_name(&format!("{prefix}{key}")), shell_quote(value)))
        }
        // This does not use `table`, which shortens long values. A shortened credential would be wrong.
        _ => Ok(format!(
            "{key:width$}{}\n",
            value
                .trim_end()
                .replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
                .replace('\n', &format!("\n{:width$}", ""))
        )),
    };
    print(&if let Output::Json = options.output {
        format!("{secret:#}\n")
    } else {
        pairs.iter().map(line).collect::<Result<String>>()?
    })
}

fn variable_name(name: &str) -> String {
    let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}
