//! The cached responses, and the rules that keep the newest version when responses and watch events race.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use tokio::time::Instant;

use super::Place;

/// The most bytes of answers that are kept. Those that were used longest ago go first.
const BUDGET: usize = 16 << 20;
const LARGEST: usize = 256 << 10;
/// What an entry costs beside its body.
const OVERHEAD: usize = 256;
/// A watch that has failed tries again within this time, and then either catches up or fails again.
const RECOVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
    /// The resource version, or 0 for an object that does not exist.
    pub version: u64,
}

/// The requests for one object that are on their way.
#[derive(Default)]
struct Flights {
    count: usize,
    /// The newest version that has been heard of meanwhile. An older answer is not kept.
    newest: u64,
}

#[derive(Default)]
pub(super) struct Entries {
    /// The newer of two generations. When it fills half the budget it replaces `earlier`, whose entries are
    /// dropped.
    recent: HashMap<Place, Answer>,
    earlier: HashMap<Place, Answer>,
    recent_bytes: usize,
    flights: HashMap<Place, Flights>,
    /// Each watched collection, and from when its watch is trusted.
    watches: HashMap<Place, Instant>,
}

impl Entries {
    pub fn is_watched(&self, place: &Place) -> bool {
        !place.namespace.is_empty() && self.watches.keys().any(|watched| watched.contains(place))
    }

    fn is_trusted(&self, place: &Place) -> bool {
        let now = Instant::now();
        self.watches.iter().any(|(watched, from)| watched.contains(place) && *from <= now)
    }

    /// A list does not tell what was deleted before it, so nothing from before is kept.
    pub fn watch(&mut self, collection: &Place) {
        self.clear(collection);
        self.watches.insert(collection.clone(), Instant::now());
    }

    pub fn distrust(&mut self, collection: &Place) {
        self.clear(collection);
        self.watches
            .get_mut(collection)
            .into_iter()
            .for_each(|from| *from = Instant::now() + RECOVERY);
    }

    fn clear(&mut self, collection: &Place) {
        self.recent.retain(|place, _| !collection.contains(place));
        self.earlier.retain(|place, _| !collection.contains(place));
        for (_, flights) in self.flights.iter_mut().filter(|(place, _)| collection.contains(place))
        {
            flights.newest = u64::MAX;
        }
    }

    pub fn get(&mut self, place: &Place) -> Option<Answer> {
        if !self.is_trusted(place) {
            return None;
        }
        if let Some(answer) = self.earlier.remove(place) {
            self.insert(place, answer);
        }
        self.recent.get(place).cloned()
    }

    fn remove(&mut self, place: &Place) -> Option<Answer> {
        self.recent.remove(place).or_else(|| self.earlier.remove(place))
    }

    fn insert(&mut self, place: &Place, answer: Answer) {
        if answer.body.len() > LARGEST {
            return;
        }
        if self.recent_bytes > BUDGET / 2 {
            (self.earlier, self.recent_bytes) = (std::mem::take(&mut self.recent), 0);
        }
        self.recent_bytes += answer.body.len() + OVERHEAD;
        // A copy, since the body may be a small part of a connection's buffer.
        let body = Bytes::copy_from_slice(&answer.body);
        self.recent.insert(place.clone(), Answer { body, ..answer });
    }

    /// Notes the start of a request.
    pub fn take_off(&mut self, place: &Place, is_write: bool) {
        self.flights.entry(place.clone()).or_default().count += 1;
        if is_write {
            self.remove(place);
            self.remove(&place.collection());
        }
    }

    /// Notes its end. With no answer, what became of the object is not known.
    pub fn land(&mut self, place: &Place, answer: Option<Answer>) {
        self.remove(place);
        let Some(flights) = self.flights.get_mut(place) else { return };
        let version = answer.as_ref().map_or(u64::MAX, |answer| answer.version);
        let answer = answer.filter(|_| version >= flights.newest);
        (flights.count, flights.newest) = (flights.count - 1, flights.newest.max(version));
        if flights.count == 0 {
            self.flights.remove(place);
        }
        answer.into_iter().for_each(|answer| self.insert(place, answer));
    }

