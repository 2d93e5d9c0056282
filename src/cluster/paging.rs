//! How many objects to ask for in a page of a listing. The API server counts objects, and memory goes by bytes.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::object::Kind;

const MAX_OBJECTS: usize = 500;
const USUAL_BYTES: usize = 4 << 20;
/// A page that passes this is given up, and asked for again with fewer objects.
const MAX_BYTES: usize = 24 << 20;

/// The size with which each kind's listing begins: the smallest that its last listing needed.
#[derive(Default)]
pub struct PageSizes(Mutex<HashMap<Kind, usize>>);

/// The page size of one listing.
pub struct Paging {
    pub objects: usize,
    smallest_needed: usize,
}

impl PageSizes {
    pub fn begin(&self, kind: &Kind) -> Paging {
        Paging { objects: self.0.lock().get(kind).copied().unwrap_or(MAX_OBJECTS), smallest_needed: MAX_OBJECTS }
    }

    pub fn end(&self, kind: &Kind, paging: &Paging) {
        self.0.lock().insert(kind.clone(), paging.smallest_needed);
    }
}

impl Paging {
    /// One object is read whatever its size.
    pub fn max_bytes(&self) -> usize {
        if self.objects == 1 { usize::MAX } else { MAX_BYTES }
    }

    pub fn note_page_too_large(&mut self) {
        self.objects = self.objects.div_ceil(32);
        self.smallest_needed = self.smallest_needed.min(self.objects);
    }

    pub fn note_page(&mut self, objects: usize, bytes: usize) {
        let fitting = if objects == 0 { MAX_OBJECTS } else { (objects * USUAL_BYTES / bytes).clamp(1, MAX_OBJECTS) };
        self.smallest_needed = self.smallest_needed.min(fitting);
        // It grows by degrees, because large objects are often not far from each other.
        self.objects = fitting.min(self.objects * 4);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_shrink_for_large_objects_and_grow_again_when_those_have_gone() {
        let sizes = PageSizes::default();
        let mut paging = sizes.begin(Kind::broker());
        paging.note_page(500, 500 * 2000);
        assert_eq!(paging.objects, 500);
        paging.note_page_too_large();
        paging.note_page(paging.objects, paging.objects * 900_000);
        sizes.end(Kind::broker(), &paging);

        let mut paging = sizes.begin(Kind::broker());
        let asked = [(); 5].map(|()| {
            let objects = paging.objects;
            paging.note_page(objects, objects * 2000);
            objects
        });
        assert_eq!(asked, [4, 16, 64, 256, 500]);
        sizes.end(Kind::broker(), &paging);
        assert_eq!(sizes.begin(Kind::broker()).objects, 500);
    }
}
