//! The main listener's certificate, and the CA of those clients that present one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::disk::Rotating;
use crate::object::name;
use crate::settings::Tls;

#[derive(Clone)]
pub struct Loaded {
    pub server: Arc<ServerConfig>,
    /// A digest of the files as last seen, good or not, so that each change is tried and logged once.
    seen: Arc<str>,
}

struct Files {
    certificate: Vec<u8>,
    key: Vec<u8>,
    client_ca: Option<Vec<u8>>,
}

/// Bad files are an error at the start. Later, the last good ones stay, since a key can change before its certificate.
pub fn load_rotating(tls: Tls) -> anyhow::Result<Rotating<Loaded>> {
    let files = Files::read(&tls)?;
    let first = Loaded { server: files.server()?, seen: files.digest().into() };
    Ok(Rotating::new(first, move |last| {
        let files = Files::read(&tls);
        let seen = files.as_ref().map_or_else(ToString::to_string, Files::digest);
        if *last.seen == seen {
            return last.clone();
        }
        let server = files.and_then(|files| files.server());
        match &server {
            Ok(_) => tracing::info!("TLS files reloaded"),
            Err(error) => tracing::error!("the last good TLS files stay in use: {error:#}"),
        }
        Loaded { server: server.unwrap_or_else(|_| last.server.clone()), seen: seen.into() }
    }))
}

impl Files {
    fn read(tls: &Tls) -> anyhow::Result<Self> {
        let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let client_ca = tls.client_ca_file.as_deref().map(read).transpose()?;
        Ok(Self { certificate: read(&tls.cert_file)?, key: read(&tls.key_file)?, client_ca })
    }

    fn digest(&self) -> String {
        name::digest([&self.certificate, &self.key].into_iter().chain(&self.client_ca))
    }

    fn server(&self) -> anyhow::Result<Arc<ServerConfig>> {
        let provider = Arc::new(default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            None => builder.with_no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                for certificate in certificates(pem, "clientCaFile")? {
                    roots.add(certificate).context("clientCaFile")?;
                }
                // Readers and probes have no certificate, so it is each route that demands one.
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                builder.with_client_cert_verifier(verifier.allow_unauthenticated().build()?)
            }
        };
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| anyhow!("keyFile must hold a private key in PEM, without a passphrase"))?;
        let mut server = builder
            .with_single_cert(certificates(&self.certificate, "certFile")?, key)
            .context("certFile and keyFile do not go together")?;
        server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(server))
    }
}

fn certificates(pem: &[u8], key: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!found.is_empty(), "{key} must hold certificates in PEM");
    Ok(found)
}
