//! The console's files.

use axum::Router;
use axum::routing::get;

pub fn routes() -> Router {
    Router::new().route("/", get("chandler takes CloudEvents here, by POST.\n"))
}
