//! Puts one query to many clusters: to those that are held here directly, and to the others through their owners.

use std::collections::BTreeMap;
use std::time::Duration;

use async_graphql::{Request, Variables};
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::FleetQueries;
use crate::fleet::hub::Whereabouts;
use crate::query::Viewer;
use crate::syntax::json;

/// Where a replica takes a [`Question`] from another.
pub const PEER_PATH: &str = "/fleet/ask";
const ANSWER_WITHIN: Duration = Duration::from_secs(4);
/// A little longer, so that a busy replica can say which of its clusters it has got to.
const PEER_WITHIN: Duration = Duration::from_secs(5);
const CLUSTERS_AT_ONCE: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    pub clusters: Vec<String>,
    pub query: String,
    pub variables: Value,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Data(Value),
    /// Every cluster would say the same.
    BadArgument(String),
    Unanswered(String),
}

pub type Replies = BTreeMap<String, Reply>;

impl FleetQueries {
    /// It has a reply for each cluster in the question.
    pub(super) async fn ask(&self, question: &Question) -> Replies {
        let mut by_owner: BTreeMap<Option<String>, Vec<String>> = BTreeMap::new();
        for cluster in &question.clusters {
            let owner = if let Whereabouts::Elsewhere(owner) = self.hub.locate(cluster) { Some(owner) } else { None };
            by_owner.entry(owner).or_default().push(cluster.clone());
        }
        let asked = by_owner.into_iter().map(|(owner, clusters)| async move {
            let question = Question { clusters, query: question.query.clone(), variables: question.variables.clone() };
            match owner {
                Some(owner) => self.ask_peer(&owner, &question).await,
                None => self.ask_here(&question).await,
            }
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Whoever asks has been judged by the hub, and may see all of these clusters.
    pub async fn ask_here(&self, question: &Question) -> Replies {
        let deadline = Instant::now() + ANSWER_WITHIN;
        let asked = stream::iter(question.clusters.clone()).map(|cluster| async move {
            let late = || Reply::Unanswered("it did not answer in time".to_owned());
            let reply = if Instant::now() < deadline {
                timeout_at(deadline, self.ask_one(&cluster, question)).await.unwrap_or_else(|_| late())
            } else {
                late()
            };
            (cluster, reply)
        });
        asked.buffer_unordered(CLUSTERS_AT_ONCE).collect().await
    }

    async fn ask_one(&self, cluster: &str, question: &Question) -> Reply {
        let shard = match self.hub.locate(cluster) {
            Whereabouts::Here(shard) => shard,
            Whereabouts::Unavailable(reason) => return Reply::Unanswered(reason),
            Whereabouts::Elsewhere(_) | Whereabouts::Unknown => {
                return Reply::Unanswered("it is moving to another replica".to_owned());
            }
        };
        let request = Request::new(&question.query).variables(Variables::from_json(question.variables.clone()));
        let mut answer = match self.of_shard(&shard).answer(&Viewer::Unrestricted, request).await {
            Ok(answer) => serde_json::to_value(answer).unwrap_or_default(),
            Err(fault) => return Reply::Unanswered(fault.message),
        };
        let error = &answer["errors"][0];
        match error["message"].as_str().map(str::to_owned) {
            None => Reply::Data(json::take(&mut answer, "data")),
            Some(message) if error["extensions"]["code"] == "BAD_ARGUMENT" => Reply::BadArgument(message),
            Some(message) => Reply::Unanswered(message),
        }
    }

    async fn ask_peer(&self, owner: &str, question: &Question) -> Replies {
        let peers = &self.hub.peers;
        let answered = async {
            let request = peers.client.post(format!("{owner}{PEER_PATH}")).bearer_auth(peers.token()?);
            let request = request.timeout(PEER_WITHIN).body(serde_json::to_vec(question).unwrap_or_default());
            let silent = |_| "its replica does not answer".to_owned();
            let response = request.send().await.map_err(silent)?;
            let status = response.status();
            let replies = serde_json::from_slice::<Replies>(&response.bytes().await.map_err(silent)?);
            replies.map_err(|_| format!("its replica answered {status}; replicas need the same fleet.tokenFile"))
        };
        let (mut replies, cause) = match answered.await {
            Ok(replies) => (replies, "its replica left it out".to_owned()),
            Err(cause) => (Replies::new(), cause),
        };
        let mut reply_of =
            |cluster: &String| replies.remove(cluster).unwrap_or_else(|| Reply::Unanswered(cause.clone()));
        question.clusters.iter().map(|cluster| (cluster.clone(), reply_of(cluster))).collect()
    }
}
