//! What approves a plan, and what does not.

use furrow_api::Phase::{Applied, Rejected, Reported, Superseded, Waiting};
use furrow_api::Reason::{self, AwaitingApproval, AwaitingWindow, NoDrift, PlanOnly};
use furrow_api::{ApprovalRoute, Verdict};
use furrow_store::Environment;
use serde_json::json;

use super::{HOUR, scenario};

#[test]
fn an_approval_left_in_the_spec_approves_no_changed_input_and_no_repeated_drift() {
    scenario(json!({}), async |scene| {
        scene.settles_at(AwaitingApproval).await;
        scene.edit(json!({"approvePlan": scene.status().pending_plan}));
        scene.settles_at(NoDrift).await;
        assert_eq!(scene.runs()[0].approval().unwrap().via, ApprovalRoute::Spec);

        scene.push(2);
        scene.settles_at(AwaitingApproval).await;
        scene.push(1);
        scene.settles_at(NoDrift).await;

        scene.change_by_hand(9);
        scene.sync();
        scene.settles_at(AwaitingApproval).await;
        scene.edit(json!({"approvePlan": scene.status().pending_plan}));
        scene.settles_at(NoDrift).await;
        scene.change_by_hand(9);
        scene.sync();
        scene.settles_at(AwaitingApproval).await;
        assert_eq!(scene.phases(), [Applied, Superseded, Applied, Waiting]);
        assert_eq!(scene.real(), Some(9));
    });
}

#[test]
fn an_old_plan_that_comes_out_otherwise_is_not_applied() {
    scenario(json!({"approval": "Auto", "maxPlanAge": "1s"}), async |scene| {
        scene.settles_at(NoDrift).await;
        scene.edit(json!({"approval": "Manual"}));
        scene.push(2);
        scene.settles_at(AwaitingApproval).await;
        scene.change_by_hand(9);
        scene.approve();
        scene.settles_at(AwaitingApproval).await;
        assert_eq!((scene.real(), scene.phases()), (Some(9), vec![Applied, Superseded, Waiting]));
        assert!(scene.runs()[1].message().contains("no longer the same"));
    });
}

#[test]
fn auto_unless_deleting_waits_only_for_a_plan_that_removes_something() {
    scenario(json!({"approval": "AutoUnlessDeleting"}), async |scene| {
        scene.settles_at(NoDrift).await;
        scene.push(2);
        scene.settles_at(NoDrift).await;
        scene.world.state().api.wanted.clear();
        scene.sync();
        assert!(scene.settles_at(AwaitingApproval).await.contains("because it removes something"));
        assert_eq!(scene.real(), Some(2));
    });
}

#[test]
fn under_never_an_id_in_the_spec_approves_nothing() {
    scenario(json!({"approval": "Never"}), async |scene| {
        scene.settles_at(PlanOnly).await;
        scene.edit(json!({"approvePlan": scene.runs()[0].spec.plan.id}));
        scene.sync();
        scene.settles_at(PlanOnly).await;
        assert_eq!((scene.real(), scene.phases()), (None, vec![Reported]));
    });
}

#[test]
fn a_rejected_plan_is_not_offered_again_until_an_input_changes() {
    scenario(json!({}), async |scene| {
        scene.settles_at(AwaitingApproval).await;
        scene.person.decide(Verdict::Reject);
        scene.wait(HOUR).await;
        assert!(scene.settles_at(Reason::Rejected).await.contains("rejected by person"));
        scene.push(2);
        scene.settles_at(AwaitingApproval).await;
        assert_eq!(scene.phases(), [Rejected, Waiting]);
    });
}

#[test]
fn a_plan_that_is_approved_in_a_freeze_outlasts_a_sync_and_is_applied_when_that_ends() {
    scenario(json!({}), async |scene| {
        scene.settles_at(AwaitingApproval).await;
        let end = scene.world.now() + HOUR;
        scene.person.freeze(HOUR);
        scene.approve();
        scene.sync();
        let message = scene.settles_at(AwaitingWindow).await;
        let cause = scene.status().record.cause.unwrap().summary;
        assert!(cause.contains("in a freeze of the Policy freeze") && message.starts_with(&cause));
        assert!(message.contains("furrow override") && !cause.contains("furrow override"));
        scene.wait(HOUR).await;
        scene.settles_at(NoDrift).await;
        assert_eq!(scene.phases(), [Applied]);
        assert!(scene.runs()[0].status.as_ref().unwrap().started_at >= Some(end));
    });
}
