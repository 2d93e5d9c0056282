//! An admission webhook that tells the API server to come back in a minute.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;
use tokio_util::task::AbortOnDropHandle;

use super::{Cluster, certificates, runtime, until};

pub struct ThrottlingWebhook {
    reviews: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

struct TlsListener(TcpListener, TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl ThrottlingWebhook {
    /// Answers 429 to every creation of a Broker or a ConfigMap in a namespace that exists. It is in force on return.
    pub fn start(cluster: &Cluster, namespace: &str) -> Self {
        let (authority, certificate, key) = certificates();
        let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
        let tls = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());

        let reviews = Arc::<AtomicUsize>::default();
        let count = reviews.clone();
        let refuse = move |body: Bytes| async move {
            let mut review: Value = serde_json::from_slice(&body).unwrap();
            let request = review["request"].take();
            count.fetch_add(usize::from(request["dryRun"] != true), Ordering::SeqCst);
            let status = json!({"code": 429, "message": "not so fast", "details": {"retryAfterSeconds": 60}});
            review["response"] = json!({"uid": request["uid"], "allowed": false, "status": status});
            ([("content-type", "application/json")], review.to_string())
        };
        let router = axum::Router::new().route("/", axum::routing::post(refuse));
        let serving = async { axum::serve(TlsListener(listener, Arc::new(tls).into()), router).await.unwrap() };
        let task = AbortOnDropHandle::new(runtime().spawn(serving));

        cluster.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "throttling"},
            "webhooks": [{
                "name": "throttling.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(authority)},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["brokers", "configmaps"]}],
            }],
        }));
        let path = format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All");
        let probe = json!({"metadata": {"name": "probe"}});
        until("the webhook is in force", || {
            cluster.request(reqwest::Method::POST, &path, "application/json", &probe).0 == 429
        });
        Self { reviews, _task: task }
    }

    /// How many real writes it has refused.
    pub fn refused(&self) -> usize {
        self.reviews.load(Ordering::SeqCst)
    }
}
