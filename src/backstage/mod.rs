//! The only code that calls Backstage: it asks for the teams' Components and the rules' entities, and has the feed read again.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};
use url::Url;

use crate::protocol::Component;
use crate::protocol::component::{KUBERNETES_ID, LABEL_SELECTOR};
use crate::protocol::entity::{CLAIMANT, FormerEntity};
use crate::settings;
use crate::syntax::json;

const PAGE_SIZE: &str = "500";
const MAX_PAGES: usize = 1000;

pub struct Backstage {
    client: Client,
    config: settings::Backstage,
    base: Url,
}

impl Backstage {
    /// Returns None unless the catalog is enabled and the config has a URL.
    pub fn new(config: &settings::Catalog) -> anyhow::Result<Option<Self>> {
        if !config.enabled {
            return Ok(None);
        }
        let Some(url) = &config.backstage.url else { return Ok(None) };
        let client =
            Client::builder().timeout(Duration::from_secs(30)).redirect(reqwest::redirect::Policy::none()).build();
        Ok(Some(Self {
            client: client.context("cannot set up TLS for Backstage")?,
            config: config.backstage.clone(),
            base: url.0.clone(),
        }))
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        let prefix = self.base.path().trim_end_matches('/').trim_end_matches("/api/catalog");
        url.set_path(&format!("{prefix}/api/catalog/{path}"));
        url
    }

    /// Sends a request, and returns the body of a success. The token is read each time, since it may be rotated.
    async fn send(&self, mut request: RequestBuilder) -> anyhow::Result<bytes::Bytes> {
        if let Some(path) = &self.config.token_file {
            let token = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            request = request.bearer_auth(token.trim());
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let status = response.status();
        let advice = if matches!(status.as_u16(), 401 | 403) { "; check catalog.backstage.tokenFile" } else { "" };
        ensure!(status.is_success(), "it answered {status}{advice}");
        Ok(response.bytes().await.map_err(reqwest::Error::without_url)?)
    }

    /// Lists every Component that has a Kubernetes id or a label selector.
    pub async fn components(&self) -> anyhow::Result<Vec<Component>> {
        let filters = [KUBERNETES_ID, LABEL_SELECTOR].map(|key| format!("kind=component,metadata.annotations.{key}"));
        let fields = "kind,metadata.name,metadata.namespace,metadata.annotations";
        self.list(&filters, fields, |entity| Component::parse(&entity)).await
    }

    /// Lists the entities that Backstage has from the rules of any worker.
    pub async fn entities_of_rules(&self) -> anyhow::Result<Vec<FormerEntity>> {
        let filter = format!("metadata.annotations.{CLAIMANT}");
        self.list(&[filter], "apiVersion,kind,metadata,spec", FormerEntity::parse).await
    }

    /// An entity has to pass one of the filters.
    async fn list<T>(&self, filters: &[String], fields: &str, parse: fn(Value) -> Option<T>) -> anyhow::Result<Vec<T>> {
        let mut found = Vec::new();
        let mut cursor: Option<String> = None;
        for _ in 0..MAX_PAGES {
            let mut url = self.url("entities/by-query");
            match &cursor {
                None => {
                    url.query_pairs_mut().extend_pairs(filters.iter().map(|filter| ("filter", filter)));
                }
                Some(cursor) => {
                    url.query_pairs_mut().append_pair("cursor", cursor);
                }
            }
            // A cursor remembers the filter, and not the fields.
            url.query_pairs_mut().extend_pairs([("limit", PAGE_SIZE), ("fields", fields)]);
            let mut page: Value = json::parse(&self.send(self.client.get(url)).await?)?;
            // An answer from something else must not pass for an empty catalog.
            ensure!(page["items"].is_array(), "its answer has no items; catalog.backstage.url must be the backend's");
            found.extend(json::take_items(&mut page, "items").into_iter().filter_map(parse));
            match page["pageInfo"]["nextCursor"].as_str() {
                Some(next) => cursor = Some(next.to_owned()),
                None => return Ok(found),
            }
        }
        Err(anyhow!("it has more than {MAX_PAGES} pages of entities"))
    }

    /// Has Backstage read the feed again.
    /// Without a `feedUrl` there is nothing to refresh, and Backstage reads the feed in its own time.
    pub async fn refresh(&self) -> anyhow::Result<()> {
        let Some(feed) = &self.config.feed_url else { return Ok(()) };
        let digest = Sha1::digest(format!("url:{feed}"));
        let location = json!({"entityRef": format!("location:default/generated-{digest:x}")});
        let request = self.client.post(self.url("refresh")).header(http::header::CONTENT_TYPE, "application/json");
        self.send(request.body(location.to_string())).await.map(drop)
    }
}