    /// Takes in a watch's event. `body` gives the object as it now is, if the watch has that.
    pub fn change(
        &mut self,
        place: &Place,
        version: Option<u64>,
        body: impl FnOnce() -> Option<Bytes>,
    ) {
        let newest = version.unwrap_or(u64::MAX);
        self.outdate(&place.collection(), newest);
        if self.outdate(place, newest)
            && let Some((version, body)) = version.zip(body())
        {
            self.insert(place, Answer { status: StatusCode::OK, body, version });
        }
    }

    /// Drops an answer that is older than `version`, and says whether there was one.
    fn outdate(&mut self, place: &Place, version: u64) -> bool {
        if let Some(flights) = self.flights.get_mut(place) {
            flights.newest = flights.newest.max(version);
        }
        let known = self.recent.get(place).or(self.earlier.get(place));
        known.is_some_and(|known| known.version < version) && self.remove(place).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(end: &str) -> Place {
        Place::of(&format!("/api/v1/namespaces/shop/secrets{end}")).unwrap()
    }

    fn watched() -> Entries {
        let mut entries = Entries::default();
        entries.watch(&Place::of("/api/v1/secrets").unwrap());
        entries
    }

    fn answer(version: u64) -> Option<Answer> {
        Some(Answer { status: StatusCode::OK, body: vec![0; 1024].into(), version })
    }

    fn read(entries: &mut Entries, place: &Place, version: u64) {
        entries.take_off(place, false);
        entries.land(place, answer(version));
    }

    #[test]
    fn whatever_the_order_of_answers_and_events_no_older_version_is_served() {
        // `r` and `w` start a read and a write, a digit is an answer, `x` is none, and `A` is the event of version 1.
        for (history, served) in [
            ("r1", Some(1)),
            ("r1A", Some(1)),
            ("r1B", None),
            ("rB1", None),
            ("rB2", Some(2)),
            ("r0A", None),
            ("rA0", None),
            ("r1w", None),
            ("r1w2AB", Some(2)),
            ("r1wx", None),
            ("rw21", None),
            ("rw12", Some(2)),
            ("rwx1", None),
        ] {
            let (mut entries, object) = (watched(), place("/a"));
            for step in history.bytes() {
                match step {
                    b'r' | b'w' => entries.take_off(&object, step == b'w'),
                    b'x' => entries.land(&object, None),
                    b'0'..=b'9' => entries.land(&object, answer((step - b'0').into())),
                    _ => entries.change(&object, Some((step - b'A' + 1).into()), || None),
                }
            }
            assert_eq!(entries.get(&object).map(|answer| answer.version), served, "{history}");
        }
    }

    #[test]
    fn a_list_is_outdated_by_a_change_of_any_of_its_objects() {
        let (mut entries, list) = (watched(), place(""));
        read(&mut entries, &list, 5);
        entries.change(&place("/a"), Some(5), || None);
        assert!(entries.get(&list).is_some());
        entries.change(&place("/b"), Some(6), || None);
        assert!(entries.get(&list).is_none());
    }

    #[test]
    fn nothing_is_served_while_the_watch_is_broken_nor_from_before_its_new_list() {
        let (mut entries, object, all) =
            (watched(), place("/a"), Place::of("/api/v1/secrets").unwrap());
        entries.distrust(&all);
        read(&mut entries, &object, 1);
        assert!(entries.get(&object).is_none());
        entries.take_off(&object, false);
        entries.watch(&all);
        entries.land(&object, answer(1));
        assert!(entries.get(&object).is_none());
        read(&mut entries, &object, 1);
        assert!(entries.get(&object).is_some());
    }

    #[test]
    fn it_keeps_to_its_budget_and_keeps_what_is_in_use() {
        let (mut entries, used) = (watched(), place("/used"));
        read(&mut entries, &used, 1);
        for number in 0..3 * BUDGET / 1024 {
            read(&mut entries, &place(&format!("/{number}")), 1);
            assert!(entries.get(&used).is_some());
        }
        assert!((entries.recent.len() + entries.earlier.len()) * 1024 <= BUDGET);
    }
}
