//! The forms on a Stack's page. Each is offered only to those who may send it.

use furrow_api::{DoubtStatus, Phase, Reason, Run, Subject};
use jiff::Timestamp;
use maud::{Markup, html};

use crate::index::Kind;
use crate::layout::Trouble;
use crate::viewer::{Right, Visit};

pub(crate) async fn render(
    visit: &Visit,
    stack: &Subject,
    runs: &[Run],
) -> Result<Markup, Trouble> {
    let (key, kind, status) =
        (stack.key(), Kind::of(stack.subject_kind()), stack.status.clone().unwrap_or_default());
    if !visit.viewer.may(Right("patch", kind.plural()), &key.namespace).await? {
        return Ok(
            html! { p #controls .none { "To sync, suspend or roll it back, you need the role furrow-editor in " (key.namespace) "." } },
        );
    }
    let (may_hand_over, link) =
        (visit.viewer.may(Right::HAND_OVER, &key.namespace).await?, kind.link(&key));
    let is_active =
        runs.last().is_some_and(|run| matches!(run.phase(), Phase::Waiting | Phase::Applying))
            || stack.ready().is_some_and(|ready| Reason::Planning.is(&ready.reason));
    let has_earlier = runs.iter().filter(|run| run.phase() == Phase::Applied).count() > 1;
    let has_conflict = stack.is_stalled()
        && stack.ready().is_some_and(|ready| Reason::StateConflict.is(&ready.reason));
    let is_recovering = stack.ready().is_some_and(|ready| Reason::Recovering.is(&ready.reason));
    let has_rescued = status.state.as_ref().is_some_and(|state| state.rescued);
    Ok(html! {
        form #controls .status method="post" action=(link) {
            button #sync name="do" value="sync" { "Sync" }
            @if stack.is_suspended(Timestamp::now()) { button #resume name="do" value="resume" { "Resume" } } @else { button #suspend name="do" value="suspend" { "Suspend" } }
            @if is_active { button #cancel name="do" value="cancel" data-ask="Stop what it is doing or waiting for?" { "Cancel" } }
            @if may_hand_over && has_earlier { button #rollback name="do" value="rollback" data-ask="Plan a return to what was applied before?" { "Roll back" } }
            @if may_hand_over && status.record.rollback.is_some() { button #release name="do" value="release" { "End the rollback" } }
            input name="reason" maxlength="256" aria-label="Reason" placeholder="Why you suspend or roll back" autocomplete="off";
        }
        @if may_hand_over && !is_recovering && (has_rescued || has_conflict || !status.in_doubt.is_empty()) {
            section #recovery {
                h2 { "Recovery" }
                @if has_rescued {
                    form .notice.status.held method="post" action=(link) {
                        span { "The last apply's state could not be written, and Furrow has kept it." }
                        button name="do" value="pushRescued" data-ask="Write the kept state over the one that is there?" { "Push it" }
                        button name="do" value="dropRescued" data-ask="Drop the kept state for good?" { "Drop it" }
                    }
                } @else if has_conflict {
                    form .notice.status.held method="post" action=(link) {
                        span { "The state is not the one that Furrow knew." }
                        button name="do" value="acceptState" data-ask="Go on with the state as it is found?" { "Accept it" }
                    }
                }
                @for one in &status.in_doubt { (doubt(one, &link)) }
            }
        }
    })
}

fn doubt(doubt: &DoubtStatus, link: &str) -> Markup {
    html! {
        form .notice.status.held.doubt method="post" action=(link) {
            span {
                code { (doubt.address) } " may have been made, and is in no state. " (doubt.note)
                @if !doubt.lost_secrets.is_empty() { " Its generated secret (" (doubt.lost_secrets.join(", ")) ") is lost." }
            }
            input type="hidden" name="address" value=(doubt.address);
            input name="import" required aria-label="Its id" placeholder="Its id" autocomplete="off";
            button name="do" value="import" { "Import it" }
            button name="do" value="create" formnovalidate data-ask="It does not exist, so a plan may make it?" { "Make it" }
            button name="do" value="forget" formnovalidate data-ask="Leave whatever exists unmanaged?" { "Forget it" }
        }
    }
}
