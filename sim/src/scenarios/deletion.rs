//! Deleting a Stack or one of its Runs, and leaving a state behind.

use std::time::Duration;

use furrow_api::{Phase, Reason};
use serde_json::json;

use super::{HOUR, NO_FAULTS, Scene, scenario};
use crate::faults::{Fault, Faults};
use crate::history;

/// Whether the Stack, its resource, its outputs and the copy of its state are still there.
async fn remains(scene: &Scene) -> [bool; 4] {
    scene.wait(Duration::from_secs(30)).await;
    let (has_stack, has_resource) = (scene.person.stack().is_some(), scene.real().is_some());
    let state = scene.world.state();
    [has_stack, has_resource, state.api.outputs.is_some(), !state.storage.copies.is_empty()]
}

async fn delete_under(scene: &Scene, approval: &str, destroys: bool) {
    scene.settles_at(Reason::NoDrift).await;
    scene.edit(json!({"approval": approval}));
    scene.person.delete(destroys);
}

#[test]
fn a_stack_that_keeps_its_resources_goes_at_once_and_its_state_is_listed() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        delete_under(scene, "Auto", false).await;
        assert_eq!(remains(scene).await, [false, true, true, true]);
        assert_eq!(scene.world.state().api.orphans.len(), 1);
    });
}

#[test]
fn under_auto_a_destroy_leaves_nothing() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        delete_under(scene, "Auto", true).await;
        assert_eq!(remains(scene).await, [false; 4]);
    });
}

#[test]
fn under_any_mode_that_needs_a_person_a_destroy_waits_for_one() {
    for approval in ["Manual", "AutoUnlessDeleting"] {
        scenario(json!({"approval": "Auto"}), async move |scene| {
            delete_under(scene, approval, true).await;
            scene.wait(HOUR).await;
            assert!(scene.settles_at(Reason::AwaitingApproval).await.starts_with("Destroy plan"));
            assert_eq!(remains(scene).await, [true; 4]);
            scene.approve();
            assert_eq!(remains(scene).await, [false; 4]);
        });
    }
}

#[test]
fn under_never_a_destroy_waits_until_the_resources_are_to_be_kept() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        delete_under(scene, "Never", true).await;
        let message = scene.settles_at(Reason::PlanOnly).await;
        assert!(
            message.starts_with("The deletion waits") && message.ends_with("set onDelete to Keep")
        );
        scene.edit(json!({"onDelete": "Keep"}));
        assert_eq!(remains(scene).await, [false, true, true, true]);
    });
}

#[test]
fn whichever_write_fails_a_run_that_is_deleted_in_its_apply_leaves_no_lock() {
    let play = |faults| {
        history::run_script(1, faults, false, async |world| {
            let mut scene = Scene::new(world, &json!({"approval": "Auto"}));
            for _ in 0..10_000 {
                if scene.phases().contains(&Phase::Applying) {
                    break;
                }
                scene.wait(Duration::from_millis(10)).await;
            }
            scene.person.delete_run();
            history::await_ready(&mut scene.person).await;
        })
    };
    for write in 0..play(NO_FAULTS).totals.writes {
        for fault in Fault::ALL {
            assert_eq!(
                play(Faults::AtWrite(write, fault)).broken,
                None,
                "{fault:?} at write {write}"
            );
        }
    }
}

#[test]
fn a_state_that_is_left_and_taken_back_within_one_reconcile_is_not_listed() {
    scenario(json!({"approval": "Auto"}), async |scene| {
        scene.settles_at(Reason::NoDrift).await;
        scene.edit(json!({"state": {"name": "other"}}));
        for _ in 0..10_000 {
            if !scene.world.state().api.orphans.is_empty() {
                break;
            }
            scene.wait(Duration::from_millis(1)).await;
        }
        assert_eq!(scene.world.state().api.orphans.len(), 1);
        scene.edit(json!({"state": null}));
        scene.settles_at(Reason::NoDrift).await;
        assert_eq!(scene.world.state().api.orphans.len(), 0);
    });
}
