//! Getting, listing, paging and counting, which work the same at the top of a query and below an object.

use std::sync::Arc;

use super::resource::Resource;
use super::{Answer, Page, limit_faults};
use crate::query::access::{ViewerAccess, VisibleObject};
use crate::query::limits::MAX_PAGE;
use crate::query::page::{Position, Rank, Window};
use crate::query::selection::{Arguments, Selection};
use crate::query::views::objects;
use crate::query::{Code, Fault};
use crate::syntax::path::Path;

pub struct Lister<'a> {
    pub access: &'a ViewerAccess,
    pub parent: Option<&'a Resource>,
}

struct RankedObject {
    rank: Rank,
    object: VisibleObject,
}

struct SortedObjects {
    objects: Vec<RankedObject>,
    is_reversed: bool,
    is_complete: bool,
}

impl Lister<'_> {
    fn parse(&self, arguments: Arguments) -> Result<Selection, Fault> {
        self.access.budget().time_left()?;
        arguments.parse(self.parent.map(|parent| &*parent.object))
    }

    async fn answer<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Answer<T> {
        limit_faults(self.access, Some(work.await))
    }

    /// Makes the objects items of the answer, and charges the budget for them.
    pub fn resources(&self, objects: Vec<VisibleObject>) -> Result<Vec<Resource>, Fault> {
        if objects.len() > MAX_PAGE {
            let message = format!(
                "there are {} objects, and a list may have {MAX_PAGE}; use genericPage or subPage",
                objects.len()
            );
            return Err(Code::Limit.because(message));
        }
        self.access.budget().spend_items(objects.len())?;
        let parent = self.parent.cloned().map(Arc::new);
        let resource = |object| Resource { access: self.access.clone(), object, parent: parent.clone() };
        Ok(objects.into_iter().map(resource).collect())
    }

    pub async fn get(&self, arguments: Arguments) -> Answer<Resource> {
        let found = async {
            let object = objects::get(self.access, &self.parse(arguments)?).await?;
            Ok(self.resources(object.into_iter().collect())?.pop())
        };
        limit_faults(self.access, found.await.transpose())
    }

    pub async fn count(&self, arguments: Arguments) -> Answer<usize> {
        self.answer(async {
            let selected = objects::select(self.access, self.parse(arguments)?).await?;
            Ok(selected.objects.len())
        })
        .await
    }

    pub async fn list(&self, arguments: Arguments, sort_by: Option<String>) -> Answer<Vec<Resource>> {
        self.answer(async {
            let sorted = self.sorted(arguments, sort_by).await?;
            self.resources(sorted.objects.into_iter().map(|ranked| ranked.object).collect())
        })
        .await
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
            let SortedObjects { objects, is_reversed, is_complete } = self.sorted(arguments, sort_by).await?;
            let position = |ranked: &RankedObject| Position::ranked(ranked.rank.clone(), &ranked.object.key);
            let cut = window.cut(objects, is_reversed, position);
            let items = self.resources(cut.items.into_iter().map(|ranked| ranked.object).collect())?;
            Ok(Page { items, total: cut.total, next: cut.next, complete: is_complete })
        })
        .await
    }

    async fn sorted(&self, arguments: Arguments, sort_by: Option<String>) -> Result<SortedObjects, Fault> {
        let sort_by = sort_by.unwrap_or_default();
        let is_reversed = sort_by.starts_with('-');
        let path = sort_by.strip_prefix('-').unwrap_or(&sort_by);
        let path = Path::parse(path).map_err(|cause| Fault::argument("sortBy", cause))?;
        let selected = objects::select(self.access, self.parse(arguments)?).await?;
        let mut objects = Vec::with_capacity(selected.objects.len());
        for object in selected.objects {
            objects.push(RankedObject { rank: self.rank(&object, &path)?, object });
        }
        // The sort is stable, so keys break ties.
        objects.sort_by(|a, b| a.rank.order(&b.rank));
        if is_reversed {
            objects.reverse();
        }
        Ok(SortedObjects { objects, is_reversed, is_complete: selected.is_complete })
    }

    /// The empty path and the name need no parsing of the object.
    fn rank(&self, object: &VisibleObject, path: &Path) -> Result<Rank, Fault> {
        if path.is(&[]) {
            return Ok(Rank::Missing);
        }
        if path.is(&["metadata", "name"]) {
            return Ok(Rank::Text(object.key.name().to_owned()));
        }
        self.access.budget().time_left()?;
        Ok(Rank::of(path.find(&object.value()).first().copied()))
    }
}
