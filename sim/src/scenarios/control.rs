//! Suspending, cancelling and retrying.

use std::time::Duration;

use furrow_api::Phase::{Applied, Cancelled, Failed, Waiting};
use furrow_api::{Reason, names};
use serde_json::json;

use super::{HOUR, scenario};

#[test]
fn a_suspended_stack_starts_nothing_until_it_is_resumed() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        scene.settles_at(Reason::NoDrift).await;
        scene.edit(json!({"suspend": true}));
        scene.push(2);
        scene.sync();
        scene.wait(HOUR).await;
        assert!(scene.settles_at(Reason::Suspended).await.contains("furrow resume"));
        assert_eq!((scene.real(), scene.phases()), (Some(1), vec![Applied]));
        scene.edit(json!({"suspend": false}));
        scene.settles_at(Reason::NoDrift).await;
        assert_eq!(scene.real(), Some(2));
    });
}

#[test]
fn cancelling_drops_a_waiting_plan_until_a_sync() {
    scenario(json!({}), async |scene| {
        scene.settles_at(Reason::AwaitingApproval).await;
        scene.request(names::CANCEL);
        scene.wait(HOUR).await;
        scene.settles_at(Reason::Cancelled).await;
        assert_eq!((scene.status().pending_plan, scene.phases()), (None, vec![Cancelled]));
        scene.sync();
        scene.settles_at(Reason::AwaitingApproval).await;
        assert_eq!(scene.phases(), [Cancelled, Waiting]);
    });
}

#[test]
fn cancelling_between_retries_stops_them() {
    scenario(json!({"approval": "Auto", "retry": {"interval": "5m"}}), async |scene| {
        scene.world.state().cloud.is_refusing = true;
        scene.settles_at(Reason::ApplyFailed).await;
        assert!(!scene.stack().is_stalled());
        scene.request(names::CANCEL);
        scene.wait(HOUR).await;
        assert!(scene.stack().is_stalled());
        assert_eq!(scene.phases(), [Failed]);
    });
}

#[test]
fn the_wait_between_retries_doubles_up_to_its_bound_and_they_end_at_the_limit() {
    let retry = json!({"interval": "1m", "maxInterval": "3m", "limit": 4});
    scenario(json!({"approval": "Auto", "retry": retry}), async |scene| {
        scene.world.state().cloud.is_refusing = true;
        scene.wait(HOUR).await;
        let starts =
            Vec::from_iter(scene.runs().into_iter().filter_map(|run| run.status?.started_at));
        let minutes = starts.windows(2).map(|pair| pair[1].duration_since(pair[0]).as_mins());
        assert_eq!(Vec::from_iter(minutes), [1, 2, 3, 3]);
        assert!(scene.stack().is_stalled());
        scene.world.state().cloud.is_refusing = false;
        scene.sync();
        scene.settles_at(Reason::NoDrift).await;
    });
}

#[test]
fn failed_applies_push_no_good_one_out_of_the_history() {
    scenario(json!({"approval": "Auto", "historyLimit": 2}), async |scene| {
        scene.settles_at(Reason::NoDrift).await;
        scene.world.state().cloud.is_refusing = true;
        scene.edit(json!({"retry": {"limit": 4}}));
        scene.push(2);
        scene.wait(Duration::from_secs(900)).await;
        assert_eq!(scene.status().record.applies, 6);
        assert_eq!(scene.phases(), [Applied, Failed, Failed]);
        assert_eq!(scene.world.state().api.diffs.len(), 3);
    });
}
