//! The API route for the audit log: one page as JSON, or all matching entries as a streamed file.

use axum::{
    Json,
    body::Body,
    http::{header, request::Parts},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Paging, csv};
use crate::{
    store::{
        Page, Window,
        audit::{Entry, Filter},
    },
    web::{
        extract::{Caller, Fields, ListQuery},
        problem::Result,
    },
};

const EXPORT_BATCH_SIZE: u16 = 500;
const CSV_COLUMNS: [&str; 16] = [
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
    "stage",
];

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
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
#[utoipa::path(get, path = "/audit", params(Filter, Paging, ExportQuery), responses((status = 200, description = "Newest first",
    content((Page<Entry> = "application/json"), (String = "text/csv"), (String = "application/x-ndjson")))))]
pub async fn list_audit(caller: Caller, parts: Parts) -> Result<Response> {
    let mut query = Fields::from_query(&parts)?;
    let ExportQuery { format } = query.deserialize()?;
    query.take("format");
    let ListQuery::<Filter, i64>(filter, window) = ListQuery::from_fields(query)?;
    let Some(format) = format else {
        return Ok(Json(caller.audit(&caller.actor, &filter, window).await?).into_response());
    };

    // Read the first batch before the response starts, so that denied access still gets an error status.
    let first = caller.audit(&caller.actor, &filter, Window { limit: EXPORT_BATCH_SIZE, ..window }).await?;
    let next_cursor =
        |page: &Page<Entry>| if page.next.is_some() { page.items.last().map(|entry| entry.id) } else { None };
    let remaining = stream::try_unfold(
        (caller, filter, next_cursor(&first)),
        move |(caller, filter, after)| async move {
            if after.is_none() {
                return anyhow::Ok(None);
            }
            let page =
                caller.audit(&caller.actor, &filter, Window { after, limit: EXPORT_BATCH_SIZE }).await?;
            Ok(Some((format.write(&page.items, false)?, (caller, filter, next_cursor(&page)))))
        },
    );
    let body = Body::from_stream(stream::iter([format.write(&first.items, true)]).chain(remaining));
    if format == Format::Csv {
        return Ok((csv::headers("audit"), body).into_response());
    }
    let headers = [
        (header::CONTENT_TYPE, "application/x-ndjson"),
        (header::CONTENT_DISPOSITION, "attachment; filename=audit.jsonl"),
    ];
    Ok((headers, body).into_response())
}

impl Format {
    fn write(self, entries: &[Entry], with_header: bool) -> anyhow::Result<Vec<u8>> {
        if self == Self::Jsonl {
            return Ok(entries
                .iter()
                .map(|entry| Ok(serde_json::to_string(entry)? + "\n"))
                .collect::<anyhow::Result<String>>()?
                .into());
        }
        let header = with_header.then(|| CSV_COLUMNS.map(Value::from));
        let rows = entries.iter().map(|entry| {
            let fields = json!(entry);
            CSV_COLUMNS.map(|column| {
                column.strip_prefix("actor_").map_or(&fields[column], |part| &fields["actor"][part]).clone()
            })
        });
        csv::write(header.into_iter().chain(rows))
    }
}
