use std::path::Path;

use serde_json::json;

use super::*;

fn git(folder: &Path, args: &[&str]) {
    let mut command = std::process::Command::new("git");
    command.current_dir(folder).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    assert!(command.args(args).output().unwrap().status.success());
}

async fn checkout(sources: &Sources, git: serde_json::Value) -> Result<Checkout, Problem> {
    let stack = StackKey { namespace: "n".into(), name: git.to_string() };
    sources
        .checkout(
            &stack,
            &serde_json::from_value(json!({"git": git})).unwrap(),
            &Access { grant: None, pinned: &HostKeys::default() },
            Freshness::Now,
        )
        .await
}

#[tokio::test]
async fn branches_tags_and_commits_share_one_snapshot_with_every_file_as_committed() {
    let (origin, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let url = origin.path();
    std::fs::write(url.join("é b.tf"), "a\r\n").unwrap();
    std::fs::write(url.join("empty"), "").unwrap();
    std::fs::write(url.join(".gitattributes"), "* export-ignore").unwrap();
    git(url, &["init", "-b", "trunk"]);
    git(url, &["add", "."]);
    git(url, &["commit", "-m", "first"]);
    git(url, &["tag", "-a", "v1", "-m", "v1"]);
    let sources = Sources::new(cache.path().into(), LocalPaths::Allowed, Waker::new().0);

    let head = checkout(&sources, json!({"url": url})).await.unwrap();
    let commit = head.commit.clone().unwrap();
    assert_eq!(head.revision, format!("trunk@sha1:{commit}"));
    assert_eq!(head.snapshot.file("é b.tf").unwrap().read().unwrap(), b"a\r\n");
    for (field, value) in [("branch", "trunk"), ("tag", "v1"), ("commit", &commit)] {
        let other = checkout(&sources, json!({"url": url, field: value})).await.unwrap();
        assert!(Arc::ptr_eq(&other.snapshot, &head.snapshot), "{field}");
    }
    let missing = checkout(&sources, json!({"url": url, "branch": "main"})).await.err().unwrap();
    assert!(missing.message.ends_with("It has: trunk"), "{missing}");
}

#[tokio::test]
async fn a_pull_requests_commit_is_no_source_until_a_branch_has_it() {
    let (origin, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (url, reference) = (origin.path(), "refs/pull/1/head");
    git(url, &["init", "-b", "trunk"]);
    git(url, &["commit", "--allow-empty", "-m", "first"]);
    git(url, &["commit", "--allow-empty", "-m", "proposed"]);
    git(url, &["update-ref", reference, "HEAD"]);
    git(url, &["reset", "HEAD~"]);
    let head = std::fs::read_to_string(url.join(".git").join(reference)).unwrap();
    let sources = Sources::new(cache.path().into(), LocalPaths::Allowed, Waker::new().0);

    let (trunk, pinned) = (json!({"url": url}), json!({"url": url, "commit": head.trim()}));
    let stack = StackKey { namespace: "n".into(), name: trunk.to_string() };
    let base = checkout(&sources, trunk).await.unwrap();
    let proposal =
        crate::Proposal { number: 1, reference: reference.into(), head: head.trim().into() };
    sources.merged((&stack, 0), &base, &proposal).await.unwrap();
    let problem = checkout(&sources, pinned.clone()).await.err().unwrap();
    assert_eq!(problem.reason, Reason::RevisionNotFound, "{problem}");

    git(url, &["reset", reference]);
    git(url, &["commit", "--allow-empty", "-m", "later"]);
    assert_eq!(checkout(&sources, pinned).await.unwrap().commit, Some(proposal.head));
}

#[tokio::test]
async fn a_commit_at_a_detached_head_is_a_source() {
    let (origin, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let url = origin.path();
    git(url, &["init", "-b", "trunk"]);
    git(url, &["commit", "--allow-empty", "-m", "first"]);
    git(url, &["checkout", "--detach"]);
    git(url, &["commit", "--allow-empty", "-m", "as a pipeline has it"]);
    let head = std::fs::read_to_string(url.join(".git/HEAD")).unwrap();
    let sources = Sources::new(cache.path().into(), LocalPaths::Allowed, Waker::new().0);
    let found = checkout(&sources, json!({"url": url, "commit": head.trim()})).await.unwrap();
    assert_eq!(found.commit.as_deref(), Some(head.trim()));
}

#[tokio::test]
async fn local_paths_are_refused_where_there_are_tenants() {
    let cache = tempfile::tempdir().unwrap();
    let sources = Sources::new(cache.path().into(), LocalPaths::Refused, Waker::new().0);
    for url in ["/srv/git/infra", "file:///srv/git/infra", "../infra", "./a:b"] {
        let problem = checkout(&sources, json!({"url": url})).await.err().unwrap();
        assert_eq!(problem.reason, Reason::InvalidSpec, "{url}");
    }
}

#[tokio::test]
async fn the_copy_is_packed_as_commits_arrive_and_keeps_those_that_no_branch_has() {
    let (origin, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (url, mut first) = (origin.path(), None);
    let (source, sources) = (
        json!({"url": url}),
        Sources::new(cache.path().into(), LocalPaths::Allowed, Waker::new().0),
    );
    git(url, &["init", "-b", "trunk"]);
    git(url, &["commit", "--allow-empty", "-m", "first"]);
    for number in 0..16 {
        std::fs::write(url.join("main.tf"), number.to_string()).unwrap();
        git(url, &["add", "."]);
        git(url, &["commit", "--amend", "-m", "again"]);
        first = first.or(checkout(&sources, source.clone()).await.unwrap().commit);
    }
    let stack = StackKey { namespace: "n".into(), name: source.to_string() };
    let copy = sources.repository(&stack).await.unwrap().remote.git.clone();
    let packed =
        async { while !copy.ask(&["count-objects"]).await.unwrap().starts_with(b"0 objects") {} };
    tokio::time::timeout(std::time::Duration::from_secs(60), packed).await.unwrap();
    assert!(copy.has_commit(&first.unwrap()).await);
}
