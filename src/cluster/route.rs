//! Where the worker's own Knative Service sends its requests.

use super::{Cluster, Exchange, built_in};
use crate::protocol::{Class, Failure};
use crate::syntax::json;

impl Cluster {
    /// The revisions that get a share of the traffic of a Service in the pod's namespace.
    pub async fn routed_revisions(&self, service: &str) -> Result<Vec<String>, Failure> {
        let resource = built_in("serving.knative.dev/v1", "Service");
        let found = self.send_for_json(&Exchange::on("get", &resource, &self.pod_namespace, service)).await?;
        let missing = || Failure::new(Class::KindMissing, format!("there is no Knative Service {service}"));
        let found = found.ok_or_else(missing)?;
        let routed =
            json::items(&found, "/status/traffic").iter().filter(|target| target["percent"].as_u64() > Some(0));
        Ok(routed.map(|target| json::text(target, "/revisionName").to_owned()).collect())
    }
}
