//! The state ConfigMap, in the worker's own namespace. Its format is described in `docs/ownership.md`.

use serde_json::{Value, json};

use super::discovery::escape;
use super::{Cluster, Exchange, built_in, failure};
use crate::object::Kind;
use crate::protocol::{Class, Failure, RuleCrd, State, WrittenKinds};
use crate::syntax::json;

/// Its value is the instance. It lets a command find the ConfigMap without knowing the worker's namespace.
const LABEL: &str = "chandler.dev/state-of";

/// The name of the state ConfigMap, and of the Lease.
pub fn state_name(instance: &str) -> String {
    format!("chandler-state-{instance}")
}

fn encode(state: &State) -> Value {
    let lines = |lines: Vec<String>| lines.into_iter().map(|line| line + "\n").collect::<String>();
    let mut data = json!({
        "kinds": lines(state.kinds.targets.iter().map(Kind::qualified).collect()),
        "braked": lines(state.braked.iter().cloned().collect()),
        "handover": lines(state.handover.iter().map(|(what, digest)| format!("{what} {digest}")).collect()),
    });
    if !state.kinds.hosts.is_empty() {
        data["patched"] = lines(state.kinds.hosts.iter().map(Kind::qualified).collect()).into();
    }
    if !state.planners.is_empty() {
        data["planners"] = lines(state.planners.iter().cloned().collect()).into();
    }
    if !state.rollouts.is_empty() {
        data["rollouts"] = format!("{}\n", json!(state.rollouts)).into();
    }
    if let Some(sink) = &state.sink {
        data["sink"] = format!("{sink}\n").into();
    }
    match &state.rule_crd {
        Some(RuleCrd::Absent) => data["ruleCrd"] = "none\n".into(),
        Some(RuleCrd::InUse { uid, since }) => data["ruleCrd"] = format!("{uid}@{since}\n").into(),
        None => {}
    }
    data
}

fn decode(data: &Value) -> State {
    let lines =
        |key: &str| data[key].as_str().unwrap_or_default().lines().map(str::trim).filter(|line| !line.is_empty());
    let kinds = |key: &str| lines(key).filter_map(Kind::from_qualified).collect();
    State {
        kinds: WrittenKinds { targets: kinds("kinds"), hosts: kinds("patched") },
        planners: lines("planners").map(str::to_owned).collect(),
        braked: lines("braked").map(str::to_owned).collect(),
        handover: lines("handover")
            .filter_map(|line| line.split_once(' '))
            .map(|(a, b)| (a.to_owned(), b.to_owned()))
            .collect(),
        sink: lines("sink").next().map(str::to_owned),
        rule_crd: lines("ruleCrd").next().map(|line| match line.split_once('@') {
            Some((uid, since)) => RuleCrd::InUse { uid: uid.to_owned(), since: since.parse().unwrap_or_default() },
            None => RuleCrd::Absent,
        }),
        // Without a record, each subject keeps what it has until its wave.
        rollouts: json::parse_bounded(json::text(data, "/rollouts").as_bytes()).unwrap_or_default(),
    }
}

impl Cluster {
    /// A first start in a namespace that nobody chose is refused if the instance lives elsewhere. It is most likely
    /// somebody's laptop, where the worker would take a Lease of its own and release what the real one claims.
    pub async fn load_state(&self) -> Result<State, Failure> {
        if let Some(state) = self.own_state().await? {
            return Ok(state);
        }
        if self.is_namespace_chosen {
            return Ok(State::default());
        }
        let others = match self.all_states().await {
            Ok(others) => others,
            Err(failure) if matches!(failure.class, Class::Throttled(_) | Class::Unreachable | Class::Unavailable) => {
                return Err(failure);
            }
            // A worker need not be allowed to list ConfigMaps.
            Err(_) => Vec::new(),
        };
        let Some(other) = others.first() else { return Ok(State::default()) };
        let home = json::text(other, "/metadata/namespace");
        let message = format!(
            "the instance {} already has its state in the namespace {home}; \
             set cluster.namespace to that to join it, or set another instance",
            self.instance
        );
        Err(Failure::new(Class::Rejected, message))
    }

