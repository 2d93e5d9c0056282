//! The only code that downloads pipeline archives.

mod unpack;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::redirect::Policy;

use crate::config::UrlPrefixes;
use crate::object::{Download, DownloadFailure, Downloaded};

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 8 << 20;
const MAX_REDIRECTS: usize = 5;

/// The planner has checked the URL. `allowed` is for where it redirects to.
pub async fn fetch(download: &Download, allowed: UrlPrefixes) -> Downloaded {
    let passing = |cause: String| DownloadFailure { cause, is_lasting: false };
    let bytes = get(download, allowed).await.map_err(passing)?;
    // A cache or a proxy may have served something else, so this is worth another try.
    if unpack::sha256(&bytes) != download.sha256 {
        return Err(passing(format!("its sha256 is {}, and not the one given", unpack::sha256(&bytes))));
    }
    let unpacked = tokio::task::spawn_blocking(move || unpack::unpack(&bytes))
        .await
        .map_err(|error| passing(error.to_string()))?;
    unpacked.map(Arc::new).map_err(|cause| DownloadFailure { cause, is_lasting: true })
}

async fn get(download: &Download, allowed: UrlPrefixes) -> Result<Vec<u8>, String> {
    let redirects = Policy::custom(move |attempt| match attempt.url().origin().ascii_serialization() {
        _ if attempt.previous().len() > MAX_REDIRECTS => attempt.error("it redirects too often"),
        _ if allowed.allow(attempt.url()) => attempt.follow(),
        origin => {
            attempt.error(format!("it redirects to a URL on {origin} that is not under any of pipelines.archiveUrls"))
        }
    });
    let cause = |error: reqwest::Error| {
        let error = error.without_url();
        std::iter::successors(Some(&error as &dyn Error), |error| (*error).source())
            .last()
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    let client =
        reqwest::Client::builder().timeout(PATIENCE).redirect(redirects).referer(false).build().map_err(cause)?;
    let mut response = client.get(download.url.clone()).send().await.map_err(cause)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
        }
    }
    Ok(bytes)
}
