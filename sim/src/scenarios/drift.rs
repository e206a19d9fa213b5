//! What becomes of changes that are made by hand.

use furrow_api::Phase::{Applied, Reported, Waiting};
use furrow_api::Reason::{AwaitingApproval, DriftDetected, DriftIgnored, NoDrift};
use serde_json::json;

use super::{HOUR, scenario};

#[test]
fn under_auto_drift_is_found_and_repaired_with_nobody_asking() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        scene.settles_at(NoDrift).await;
        scene.change_by_hand(9);
        scene.wait(HOUR).await;
        assert_eq!((scene.real(), scene.phases()), (Some(1), vec![Applied, Applied]));
        assert!(scene.runs()[1].spec.plan.drift);
    });
}

#[test]
fn under_manual_drift_waits_in_one_run_however_often_it_is_found() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        scene.settles_at(NoDrift).await;
        scene.edit(json!({"approval": "Manual"}));
        scene.change_by_hand(9);
        scene.wait(3 * HOUR).await;
        assert!(scene.settles_at(AwaitingApproval).await.starts_with("Drift found"));
        assert_eq!((scene.real(), scene.phases()), (Some(9), vec![Applied, Waiting]));
    });
}

#[test]
fn under_report_drift_is_only_shown_and_a_changed_input_still_applies() {
    scenario(json!({"approval": "Auto", "drift": "Report"}), async |scene| {
        scene.settles_at(NoDrift).await;
        scene.change_by_hand(9);
        scene.wait(HOUR).await;
        scene.sync();
        scene.settles_at(DriftDetected).await;
        assert_eq!((scene.real(), scene.phases()), (Some(9), vec![Applied, Reported]));
        assert_eq!(scene.status().pending_plan, None);
        scene.push(2);
        scene.settles_at(NoDrift).await;
        assert_eq!(scene.real(), Some(2));
    });
}

#[test]
fn under_ignore_even_a_sync_leaves_drift_alone() {
    scenario(json!({"approval": "Auto", "drift": "Ignore"}), async |scene| {
        scene.settles_at(NoDrift).await;
        scene.change_by_hand(9);
        scene.wait(HOUR).await;
        scene.settles_at(NoDrift).await;
        scene.sync();
        assert_eq!(scene.settles_at(DriftIgnored).await, "Drift found and ignored");
        assert_eq!((scene.real(), scene.phases()), (Some(9), vec![Applied]));
    });
}
