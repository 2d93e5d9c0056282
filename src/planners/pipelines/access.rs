//! The account that pipelines run as, and what it may do where.

use serde_json::{Value, json};

use super::Pipelines;
use crate::object::{Key, Kind, OnRelease};
use crate::planners::draft::{Draft, RBAC};
use crate::planners::{Body, Claim, Policy};
use crate::settings::Name;

const ACCOUNT: &str = "kabanero-pipeline";
const CONFIG_MAP: &str = "kabanero-pipelines";

/// Three sorts of namespace, which may coincide.
pub struct Layout {
    /// Where the subject is.
    pub control: String,
    pub pipelines: String,
    /// Where pipelines may deploy.
    pub targets: Vec<String>,
}

fn claim(kind: Kind, namespace: &str, name: &str, content: &Value, policy: Policy) -> Claim {
    Claim { target: Key::new(&kind, namespace, name), body: Body::new(content), policy }
}

impl Layout {
    pub fn namespace(&self) -> Claim {
        let policy = Policy { on_release: OnRelease::Keep, satisfied_by_other: true, ..Policy::default() };
        claim(Kind::namespace().clone(), "", &self.pipelines, &json!({}), policy)
    }

    /// The account, its rights in its own namespace or everywhere, and the ConfigMap on each side.
    pub fn claim_account(&self, config: &Pipelines, cluster_wide: bool, draft: &mut Draft) {
        let policy = Policy { satisfied_by_other: true, ..Policy::default() };
        draft.claim(claim(Kind::new("v1", "ServiceAccount"), &self.pipelines, ACCOUNT, &json!({}), policy));
        draft.claim(match cluster_wide {
            true => self.binding("", "kabanero-pipeline-cluster-role-binding", &config.roles.pipeline),
            false => self.binding(&self.pipelines, "kabanero-pipeline-role-binding", &config.roles.pipeline),
        });
        let data = json!({
            "controlNamespace": self.control,
            "pipelinesNamespace": self.pipelines,
            "targetNamespaces": self.targets.join(","),
            "serviceAccount": ACCOUNT,
        });
        for side in [&self.control, &self.pipelines] {
            draft.claim(claim(
                Kind::new("v1", "ConfigMap"),
                side,
                CONFIG_MAP,
                &json!({"data": data}),
                Policy::default(),
            ));
        }
    }

    pub fn read_binding(&self, config: &Pipelines) -> Claim {
        self.binding(&self.control, "kabanero-pipeline-read-role-binding", &config.roles.read)
    }

    pub fn deploy_binding(&self, config: &Pipelines, target: &str) -> Claim {
        self.binding(target, "kabanero-pipeline-deploy-role-binding", &config.roles.deploy)
    }

    /// Instances that want the same binding share it: it then lists each one's account.
    fn binding(&self, namespace: &str, name: &str, role: &Name) -> Claim {
        let kind =
            Kind::new(&format!("{RBAC}/v1"), if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" });
        let content = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role.0},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.pipelines, "name": ACCOUNT}],
        });
        claim(kind, namespace, name, &content, Policy { pooled: Some("subjects"), ..Policy::default() })
    }
}
