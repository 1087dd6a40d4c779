//! `automat credentials`: prints a resource's credentials as a table, as JSON, or as shell variables.

use anyhow::{Context, Result, ensure};
use reqwest::Method;

use super::{args::PlacementArgs, connection::ApiClient, json::text};
use crate::{cli::output::print, values::shell_quote};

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
    let secret =
        portal.call(Method::POST, &format!("/resources/{}/credentials", text(&resource["id"])), None).await?;
    let pairs: Vec<_> =
        secret.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), text(value))).collect();
    if let Some(key) = &options.key {
        let keys = || pairs.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(", ");
        let value =
            text(secret.get(key).with_context(|| format!("There is no key \"{key}\". It has {}.", keys()))?);
        return print(&format!("{value}{}", if value.ends_with('\n') { "" } else { "\n" }));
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
