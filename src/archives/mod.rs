//! The only code that downloads pipeline archives.

pub mod unpack;

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use url::Url;

use crate::planners::pipelines::UrlPrefixes;
use crate::protocol::{Download, DownloadFailure, Downloaded};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 8 << 20;
const MAX_REDIRECTS: usize = 5;

/// Downloads, verifies and unpacks an archive. The planner has checked the URL.
/// `allowed` is for where it redirects to.
pub async fn fetch(download: &Download, allowed: UrlPrefixes) -> Downloaded {
    let transient = |cause: String| DownloadFailure { cause, is_lasting: false };
    let timed_out = |_| Err(format!("it took more than {} s", DOWNLOAD_TIMEOUT.as_secs()));
    let bytes = tokio::time::timeout(DOWNLOAD_TIMEOUT, get(download, allowed))
        .await
        .unwrap_or_else(timed_out)
        .map_err(transient)?;
    // A cache or a proxy may have served something else, so this is worth another try.
    if unpack::sha256(&bytes) != download.sha256 {
        return Err(transient(format!("its sha256 is {}, and not the one given", unpack::sha256(&bytes))));
    }
    let unpacking = tokio::task::spawn_blocking(move || unpack::unpack(&bytes));
    let unpacked = unpacking.await.map_err(|error| transient(error.to_string()))?;
    unpacked.map(Arc::new).map_err(|cause| DownloadFailure { cause, is_lasting: true })
}

/// Returns an error's innermost cause, without the URL, which may hold a password.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn Error), |error| (*error).source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

/// Follows redirects itself, so that one client serves whatever the config allows at the time.
async fn open(mut url: Url, allowed: &UrlPrefixes) -> Result<Response, String> {
    static CLIENT: LazyLock<Result<Client, String>> =
        LazyLock::new(|| Client::builder().redirect(Policy::none()).build().map_err(root_cause));
    for _ in 0..=MAX_REDIRECTS {
        let response = CLIENT.clone()?.get(url.clone()).send().await.map_err(root_cause)?;
        if !response.status().is_redirection() {
            return Ok(response);
        }
        let location = response.headers().get(http::header::LOCATION);
        let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
            return Ok(response);
        };
        if !allowed.allow(&next) {
            let origin = next.origin().ascii_serialization();
            return Err(format!("it redirects to a URL on {origin} that is not under any of pipelines.archiveUrls"));
        }
        url = next;
    }
    Err("it redirects too often".to_owned())
}

async fn get(download: &Download, allowed: UrlPrefixes) -> Result<Vec<u8>, String> {
    let mut response = open(download.url.clone(), &allowed).await?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
        }
    }
    Ok(bytes)
}
