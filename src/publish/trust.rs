//! The HTTP client of a sink, which trusts the CAs that Knative hands to a pod besides the system's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::{Certificate, Client};
use walkdir::WalkDir;

use crate::disk::Rotating;

/// The delivery of the Broker `chandler-results` has to end within this.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct TrustingClient {
    pub client: Client,
    /// The content of the files that it was made with.
    bundles: Arc<[Vec<u8>]>,
}

impl TrustingClient {
    /// `given` is the content of `K_CA_CERTS`. The client is made again when a bundle in the folder changes.
    pub fn rotating(given: String, folder: PathBuf) -> anyhow::Result<Rotating<Self>> {
        let is_usable = given.is_empty() || !certificates_in(given.as_bytes()).is_empty();
        ensure!(is_usable, "K_CA_CERTS must hold certificates in PEM, and not the name of a file");
        let first = Self::new(&given, read_bundles(&folder))?;
        Ok(Rotating::new(first, move |current| {
            let bundles = read_bundles(&folder);
            if bundles == current.bundles {
                return current.clone();
            }
            Self::new(&given, bundles.clone()).unwrap_or_else(|error| {
                tracing::error!("the last good trust bundles stay in use: {error:#}");
                Self { client: current.client.clone(), bundles }
            })
        }))
    }

    fn new(given: &str, bundles: Arc<[Vec<u8>]>) -> anyhow::Result<Self> {
        let all = bundles.iter().map(Vec::as_slice).chain([given.as_bytes()]).flat_map(certificates_in);
        // Following a redirect would turn the POST into a GET, and lose the event.
        let builder = Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let client = builder.tls_certs_merge(all).build().context("cannot set up TLS for the sink")?;
        Ok(Self { client, bundles })
    }
}

fn certificates_in(pem: &[u8]) -> Vec<Certificate> {
    Certificate::from_pem_bundle(pem).unwrap_or_default()
}

/// A volume's own folders, such as `..data`, hold the same files again.
fn read_bundles(folder: &Path) -> Arc<[Vec<u8>]> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let visible = walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"..")).flatten();
    visible.filter(|entry| entry.file_type().is_file()).filter_map(|entry| std::fs::read(entry.path()).ok()).collect()
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;
    use tokio_rustls::TlsAcceptor;
    use tokio_rustls::rustls::ServerConfig;

    use super::*;

    #[tokio::test]
    async fn a_bundle_that_is_mounted_later_is_trusted_from_then_on() {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = issued.signing_key.serialize_der().try_into().unwrap();
        let provider = tokio_rustls::rustls::crypto::aws_lc_rs::default_provider();
        let config =
            ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let config = config.with_no_client_auth().with_single_cert(vec![issued.cert.der().clone()], key).unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let mut open = Vec::new();
            while let Ok((stream, _)) = listener.accept().await {
                if let Ok(mut stream) = acceptor.accept(stream).await {
                    tokio::io::AsyncReadExt::read_u8(&mut stream).await.unwrap();
                    stream.write_all(b"HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n").await.unwrap();
                    open.push(stream);
                }
            }
        });

        let folder = tempfile::tempdir().unwrap();
        let client = TrustingClient::rotating(String::new(), folder.path().to_owned()).unwrap();
        assert!(client.get().client.post(&url).send().await.unwrap_err().is_connect());
        std::fs::create_dir(folder.path().join("bundle")).unwrap();
        std::fs::write(folder.path().join("bundle/notes"), "no certificate").unwrap();
        std::fs::write(folder.path().join("bundle/ca.crt"), issued.cert.pem()).unwrap();
        while client.get().bundles.len() < 2 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        assert_eq!(client.get().client.post(&url).send().await.unwrap().status(), 202);
    }
}
