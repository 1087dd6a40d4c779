//! Serves the files in `static/`, which are embedded in the binary.

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

#[derive(rust_embed::Embed)]
#[folder = "static"]
struct Assets;

/// A short hash of the file's content. Empty if there is no such file.
pub fn fingerprint(file: &str) -> String {
    Assets::get(file).map(|asset| hex::encode(&asset.metadata.sha256_hash()[..5])).unwrap_or_default()
}

pub async fn serve(Path(file): Path<String>) -> Response {
    let Some(asset) = Assets::get(&file) else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [
        (header::CONTENT_TYPE, asset.metadata.mimetype()),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
    ];
    (headers, asset.data.clone()).into_response()
}
