//! Asks about a ServiceAccount without having its token.

use serde_json::json;

use super::{Action, Cluster, Exchange, built_in};
use crate::protocol::Failure;

#[derive(Debug, Clone)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Cluster {
    pub async fn has_account(&self, account: &Account) -> Result<bool, Failure> {
        let resource = built_in("v1", "ServiceAccount");
        Ok(self.send(&Exchange::on("get", &resource, &account.namespace, &account.name)).await?.is_some())
    }

    /// The action's resource may have a subresource, as in `namespaces/status`.
    pub async fn allows_account(&self, account: &Account, action: &Action) -> Result<bool, Failure> {
        let Account { namespace, name } = account;
        let mut attributes = json!(action);
        if let Some((resource, subresource)) = action.resource.split_once('/') {
            attributes["resource"] = resource.into();
            attributes["subresource"] = subresource.into();
        }
        let spec = json!({
            "user": format!("system:serviceaccount:{namespace}:{name}"),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
            "resourceAttributes": attributes,
        });
        Ok(self.review("authorization.k8s.io/v1", "SubjectAccessReview", spec).await?["allowed"] == true)
    }
}
