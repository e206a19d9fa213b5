//! A shelf in a folder, through crashes, stale writers and damage.

use std::path::PathBuf;
use std::sync::Arc;

use furrow_api::{Run, RunSpec, StackKey};
use furrow_core::{Digest, Secrets, State};
use serde_json::json;

use crate::{Budget, Error, FileMirror, FolderObjects, Shelf, Store};

fn state(lineage: &str, serial: i64, output: Option<&str>) -> State {
    let outputs = output.map_or(json!({}), |value| json!({"o": {"value": value}}));
    let file = json!({"version": 4, "lineage": lineage, "serial": serial, "outputs": outputs});
    State::parse(file.to_string().into_bytes()).unwrap()
}

async fn shelf(folder: &tempfile::TempDir) -> (Shelf, PathBuf) {
    let store = Store {
        objects: Arc::new(FolderObjects::new(folder.path().join("store"))),
        mirror: Arc::new(FileMirror::new(folder.path().into())),
        budget: Budget::mib(3, 3),
        witness: None,
        environment: Arc::new(crate::SystemEnvironment),
    };
    let stack = StackKey { namespace: "n".into(), name: "s".into() };
    let shelf = store.open(&stack, "default").await.unwrap();
    let copy = shelf.mirror_name().into();
    (shelf, copy)
}

/// Text that takes about 1.4 MiB in the store.
fn noise() -> String {
    (0..40_000).map(|n: u32| Digest::of(n.to_be_bytes()).to_string()).collect()
}

/// Stores the state as the newest write of the Run.
async fn commit(shelf: &mut Shelf, state: &State, run: &str) -> Result<(), Error> {
    let spec = RunSpec {
        subject: Default::default(),
        number: 1,
        plan: Default::default(),
        decision: None,
        emergency: None,
    };
    shelf
        .update(|head| {
            head.applying = None;
            Ok(())
        })
        .await?;
    shelf.begin(&Run::new(run, spec)).await?;
    shelf.commit(state, run, jiff::Timestamp::now().as_microsecond().unsigned_abs()).await
}

#[tokio::test]
async fn a_second_follower_cannot_put_back_a_runs_earlier_write() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, _) = shelf(&folder).await;
    let last = state("a", 4, Some("last"));
    commit(&mut shelf, &last, "r").await.unwrap();
    shelf.commit(&state("a", 4, Some("partial")), "r", 1).await.unwrap();
    assert_eq!(shelf.state_digest(), Some(&last.digest));
    assert_eq!(shelf.store.objects.list().await.unwrap().len(), 2);
}

#[tokio::test]
async fn earlier_versions_keep_to_both_budgets_and_the_current_one_stays() {
    let (folder, noise) = (tempfile::tempdir().unwrap(), noise());
    let (mut shelf, _) = shelf(&folder).await;
    for serial in 0..4 {
        commit(&mut shelf, &state("a", serial, Some(&noise)), &format!("r{serial}")).await.unwrap();
    }
    for (room, expected) in [(3 << 20, vec![4, 3, 2]), (2 << 20, vec![4, 3]), (0, vec![4])] {
        shelf.store.tidy(room).await.unwrap();
        shelf.refresh().await.unwrap();
        assert_eq!(shelf.history().iter().map(|one| one.version).collect::<Vec<_>>(), expected);
    }
    assert_eq!(shelf.state().await.unwrap().unwrap().serial, 3);
}

#[tokio::test]
async fn a_blob_that_a_crash_left_is_removed_once_it_is_old() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, _) = shelf(&folder).await;
    commit(&mut shelf, &state("a", 1, None), "r").await.unwrap();
    let old = shelf.put(b"old").await.unwrap();
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(7200);
    for file in std::fs::read_dir(folder.path().join("store")).unwrap() {
        std::fs::File::open(file.unwrap().path()).unwrap().set_modified(long_ago).unwrap();
    }
    let new = shelf.put(b"new").await.unwrap();
    shelf.store.tidy(0).await.unwrap();
    assert!(shelf.get(&old).await.is_ok(), "it is from before the head");
    shelf.set(|head| head.created = jiff::Timestamp::UNIX_EPOCH).await.unwrap();
    shelf.store.tidy(0).await.unwrap();
    assert!(
        shelf.get(&old).await.is_err()
            && shelf.get(&new).await.is_ok()
            && shelf.state().await.is_ok()
    );
}

