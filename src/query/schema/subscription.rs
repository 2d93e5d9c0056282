//! The fields of `Subscription`.

use async_graphql::{Context, SimpleObject};
use futures::{Stream, stream};

use super::access_of;
use super::resource::Resource;
use crate::query::selection::{Arguments, checked_namespace};
use crate::query::views::pulse::Pulse;
use crate::query::views::watch::{ChangeType, Watch};
use crate::query::{Code, Fault};
use crate::telemetry::process_metrics;

pub struct Subscription;

#[derive(SimpleObject)]
#[graphql(name = "Change")]
struct ChangeReport {
    r#type: ChangeType,
    /// As it now is or, when it is deleted, as it last was.
    object: Option<Resource>,
}

fn count_drop(fault: &Fault) {
    let reason = match fault.code {
        Code::TooSlow => "slow",
        Code::Forbidden | Code::Unauthenticated => "forbidden",
        _ => "error",
    };
    process_metrics().subscriptions_dropped.with_label_values(&[reason]).inc();
}

/// A subscription ends with its first error.
#[async_graphql::Subscription]
impl Subscription {
    /// ADDED for each object that there is, then SYNCED, and then every change, with no gap.
    async fn watch(
        &self,
        context: &Context<'_>,
        schema: String,
        namespace: Option<String>,
        name: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        #[graphql(default)] partial: bool,
    ) -> Result<impl Stream<Item = Result<ChangeReport, Fault>> + use<>, Fault> {
        let selection =
            Arguments { schema, namespace, name, label_selector, field_selector, ready: None, partial }.parse(None)?;
        let watch = Watch::start(access_of(context), selection).await?;
        Ok(stream::try_unfold(watch, |mut watch: Watch| async {
            let (change, access) = watch.next().await.inspect_err(count_drop)?;
            let object = change.object.map(|object| Resource { access, object, parent: None });
            Ok(Some((ChangeReport { r#type: change.ty, object }, watch)))
        }))
    }

    /// 0 at once, and then a higher number, at most once a second, when something that the viewer may see has
    /// changed. It tells a dashboard when to ask again.
    async fn pulse(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
    ) -> Result<impl Stream<Item = Result<u32, Fault>> + use<>, Fault> {
        let pulse = Pulse::start(access_of(context), checked_namespace(namespace.as_deref())?).await?;
        Ok(stream::try_unfold(pulse, |mut pulse: Pulse| async {
            let number = pulse.next().await.inspect_err(count_drop)?;
            Ok(Some((number, pulse)))
        }))
    }
}
