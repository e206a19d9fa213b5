//! Which changes of a Stack's state people are notified of: each once, however often it is retried.

use furrow_api::{Notice, Topic};

use crate::Health;

/// Counts a notification, and returns its id. A reconcile that is tried again gives the same one.
pub fn next_id(record: &mut furrow_api::Record, uid: &str, topic: Topic) -> String {
    let count = record.notices.get_or_insert(0);
    *count += 1;
    furrow_api::names::short_hash(&[uid, &format!("{count} {topic:?} {}", record.runs)], 32)
}

/// Brings `last` up to date, and returns what to notify of.
pub fn advance(
    last: &mut Option<Notice>,
    health: Health,
    last_run: Option<&String>,
) -> Option<Topic> {
    let topic = match health {
        Health::Failing => Topic::Failed,
        Health::Held => Topic::Held,
        Health::Waiting => Topic::Waiting,
        Health::Drifted => Topic::Drifted,
        Health::Working | Health::Suspended => return None,
        Health::Ready => return last.take().filter(|last| last.troubled).map(|_| Topic::Recovered),
    };
    let run = last_run.filter(|_| topic == Topic::Waiting).cloned();
    let troubled = topic != Topic::Waiting || last.as_ref().is_some_and(|last| last.troubled);
    let now = Notice { topic, run, troubled };
    (last.replace(now.clone()) != Some(now)).then_some(topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topics(states: &[(Health, u8)]) -> Vec<Topic> {
        let mut last = None;
        let each =
            |(health, run): &(Health, u8)| advance(&mut last, *health, Some(&run.to_string()));
        states.iter().filter_map(each).collect()
    }

    #[test]
    fn a_retry_says_nothing_new_and_only_trouble_is_followed_by_a_recovery() {
        use Health::{Failing, Ready, Waiting, Working};
        let retries = [
            (Failing, 0),
            (Working, 0),
            (Failing, 1),
            (Waiting, 1),
            (Working, 1),
            (Ready, 1),
            (Ready, 1),
        ];
        assert_eq!(topics(&retries), [Topic::Failed, Topic::Waiting, Topic::Recovered]);
        assert_eq!(
            topics(&[(Waiting, 1), (Waiting, 1), (Waiting, 2), (Ready, 0)]),
            [Topic::Waiting; 2]
        );
    }
}
