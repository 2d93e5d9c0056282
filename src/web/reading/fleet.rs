//! A hub's routes for readers: the fleet's `/graphql`, each cluster's own routes, and questions from other replicas.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use super::authenticator::{Authenticator, Credential, viewer_in_cluster, viewer_of_hub};
use super::graphql::{self, refusal};
use super::{Reading, forwarding, json, socket, status_of};
use crate::fleet::Hub;
use crate::fleet::hub::Whereabouts;
use crate::object::name;
use crate::query::fleet::{FleetQueries, PEER_PATH, Question};
use crate::query::{self, Code, MAX_BODY_BYTES, Viewer};
use crate::web::{bearer, body, refuse};

#[derive(Clone)]
struct FleetReading {
    queries: Arc<FleetQueries>,
    is_local: bool,
}

/// `is_local`: the listener is bound to a loopback address.
pub fn routes(hub: &Arc<Hub>, is_local: bool) -> Router {
    type Of<T> = (State<FleetReading>, Path<T>);
    let subscribe = |(State(fleet), Path(cluster)): Of<String>, request: Request| async move {
        fleet.in_cluster(&cluster, request, socket::open).await
    };
    let answer = |(State(fleet), Path(cluster)): Of<String>, request: Request| async move {
        fleet.in_cluster(&cluster, request, graphql::answer).await
    };
    let mesh = |(State(fleet), Path(cluster)): Of<String>, request: Request| async move {
        fleet.in_cluster(&cluster, request, |reading, request| super::event_mesh(reading, request.into_parts().0)).await
    };
    let asyncapi = |(State(fleet), Path((cluster, namespace))): Of<(String, String)>, request: Request| async move {
        let serve = |reading, request: Request| super::asyncapi(reading, Path(namespace), request.into_parts().0);
        fleet.in_cluster(&cluster, request, serve).await
    };
    Router::new()
        .route("/graphql", get(async || query::fleet::sdl()).post(answer_for_fleet))
        .route(PEER_PATH, post(answer_peer))
        .route("/clusters/{cluster}/graphql", get(subscribe).post(answer))
        .route("/clusters/{cluster}/v1/getEventMesh", get(mesh))
        .route("/clusters/{cluster}/v1/namespaces/{namespace}/asyncapi.json", get(asyncapi))
        .with_state(FleetReading { queries: FleetQueries::new(hub), is_local })
}

impl FleetReading {
    /// Serves the request if the cluster is held here, and otherwise passes it to the owner, which judges the viewer.
    async fn in_cluster<F: Future<Output = Response>>(
        &self,
        cluster: &str,
        request: Request,
        serve: impl FnOnce(State<Arc<Reading>>, Request) -> F,
    ) -> Response {
        let hub = &self.queries.hub;
        let (status, cause) = match hub.locate(cluster) {
            Whereabouts::Here(shard) => {
                let queries = self.queries.of_shard(&shard);
                let authenticator = Authenticator { shard, hub: Some(hub.clone()), is_local: self.is_local };
                return serve(State(Reading { authenticator, queries }.into()), request).await;
            }
            Whereabouts::Elsewhere(owner) if !forwarding::is_forwarded(&request) => {
                return forwarding::forward(&hub.peers, &owner, request).await;
            }
            Whereabouts::Elsewhere(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, "it is moving to another replica".to_owned())
            }
            Whereabouts::Unavailable(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
            Whereabouts::Unknown => (StatusCode::NOT_FOUND, "the fleet has no cluster of that name".to_owned()),
        };
        let (head, mut stream) = request.into_parts();
        body::discard(&mut stream).await;
        // The cause tells of the cluster, so it is for those whom the hub lets see it.
        let judged = async { viewer_in_cluster(self.viewer(&head).await?, cluster).await };
        let code = if status == StatusCode::NOT_FOUND { Code::BadArgument } else { Code::Unavailable };
        match judged.await {
            Ok(_) => refusal(
                status,
                &code.because(format!("the cluster {} cannot be asked: {cause}", name::printable(cluster))),
            ),
            // A token for the member can be judged only by its owner.
            Err(fault)
                if fault.code == Code::Unauthenticated
                    && Credential::of(&head).is_some()
                    && self.has_access_to(cluster) =>
            {
                refusal(StatusCode::SERVICE_UNAVAILABLE, &Code::Unavailable.because("the cluster cannot be asked now"))
            }
            Err(fault) => refusal(status_of(&fault), &fault),
        }
    }

    fn has_access_to(&self, cluster: &str) -> bool {
        name::is_dns_label(cluster) && self.queries.hub.config().fleet.entry_for(cluster).kubeconfig.is_some()
    }

    async fn viewer(&self, head: &Parts) -> Result<Viewer, query::Fault> {
        viewer_of_hub(&self.queries.hub, self.is_local, head, Credential::of(head).as_ref()).await
    }
}

async fn answer_for_fleet(State(fleet): State<FleetReading>, request: Request) -> Response {
    let identify = async |head: &Parts| fleet.viewer(head).await;
    graphql::answer_by(request, identify, async |viewer: &Viewer, query| fleet.queries.answer(viewer, query).await)
        .await
}

async fn answer_peer(State(fleet): State<FleetReading>, request: Request) -> Response {
    let (head, mut stream) = request.into_parts();
    if !bearer(&head.headers).is_some_and(|token| fleet.queries.hub.peers.is_token(token)) {
        body::discard(&mut stream).await;
        return refuse(StatusCode::UNAUTHORIZED, "this is for replicas, and needs the token in fleet.tokenFile");
    }
    let question: Question = match body::read(stream, MAX_BODY_BYTES, &body::OF_QUERIES)
        .await
        .map(|body| serde_json::from_slice(&body.bytes))
    {
        Ok(Ok(question)) => question,
        Ok(Err(error)) => return refuse(StatusCode::BAD_REQUEST, error),
        Err(problem) => return problem.into_response(),
    };
    json(StatusCode::OK, serde_json::to_vec(&fleet.queries.ask_here(&question).await).unwrap_or_default().into())
}
