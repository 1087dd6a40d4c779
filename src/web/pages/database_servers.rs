//! Shows admins each database server, and the databases on it that no object owns.

use askama::Template;
use axum::{http::StatusCode, response::Response};

use super::{Frame, PageContext, Section, context::respond, filters};
use crate::{crd::DROP_UNCLAIMED, portal::ServerReport, values::shell_quote, web::problem::Result};

#[derive(Template)]
#[template(path = "admin/database_servers.html")]
struct ListPage {
    frame: Frame,
    clusters: Vec<(String, std::result::Result<Vec<ServerReport>, String>)>,
}

impl ListPage {
    fn drop_command(&self, server: &str, id: &str) -> String {
        let annotation = shell_quote(&format!("{DROP_UNCLAIMED}={id}"));
        format!("kubectl annotate databaseservers.automat.internal {server} --overwrite {annotation}")
    }
}

pub async fn list(ctx: PageContext) -> Result<Response> {
    let clusters = ctx.database_servers(&ctx.actor).await?;
    respond(StatusCode::OK, ListPage { frame: ctx.frame(Section::Admin).await?, clusters })
}
