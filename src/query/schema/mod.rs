//! The GraphQL types. Their doc comments are the schema's descriptions.
#![allow(clippy::too_many_arguments, reason = "a field's arguments are its resolver's")]

mod listing;
mod mutation;
mod resource;
mod root;
mod rule;
mod subscription;

use async_graphql::{Context, OutputType, SimpleObject};

use super::Fault;
use super::access::ViewerAccess;
use super::page::Cut;
use super::views::effects::EffectReport;
use super::views::event_types::EventTypeReport;
use super::views::verdicts::VerdictReport;
use resource::Resource;
use root::Namespace;

pub type Schema = async_graphql::Schema<root::Query, mutation::Mutation, subscription::Subscription>;

pub fn build() -> Schema {
    Schema::build(root::Query, mutation::Mutation, subscription::Subscription).limit_directives(8).finish()
}

/// With this type a fault makes the field null. Returned as a plain `Result`, it would leave the field out.
type Answer<T> = Option<Result<T, Fault>>;

async fn answer<T>(work: impl Future<Output = Result<T, Fault>>) -> Answer<T> {
    Some(work.await)
}

/// For a field that is asked of every item in a list, and may fail for each. Beyond the budget, it is just null.
fn limit_faults<T>(access: &ViewerAccess, answer: Answer<T>) -> Answer<T> {
    answer.filter(|answer| answer.is_ok() || access.budget().spend_fault())
}

/// Every request is given a `ViewerAccess` before it is executed.
fn access_of<'a>(context: &Context<'a>) -> &'a ViewerAccess {
    context.data_unchecked()
}

#[derive(SimpleObject)]
#[graphql(concrete(name = "ResourcePage", params(Resource)))]
#[graphql(concrete(name = "NamespacePage", params(Namespace)))]
#[graphql(concrete(name = "VerdictPage", params(VerdictReport)))]
#[graphql(concrete(name = "EffectPage", params(EffectReport)))]
#[graphql(concrete(name = "EventTypePage", params(EventTypeReport)))]
struct Page<T: OutputType> {
    items: Vec<T>,
    /// On all pages together.
    total: usize,
    /// The cursor to pass as `after`. Null on the last page.
    next: Option<String>,
    /// False while the mirror is incomplete, when there may be more.
    complete: bool,
}

impl<T: OutputType> Page<T> {
    fn new<U>(Cut { items, total, next }: Cut<U>, complete: bool, convert: impl Fn(U) -> T) -> Self {
        Self { items: items.into_iter().map(convert).collect(), total, next, complete }
    }
}
