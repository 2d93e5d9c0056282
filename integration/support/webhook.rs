//! An admission webhook that tells the API server to come back in a minute.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Cluster, serve_tls, until};

pub struct ThrottlingWebhook {
    reviews: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl ThrottlingWebhook {
    /// Answers 429 to every creation of a Broker or a ConfigMap in a namespace that exists. It is in force on return.
    pub fn start(cluster: &Cluster, namespace: &str) -> Self {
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
        let (url, authority, task) = serve_tls(axum::Router::new().route("/", axum::routing::post(refuse)));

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
