//! The providers' schemas that runners have learned, kept for the other runners of their namespace.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// The most memory that they take, compressed. Those unused for the longest go first.
const BUDGET: usize = 32 << 20;
/// What an entry counts for beside its bytes, which it may share with others.
const ENTRY: usize = 512;

#[derive(Default)]
pub(crate) struct Schemas(Mutex<VecDeque<Entry>>);

struct Entry {
    namespace: String,
    key: String,
    gzip: Arc<[u8]>,
}

impl Schemas {
    pub fn get(&self, namespace: &str, key: &str) -> Option<Arc<[u8]>> {
        let mut entries = self.0.lock();
        let place = entries.iter().position(|one| one.namespace == namespace && one.key == key)?;
        let entry = entries.remove(place)?;
        let gzip = entry.gzip.clone();
        entries.push_back(entry);
        Some(gzip)
    }

    /// The namespace is that of the runner's order, so no runner can reach the entries of another.
    pub fn add(&self, namespace: &str, key: String, gzip: Vec<u8>) {
        if gzip.len() > BUDGET / 4 || key.len() > ENTRY / 2 {
            return;
        }
        let mut entries = self.0.lock();
        entries.retain(|one| one.namespace != namespace || one.key != key);
        let same = entries.iter().find(|one| *one.gzip == *gzip).map(|one| one.gzip.clone());
        entries.push_back(Entry {
            namespace: namespace.into(),
            key,
            gzip: same.unwrap_or_else(|| gzip.into()),
        });
        let share = |one: &Entry| ENTRY + one.gzip.len() / Arc::strong_count(&one.gzip);
        while entries.iter().map(share).sum::<usize>() > BUDGET {
            entries.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_only_for_its_namespace_and_equal_ones_take_their_room_once() {
        let (schemas, large) = (Schemas::default(), BUDGET / 5);
        (0..20).for_each(|number| schemas.add(&number.to_string(), "aws".into(), vec![0; large]));
        assert!(schemas.get("0", "aws").is_some() && schemas.get("other", "aws").is_none());
        (1..=5).for_each(|byte| schemas.add("greedy", byte.to_string(), vec![byte; large]));
        assert!(schemas.get("greedy", "1").is_none() && schemas.get("greedy", "5").is_some());
    }
}
