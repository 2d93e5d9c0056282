//! Getting, listing, paging and counting, which work the same at the top of a query and below an object.

use std::sync::Arc;

use super::resource::Resource;
use super::{Answer, Page, sparing};
use crate::query::gate::{Gate, Seen};
use crate::query::limits::MAX_PAGE;
use crate::query::page::{Position, Rank, Window};
use crate::query::selection::{Arguments, Selection};
use crate::query::{Code, Fault};
use crate::syntax::path::Path;

pub struct Lister<'a> {
    pub gate: &'a Gate,
    pub parent: Option<&'a Resource>,
}

struct Sorted {
    objects: Vec<(Rank, Seen)>,
    is_reversed: bool,
    is_complete: bool,
}

impl Lister<'_> {
    fn parse(&self, arguments: Arguments) -> Result<Selection, Fault> {
        self.gate.budget().time_left()?;
        arguments.parse(self.parent.map(|parent| &*parent.object))
    }

    async fn answer<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Answer<T> {
        sparing(self.gate, Some(work.await))
    }

    /// As items of the answer.
    pub fn resources(&self, objects: Vec<Seen>) -> Result<Vec<Resource>, Fault> {
        if objects.len() > MAX_PAGE {
            let message = format!(
                "there are {} objects, and a list may have {MAX_PAGE}; use genericPage or subPage",
                objects.len()
            );
            return Err(Code::Limit.because(message));
        }
        self.gate.budget().spend_items(objects.len())?;
        let parent = self.parent.cloned().map(Arc::new);
        Ok(objects
            .into_iter()
            .map(|object| Resource { gate: self.gate.clone(), object, parent: parent.clone() })
            .collect())
    }

    pub async fn get(&self, arguments: Arguments) -> Answer<Resource> {
        let found = async { self.resources(self.gate.get(&self.parse(arguments)?).await?.into_iter().collect()) };
        sparing(self.gate, found.await.map(|mut one| one.pop()).transpose())
    }

    pub async fn count(&self, arguments: Arguments) -> Answer<usize> {
        self.answer(async { Ok(self.gate.select(self.parse(arguments)?).await?.0.len()) }).await
    }

    pub async fn list(&self, arguments: Arguments, sort_by: Option<String>) -> Answer<Vec<Resource>> {
        let sorted = self.sorted(arguments, sort_by).await;
        let objects = sorted.map(|sorted| sorted.objects.into_iter().map(|(_, object)| object).collect());
        sparing(self.gate, Some(objects.and_then(|objects| self.resources(objects))))
    }

    pub async fn page(
        &self,
        arguments: Arguments,
        sort_by: Option<String>,
        first: i32,
        after: Option<String>,
    ) -> Answer<Page<Resource>> {
        self.answer(async {
            let window = Window::new(first, after.as_deref())?;
            let Sorted { objects, is_reversed, is_complete } = self.sorted(arguments, sort_by).await?;
            let position = |(rank, object): &(Rank, Seen)| Position(rank.clone(), Position::of(&object.key, "").1);
            let cut = window.cut(objects, is_reversed, position);
            let items = self.resources(cut.items.into_iter().map(|(_, object)| object).collect())?;
            Ok(Page { items, total: cut.total, next: cut.next, complete: is_complete })
        })
        .await
    }

    async fn sorted(&self, arguments: Arguments, sort_by: Option<String>) -> Result<Sorted, Fault> {
        let sort_by = sort_by.unwrap_or_default();
        let (text, is_reversed) = sort_by.strip_prefix('-').map_or((&*sort_by, false), |text| (text, true));
        let path = Path::parse(text).map_err(|cause| Fault::argument("sortBy", cause))?;
        let (objects, is_complete) = self.gate.select(self.parse(arguments)?).await?;
        let rank = |object: Seen| {
            let rank = match &path {
                path if path.is(&[]) => Rank::Missing,
                path if path.is(&["metadata", "name"]) => Rank::Text(object.key.name().to_owned()),
                path => {
                    self.gate.budget().time_left().map(|_| Rank::of(path.find(&object.value()).first().copied()))?
                }
            };
            Ok((rank, object))
        };
        let mut objects = objects.into_iter().map(rank).collect::<Result<Vec<_>, Fault>>()?;
        // It is stable, so keys break ties.
        objects.sort_by(|(a, _), (b, _)| a.order(b));
        if is_reversed {
            objects.reverse();
        }
        Ok(Sorted { objects, is_reversed, is_complete })
    }
}
