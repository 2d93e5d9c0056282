//! The account that pipelines run as, and what it may do where.

use serde_json::{Value, json};

use super::Pipelines;
use crate::object::{Key, Kind, OnRelease};
use crate::planners::draft::{Draft, RBAC};
use crate::planners::{Adopt, Body, Claim, ClaimPolicy};
use crate::settings::Name;

const ACCOUNT: &str = "kabanero-pipeline";
const DEPLOY_BINDING: &str = "kabanero-pipeline-deploy-role-binding";
const CONFIG_MAP: &str = "kabanero-pipelines";

/// The three sorts of namespace that pipelines involve. They may coincide.
pub struct Layout {
    /// Where the subject is.
    pub control: String,
    /// Where pipelines run.
    pub pipelines: String,
    /// Where pipelines may deploy.
    pub targets: Vec<String>,
    /// The subject is a Kabanero or a Stack in `controlNamespaces`. Any other is a tenant's.
    pub is_trusted: bool,
}

fn new_claim(kind: Kind, namespace: &str, name: &str, content: &Value, policy: ClaimPolicy) -> Claim {
    Claim { target: Key::new(&kind, namespace, name), body: Body::new(content), policy }
}

pub fn deploy_binding_in(namespace: &str) -> Key {
    Key::new(&Kind::new(&format!("{RBAC}/v1"), "RoleBinding"), namespace, DEPLOY_BINDING)
}

impl Layout {
    pub fn namespace_claim(&self) -> Claim {
        let policy = ClaimPolicy { on_release: OnRelease::Keep, satisfied_by_other: true, ..ClaimPolicy::default() };
        new_claim(Kind::namespace().clone(), "", &self.pipelines, &json!({}), policy)
    }

    /// Claims the account, its rights in its own namespace or everywhere, and a ConfigMap that describes the
    /// layout, in the control namespace and in the pipelines' namespace.
    pub fn claim_account(&self, config: &Pipelines, draft: &mut Draft) {
        let policy = ClaimPolicy { satisfied_by_other: true, ..ClaimPolicy::default() };
        let account = Kind::new("v1", "ServiceAccount");
        draft.claim(new_claim(account, &self.pipelines, ACCOUNT, &json!({}), policy));
        let role = &config.roles.pipeline;
        if config.cluster_wide && self.is_trusted {
            draft.claim(self.binding(config, "", "kabanero-pipeline-cluster-role-binding", role));
        } else {
            draft.claim(self.binding(config, &self.pipelines, "kabanero-pipeline-role-binding", role));
        }
        let data = json!({
            "controlNamespace": self.control,
            "pipelinesNamespace": self.pipelines,
            "targetNamespaces": self.targets.join(","),
            "serviceAccount": ACCOUNT,
        });
        let content = json!({"data": data});
        for namespace in [&self.control, &self.pipelines] {
            let kind = Kind::new("v1", "ConfigMap");
            draft.claim(new_claim(kind, namespace, CONFIG_MAP, &content, ClaimPolicy::default()));
        }
    }

    pub fn read_binding(&self, config: &Pipelines) -> Claim {
        self.binding(config, &self.control, "kabanero-pipeline-read-role-binding", &config.roles.read)
    }

    pub fn deploy_binding(&self, config: &Pipelines, target: &str) -> Claim {
        self.binding(config, target, DEPLOY_BINDING, &config.roles.deploy)
    }

    /// Instances that want the same binding share it: it then lists each one's account.
    fn binding(&self, config: &Pipelines, namespace: &str, name: &str, role: &Name) -> Claim {
        let kind_name = if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" };
        let kind = Kind::new(&format!("{RBAC}/v1"), kind_name);
        let content = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role.0},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.pipelines, "name": ACCOUNT}],
        });
        let adopt = if config.adopt && self.is_trusted { Adopt::OfSameRole } else { Adopt::Never };
        let policy = ClaimPolicy { pooled: Some("subjects"), adopt, ..ClaimPolicy::default() };
        new_claim(kind, namespace, name, &content, policy)
    }
}
