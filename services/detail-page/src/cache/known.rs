use fastbloom::BloomFilter;
use parking_lot::RwLock;

/// About three bytes a sale, against the hundred that its slug and a map's slot would take.
const FALSE_POSITIVES: f64 = 0.000_01;
const ROOM_FOR_NEW_SALES: usize = 100_000;

/// A Bloom filter of every slug. It may admit one that doesn't exist, but never hides one that
/// does: while it could be missing a new sale, it admits everything.
#[derive(Default)]
pub struct Known(RwLock<Option<BloomFilter>>);

impl Known {
    pub fn may_exist(&self, slug: &str) -> bool {
        self.0.read().as_ref().is_none_or(|filter| filter.contains(slug))
    }

    pub fn insert(&self, slug: &str) {
        if let Some(filter) = &mut *self.0.write() {
            filter.insert(slug);
        }
    }

    pub fn replace<'a>(&self, slugs: impl ExactSizeIterator<Item = &'a str>) {
        let mut filter = BloomFilter::with_false_pos(FALSE_POSITIVES)
            .expected_items(slugs.len() + ROOM_FOR_NEW_SALES);
        for slug in slugs {
            filter.insert(slug);
        }
        *self.0.write() = Some(filter);
    }

    pub fn distrust(&self) {
        *self.0.write() = None;
    }
}