    /// Finds the state for a command on somebody's own machine, whose namespace need not be the worker's.
    pub async fn find_state(&self) -> Result<State, Failure> {
        let found = match self.all_states().await {
            Ok(found) => found,
            Err(_) if self.is_namespace_chosen => return self.own_state().await.map(Option::unwrap_or_default),
            // That this namespace has no state says nothing of the worker's.
            Err(failure) => return self.own_state().await?.ok_or(failure),
        };
        let mut all = State::default();
        for state in found.iter().map(|found| decode(&found["data"])) {
            all.kinds.targets.extend(state.kinds.targets);
            all.kinds.hosts.extend(state.kinds.hosts);
            all.planners.extend(state.planners);
            all.braked.extend(state.braked);
            all.rollouts.extend(state.rollouts);
            all.rule_crd = all.rule_crd.or(state.rule_crd);
        }
        Ok(all)
    }

    async fn own_state(&self) -> Result<Option<State>, Failure> {
        let resource = built_in("v1", "ConfigMap");
        let name = state_name(&self.instance);
        let found = self.send_for_json(&Exchange::on("get", &resource, &self.namespace, &name)).await?;
        Ok(found.map(|found| decode(&found["data"])))
    }

    /// This instance's state ConfigMaps, in any namespace.
    async fn all_states(&self) -> Result<Vec<Value>, Failure> {
        let resource = built_in("v1", "ConfigMap");
        let mut exchange = Exchange::on("list", &resource, "", "");
        exchange.url += &format!("?labelSelector={}", escape(&format!("{LABEL}={}", self.instance)));
        let mut list = self.send_for_json(&exchange).await?.ok_or_else(failure::unreadable)?;
        Ok(json::take_items(&mut list, "items"))
    }

    pub async fn save_state(&self, state: &State) -> Result<(), Failure> {
        let name = state_name(&self.instance);
        let metadata = json!({"name": name, "namespace": *self.namespace, "labels": {LABEL: *self.instance}});
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": encode(state)});
        let resource = built_in("v1", "ConfigMap");
        self.send(&Exchange::apply(&resource, &self.namespace, &name, &body)).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use http::{StatusCode, Uri};

    use super::*;
    use crate::settings::ClusterSettings;

    #[test]
    fn the_stored_format_is_read_and_written_back_unchanged() {
        // As the first release wrote it. Every later release must read this.
        let stored = json!({
            "kinds": "Broker.v1.eventing.knative.dev\nConfigMap.v1\n",
            "braked": "brokers\n",
            "handover": "Broker.eventing.knative.dev 00000000000000ff\ncatalog abc\n",
        });
        let state = decode(&stored);
        assert!(state.kinds.contains(Kind::broker()));
        assert_eq!(encode(&state), stored);

        let planners = ["brokers".into(), "quota".into()].into();
        let rule_crd = Some(RuleCrd::InUse { uid: "u".to_owned(), since: 5 });
        let with_planners = State { planners, sink: Some("abc".to_owned()), rule_crd, ..state };
        assert_eq!(encode(&with_planners)["planners"], "brokers\nquota\n");
        assert_eq!(decode(&encode(&with_planners)), with_planners);
    }

    /// The worker's namespace has no state, and the search of the others is answered with `status`.
    async fn first_start(status: StatusCode) -> Result<State, Failure> {
        let router = axum::Router::new().fallback(move |uri: Uri| async move {
            let missing = json!({"details": {"kind": "configmaps", "name": state_name("default")}});
            match uri.path() {
                "/api/v1/configmaps" => (status, String::new()),
                _ => (StatusCode::NOT_FOUND, missing.to_string()),
            }
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
        let cluster = Cluster::new(kube::Config::new(url.parse().unwrap()), &ClusterSettings::default()).unwrap();
        cluster.load_state().await
    }

    #[tokio::test]
    async fn a_first_start_waits_until_the_search_for_its_instance_is_answered_or_refused() {
        assert_eq!(first_start(StatusCode::FORBIDDEN).await, Ok(State::default()));
        for status in [StatusCode::TOO_MANY_REQUESTS, StatusCode::INTERNAL_SERVER_ERROR] {
            assert!(first_start(status).await.is_err(), "{status}");
        }
    }
}
