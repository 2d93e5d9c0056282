//! The console's files, embedded as they are written. They hold no data, so they are served to anybody.

use axum::Router;
use axum::extract::Path;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

use crate::object::name;

macro_rules! embedded {
    ($($file:literal),*) => { &[$(($file, include_str!(concat!("console/", $file)))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &str)] = embedded![
    "api.js", "base.css", "code.css", "code.js", "create.js", "deletion.js", "diff.js", "dom.js", "drafts.js",
    "editor.js", "examples.js", "filters.js", "fleet-attention.js", "fleet-clusters.js", "fleet-overview.js",
    "fleet-parts.js", "fleet-rollouts.js", "fleet.css", "fleet.html", "fleet.js", "flows.js", "frame.css", "frame.js",
    "graph.js", "hub.js", "icon.svg", "index.html", "jump.js", "keys.js", "kinds.js", "labels.js", "layout.js",
    "lists.js", "live.js", "loader.js", "main.js", "member.html", "member.js", "mesh.css", "mesh.js", "namespace.js", "object.js",
    "overview.js", "panel.js", "parts.css", "parts.js", "places.js", "query.js", "reasons.js", "review.js",
    "rollout.js", "routes.js", "rule.js", "rules.css", "rules.js", "signin.js", "timeline.js", "tokens.js"
];

/// With Trusted Types and no policy to make them, the browser refuses every way of turning text into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    // With `no-referrer`, some browsers would also leave out the Origin that /graphql checks.
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    // Checked at each load, so that an upgrade leaves no old module behind.
    (header::CACHE_CONTROL, "no-cache"),
];

pub fn routes() -> Router {
    routes_under("", "index.html")
}

/// The fleet's page at the root, and a cluster's under its own path.
pub fn fleet_routes() -> Router {
    routes_under("", "fleet.html").merge(routes_under("/clusters/{cluster}", "member.html"))
}

fn routes_under(prefix: &str, page: &str) -> Router {
    let mut router = Router::new();
    for &(file, text) in FILES.iter().filter(|(file, _)| *file == page || !file.ends_with(".html")) {
        let path = if file == page { format!("{prefix}/") } else { format!("{prefix}/console/{file}") };
        let etag = format!("\"{}\"", name::digest([text]));
        let serve = move |headers: HeaderMap| async move { serve_file(file, text, etag, &headers) };
        router = router.route(&path, get(serve));
    }
    router
}

/// A cluster's page finds its files only under a path that ends in a slash.
pub async fn add_slash(Path(cluster): Path<String>) -> Response {
    if name::is_dns_label(&cluster) {
        Redirect::temporary(&format!("{cluster}/")).into_response()
    } else {
        StatusCode::NOT_FOUND.into_response()
    }
}

fn serve_file(file: &str, text: &'static str, etag: String, headers: &HeaderMap) -> Response {
    if super::is_cached(headers, &etag) {
        return (StatusCode::NOT_MODIFIED, HEADERS, [(header::ETAG, etag)]).into_response();
    }
    let content_type = match file.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    (HEADERS, [(header::ETAG, etag)], [(header::CONTENT_TYPE, content_type)], text).into_response()
}