#[tokio::test]
async fn a_newer_copy_is_adopted_and_any_other_is_restored_or_held() {
    let ours = state("a", 5, Some("ours"));
    for (copy, expected) in [
        (state("a", 6, Some("newer")), Some(state("a", 6, Some("newer")))),
        (state("a", 6, None), Some(state("a", 6, None))),
        (state("a", 4, Some("older")), Some(ours.clone())),
        (state("b", 1, None), Some(ours.clone())),
        (state("b", 9, Some("another")), None),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (mut shelf, path) = shelf(&folder).await;
        commit(&mut shelf, &ours, "r").await.unwrap();
        std::fs::write(&path, copy.bytes()).unwrap();
        assert_eq!(shelf.reconcile().await.is_ok(), expected.is_some(), "{copy:?}");
        assert_eq!(shelf.state_digest(), Some(&expected.as_ref().unwrap_or(&ours).digest));
        assert_eq!(std::fs::read(&path).unwrap(), **expected.unwrap_or(copy).bytes());
    }
}

#[tokio::test]
async fn a_runs_own_earlier_write_with_the_same_serial_is_not_taken_for_a_persons() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, path) = shelf(&folder).await;
    let last = state("a", 4, Some("last"));
    for written in [&state("a", 4, Some("partial")), &last] {
        commit(&mut shelf, written, "r").await.unwrap();
        shelf.reconcile().await.unwrap();
    }
    assert_eq!(shelf.state_digest(), Some(&last.digest));
    assert_eq!(std::fs::read(path).unwrap(), **last.bytes());
}

#[tokio::test]
async fn an_unreadable_copy_is_never_taken_for_no_state() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, path) = shelf(&folder).await;
    std::fs::write(path, "{\"version\": 4, \"seri").unwrap();
    assert!(matches!(shelf.reconcile().await, Err(Error::State(_))));
}

#[tokio::test]
async fn a_stale_writer_cannot_store_an_older_state_or_another_lineage() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, _) = shelf(&folder).await;
    let mut stale = shelf.clone();
    commit(&mut shelf, &state("a", 5, None), "r1").await.unwrap();
    assert!(matches!(commit(&mut stale, &state("a", 4, None), "r2").await, Err(Error::State(_))));
    assert!(matches!(commit(&mut stale, &state("b", 6, None), "r2").await, Err(Error::State(_))));
}

#[tokio::test]
async fn large_states_come_back_whole_old_ones_go_and_damage_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, _) = shelf(&folder).await;
    for serial in 0..30 {
        commit(&mut shelf, &state("a", serial, None), &format!("r{serial}")).await.unwrap();
    }
    let large = state("a", 30, Some(&noise()));
    commit(&mut shelf, &large, "last").await.unwrap();
    assert_eq!(shelf.state().await.unwrap().unwrap().digest, large.digest);

    let files = std::fs::read_dir(folder.path().join("store")).unwrap();
    let files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1 + 19 + 2);
    let chunk = files.iter().find(|path| path.to_str().unwrap().ends_with("-1")).unwrap();
    std::fs::write(chunk, "damaged").unwrap();
    assert!(matches!(shelf.state().await, Err(Error::State(_))));
}

#[tokio::test]
async fn previous_secrets_are_remembered() {
    let folder = tempfile::tempdir().unwrap();
    let (mut shelf, _) = shelf(&folder).await;
    shelf.remember(Some(&Secrets::from_iter(["old".to_owned()]))).await.unwrap();
    let all = shelf.remember(Some(&Secrets::from_iter(["new".to_owned()]))).await.unwrap();
    assert_eq!(all.expose().collect::<Vec<_>>(), ["new", "old"]);
}

#[tokio::test]
async fn a_blob_too_large_to_read_back_is_not_stored() {
    let folder = tempfile::tempdir().unwrap();
    let (shelf, _) = shelf(&folder).await;
    // Zeros take no memory until they are touched.
    let zeros = vec![0_u8; (1 << 30) + 1];
    let error = shelf.put(&zeros).await.err().unwrap();
    assert!(error.to_string().contains("over 1024 MiB"), "{error}");
    assert_eq!(shelf.store.objects.list().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_reader_with_an_older_head_finds_no_damage() {
    let folder = tempfile::tempdir().unwrap();
    let (mut writer, _) = shelf(&folder).await;
    let (first, second) = (state("a", 1, Some("first")), state("a", 2, Some("second")));
    commit(&mut writer, &first, "r").await.unwrap();
    writer.set_outputs(&first.outputs).await.unwrap();
    let reader = writer.clone();
    // A Run's later write takes the place of its earlier one.
    writer.commit(&second, "r", u64::MAX).await.unwrap();
    writer.set_outputs(&second.outputs).await.unwrap();
    assert!(reader.outputs_as_stored().await.unwrap() == Some(second.outputs));
    assert!(matches!(reader.state().await, Err(Error::Conflict)));
}
