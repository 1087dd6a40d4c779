use axum::{
    Json,
    body::Body,
    http::{header, request::Parts},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::Paging;
use crate::{
    store::{
        Page, Window,
        audit::{Entry, Filter},
    },
    web::{
        extract::{Caller, Fields, Listed},
        problem::Result,
    },
};

const BATCH: u16 = 500;
const COLUMNS: [&str; 15] = [
    "id",
    "at",
    "action",
    "actor_id",
    "actor_name",
    "actor_kind",
    "team",
    "offering",
    "name",
    "resource_id",
    "request_id",
    "source",
    "call_id",
    "token_id",
    "detail",
];

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Export {
    /// Streams every entry that the filters match as a file, instead of one page.
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Csv,
    Jsonl,
}

/// The audit log, for admins and auditors
#[utoipa::path(get, path = "/audit", params(Filter, Paging, Export), responses((status = 200, description = "Newest first",
    content((Page<Entry> = "application/json"), (String = "text/csv"), (String = "application/x-ndjson")))))]
pub async fn list_audit(caller: Caller, parts: Parts) -> Result<Response> {
    let mut query = Fields::of_query(&parts)?;
    let Export { format } = query.read()?;
    query.take("format");
    let Listed::<Filter, i64>(filter, window) = Listed::read(query)?;
    let Some(format) = format else {
        return Ok(Json(caller.audit(&caller.actor, &filter, window).await?).into_response());
    };

    // The first batch is read before the answer begins, so that a refusal is a proper error.
    let first = caller.audit(&caller.actor, &filter, Window { limit: BATCH, ..window }).await?;
    let last_id =
        |page: &Page<Entry>| page.items.last().filter(|_| page.next.is_some()).map(|entry| entry.id);
    let later =
        stream::try_unfold((caller, filter, last_id(&first)), move |(caller, filter, after)| async move {
            if after.is_none() {
                return anyhow::Ok(None);
            }
            let page = caller.audit(&caller.actor, &filter, Window { after, limit: BATCH }).await?;
            Ok(Some((format.write(&page.items, false)?, (caller, filter, last_id(&page)))))
        });
    let body = Body::from_stream(stream::iter([format.write(&first.items, true)]).chain(later));
    let (kind, file) = if format == Format::Csv {
        ("text/csv; charset=utf-8", "attachment; filename=audit.csv")
    } else {
        ("application/x-ndjson", "attachment; filename=audit.jsonl")
    };
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, file)], body).into_response())
}

impl Format {
    fn write(self, entries: &[Entry], is_first: bool) -> anyhow::Result<Vec<u8>> {
        if self == Self::Jsonl {
            return Ok(entries
                .iter()
                .map(|entry| Ok(serde_json::to_string(entry)? + "\n"))
                .collect::<anyhow::Result<String>>()?
                .into());
        }
        // Quoted throughout, or a spreadsheet that splits at semicolons could start a cell in mid-text.
        let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
        if is_first {
            csv.write_record(COLUMNS)?;
        }
        for entry in entries {
            let fields = serde_json::to_value(entry)?;
            csv.write_record(COLUMNS.map(|column| {
                as_text(column.strip_prefix("actor_").map_or(&fields[column], |part| &fields["actor"][part]))
            }))?;
        }
        Ok(csv.into_inner()?)
    }
}

/// A cell that a spreadsheet would run as a formula gets an apostrophe in front.
fn as_text(value: &serde_json::Value) -> String {
    let text = if value.is_null() { String::new() } else { crate::catalog::plain(value) };
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
