//! The catalog's feed. Backstage deletes what it is no longer told of, and keeps what it has when it is told
//! nothing. So a catalog that may be incomplete is never served.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CONNECTION, CONTENT_TYPE, ETAG};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use super::refuse;
use crate::catalog::Catalog;
use crate::engine::Engine;
use crate::fleet::{Hub, SUPERSEDED, Standalone};
use crate::object::name;
use crate::settings::ClusterSettings;
use crate::shard::Shard;

const CLOSED: &str = "the cluster has moved or failed";

/// Calls `look` if the catalog may be served. Otherwise it returns why not.
pub fn read_if_servable<T>(shard: &Shard, look: impl FnOnce(&Catalog) -> T) -> Result<T, &'static str> {
    // A member that has failed gets an empty engine, whose setup may never be its snapshot's.
    while !shard.is_closed() {
        let snapshot = shard.snapshot();
        check_settings(snapshot.settings())?;
        let engine = shard.engine();
        // A reload since the snapshot may have turned the catalog off, which leaves it complete and empty.
        if Arc::ptr_eq(&snapshot.setup, engine.setup()) {
            check_complete(&engine)?;
            return Ok(look(engine.catalog()));
        }
    }
    Err(CLOSED)
}

fn check_settings(settings: &ClusterSettings) -> Result<(), &'static str> {
    if !settings.catalog.enabled {
        Err("catalog.enabled is false")
    } else if settings.cluster.paused {
        Err("cluster.paused is set")
    } else {
        Ok(())
    }
}

fn check_complete(engine: &Engine) -> Result<(), &'static str> {
    if engine.awaits_backstage() {
        Err("the catalog is incomplete: Backstage has not yet said what Components it has")
    } else if !engine.is_catalog_complete() {
        Err("the catalog is incomplete: it needs a listing of each of its kinds, and of those that rules with \
             entities read, by cluster access, a relay or --replay")
    } else {
        Ok(())
    }
}

pub async fn feed(State(worker): State<Arc<Standalone>>, headers: HeaderMap) -> Response {
    if !worker.gets_events() {
        // A new connection may lead to another pod.
        return ([(CONNECTION, "close")], refuse(StatusCode::SERVICE_UNAVAILABLE, SUPERSEDED)).into_response();
    }
    let entities = match read_if_servable(worker.shard(), Catalog::sorted) {
        Ok(entities) => entities,
        Err(cause) => return refuse(StatusCode::SERVICE_UNAVAILABLE, cause),
    };
    let etag = format!("\"{}\"", name::digest(entities.iter().map(|entity| entity.json.as_bytes())));
    if super::is_cached(&headers, &etag) {
        return (StatusCode::NOT_MODIFIED, [(ETAG, etag)]).into_response();
    }
    documents(entities.iter().map(|entity| &*entity.json), etag)
}

pub async fn feed_of_fleet(State(hub): State<Arc<Hub>>, headers: HeaderMap) -> Response {
    /// Merging has every cluster's entities in memory.
    static MERGING: Semaphore = Semaphore::const_new(1);
    let feed = match check_settings(&hub.config().loaded.setup.settings).and_then(|()| hub.feed()) {
        Ok(feed) => feed,
        Err(cause) => return refuse(StatusCode::SERVICE_UNAVAILABLE, cause),
    };
    let etag = format!("\"{}\"", feed.digest());
    if super::is_cached(&headers, &etag) {
        return (StatusCode::NOT_MODIFIED, [(ETAG, etag)]).into_response();
    }
    let _turn = MERGING.acquire().await;
    tokio::task::block_in_place(|| match feed.merge() {
        Ok(entities) => documents(entities.iter().map(String::as_str), etag),
        Err(cause) => refuse(StatusCode::SERVICE_UNAVAILABLE, cause),
    })
}

fn documents<'a>(entities: impl Iterator<Item = &'a str>, etag: String) -> Response {
    let body: String = entities.flat_map(|json| ["---\n", json, "\n"]).collect();
    ([(CONTENT_TYPE, "application/yaml".to_owned()), (ETAG, etag)], body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Setup;
    use crate::policy::Source;
    use crate::publish::{Origin, Sink};
    use crate::shard::Start;

    #[tokio::test]
    async fn the_catalog_of_a_failed_shard_is_refused_without_a_look_at_its_engine() {
        let setup = Setup::load(&Source { name: "c".into(), text: "{}".into() }).unwrap();
        let origin = Origin::new(&setup.settings, "worker").unwrap();
        let shard = Shard::new(setup, Start::Events, origin, Sink::Stdout);
        assert_ne!(read_if_servable(&shard, |_| ()), Err(CLOSED));
        shard.fail("its engine failed".to_owned());
        assert_eq!(read_if_servable(&shard, |_| ()), Err(CLOSED));
    }
}
