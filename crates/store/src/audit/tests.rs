use furrow_core::Digest;
use furrow_core::audit::Event;
use jiff::SignedDuration;

use super::*;
use crate::{Budget, FileMirror, FolderObjects, SystemEnvironment};

fn key() -> StackKey {
    StackKey { namespace: "shop".into(), name: "db".into() }
}

fn entry(number: i64, days_ago: i64) -> Entry {
    let time = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
    let entry = Entry::new(key(), format!("id-{number}"), Event::Approved, "someone", "", time);
    Entry { diff_digest: Some(format!("diff-{number}")), ..entry }
}

/// A store whose one trail has an entry for each of the last 500 days, each with a diff of 1 kB.
async fn store(folder: &tempfile::TempDir) -> Store {
    let store = Store {
        objects: Arc::new(FolderObjects::new(folder.path().into())),
        mirror: Arc::new(FileMirror::new(folder.path().into())),
        budget: Budget::mib(1, 1),
        serial_notes: None,
        catalogs: Default::default(),
        environment: Arc::new(SystemEnvironment),
    };
    for number in (1..=500).step_by(5) {
        let noise = String::from_iter(
            (0..32).map(|part| Digest::of(format!("{number} {part}")).to_string()),
        );
        let entries =
            Vec::from_iter((number..number + 5).map(|number| entry(number, 500 - number)));
        store
            .trail(&key())
            .record(&entries, Some(&Stored::Plain(noise)), 0, Timestamp::now())
            .await
            .unwrap();
    }
    store
}

async fn all(store: &Store) -> Listing {
    store.trail(&key()).read(None, true, 0).await.unwrap()
}

#[tokio::test]
async fn entries_are_kept_once_and_in_order_and_a_lost_segment_or_head_shows() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(&folder).await;
    let trail = store.trail(&key());
    let again = trail.record(&[entry(500, 0)], None, 500, Timestamp::now()).await.unwrap();
    assert_eq!(again[0].number, 500);
    let listing = all(&store).await;
    assert!(listing.entries.iter().map(|entry| entry.number).eq(1..=500));
    assert_eq!((listing.gaps.len(), listing.diffs.len()), (0, 100));
    let month = trail.read(Some(entry(0, 30).time), false, 0).await.unwrap();
    assert_eq!((month.entries[0].number, month.gaps.len()), (401, 0));

    let (head, _) = trail.head().await.unwrap().unwrap();
    store.objects.delete(&head.segments[1].entries_key(&trail.name)).await.unwrap();
    assert_eq!(all(&store).await.gaps, ["entries 101 to 200 are missing"]);
    store.objects.delete(&trail.name).await.unwrap();
    assert_eq!(trail.read(None, false, 500).await.unwrap().gaps, ["entries 1 to 500 are missing"]);
    trail.record(&[entry(501, 0)], None, 500, Timestamp::now()).await.unwrap();
    assert_eq!(all(&store).await.gaps, ["entries 1 to 500 are missing"]);
}

#[tokio::test]
async fn old_entries_expire_and_over_the_budget_every_diff_goes_before_an_entry_does() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = store(&folder).await;
    let mut left = async |bytes: u64| {
        store.budget.audit.bytes = bytes;
        store.tidy(0).await.unwrap();
        let listing = all(&store).await;
        assert!(listing.gaps.is_empty(), "{:?}", listing.gaps);
        assert_eq!(listing.entries.last().unwrap().number, 500);
        (listing.entries.len(), listing.diffs.len())
    };
    assert_eq!(left(1 << 20).await, (400, 80));
    let (entries, diffs) = left(90_000).await;
    assert!(entries == 400 && (1..80).contains(&diffs), "{entries} and {diffs}");
    let (entries, diffs) = left(15_000).await;
    assert!((1..400).contains(&entries) && diffs == 0, "{entries} and {diffs}");
}

#[tokio::test]
async fn a_redacted_diff_leaves_the_store_for_good_and_the_chain_stays_whole() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(&folder).await;
    let trail = store.trail(&key());
    for number in [1, 496] {
        let digest = format!("diff-{number}");
        let diff = all(&store).await.diffs[&digest].clone().unwrap();
        trail.redact(&digest).await.unwrap();
        let again = Entry { id: format!("again-{number}"), ..entry(number, 0) };
        trail.record(&[again], Some(&diff), 0, Timestamp::now()).await.unwrap();
        for key in store.objects.list().await.unwrap().keys() {
            let bytes = decompress(&store.objects.get(key).await.unwrap().unwrap().bytes, MAX_BLOB)
                .unwrap();
            assert!(!String::from_utf8(bytes).unwrap().contains(diff.text()), "{key}");
        }
        let listing = all(&store).await;
        assert!(listing.diffs[&digest].is_none() && listing.gaps.is_empty());
    }
}
