//! The waiting plans of one revision. Those with the same diff are shown, and approved, as one.

use axum::http::Uri;
use furrow_api::{PlanId, Run, StackKey, Subject};
use furrow_core::diff::Diff;
use futures::{StreamExt, stream};
use kube::ResourceExt;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{inbox, run};
use crate::access::at;
use crate::changes;
use crate::layout::{self, Page, Updates};
use crate::viewer::Visit;

/// The most plans on the page, and the most changes of one that is reviewed with others.
pub(crate) const MOST: usize = 100;
const AT_ONCE: usize = 8;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Filter {
    revision: String,
}

pub(crate) fn link(revision: &str) -> String {
    at(&format!("/review{}", layout::link(&Filter { revision: revision.into() })))
}

/// Reads the waiting Run and its diff. The plan id and the engine's text are removed from the diff, so that it can
/// be compared with those of other Stacks.
async fn read(visit: &Visit, key: StackKey) -> Option<((Run, Subject), Option<Diff>)> {
    let (run, stack) =
        run::find(visit, &key).await.ok().filter(|(run, stack)| run::is_open(run, stack))?;
    let diff = visit
        .client()
        .diff(&stack, &run)
        .await
        .ok()
        .filter(|diff| diff.omitted == 0 && diff.changes.len() <= MOST);
    Some((
        (run, stack),
        diff.map(|diff| Diff { plan: PlanId::default(), engine_text: None, ..diff }),
    ))
}

pub(crate) async fn page(visit: Visit, uri: Uri) -> Page {
    let (Filter { revision }, mut rows) = (layout::query(&uri), inbox::to_approve(&visit).await?);
    rows.retain(|row| row.newest.as_ref() == Some(&revision));
    rows.sort_by(|one, other| one.key.cmp(&other.key));
    let keys = Vec::from_iter(rows.iter().take(MOST).filter_map(|row| {
        Some(StackKey { namespace: row.key.namespace.clone(), name: row.waiting.clone()? })
    }));
    let found: Vec<_> =
        stream::iter(keys).map(|key| read(&visit, key)).buffered(AT_ONCE).collect().await;
    let (mut groups, mut apart) = (Vec::<(Diff, Vec<_>)>::new(), Vec::new());
    for (one, diff) in found.into_iter().flatten() {
        match (groups.iter_mut().find(|(known, _)| Some(known) == diff.as_ref()), diff) {
            (Some((_, members)), _) => members.push(one),
            (None, Some(diff)) => groups.push((diff, vec![one])),
            (None, None) => apart.push(one),
        }
    }
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let body = html! {
        div #title { p .crumbs { "The plans that you can approve" } h1 { (layout::revision(&revision)) } }
        (layout::outcome())
        @if groups.is_empty() && apart.is_empty() { p #none .empty { "None waits for you." } }
        @for (diff, members) in &groups { (group(diff, members)) }
        @if !apart.is_empty() { section #apart { h2 { "To be reviewed on their own pages" } (links(&apart)) } }
        @if rows.len() > MOST { p #more .none { (rows.len() - MOST) " more follow, once these are decided." } }
    };
    visit.page_with(Updates::OnDemand, "Review", body)
}

fn links(members: &[(Run, Subject)]) -> Markup {
    html! {
        ul .columns { @for (run, stack) in members {
            li { a .row href=(run::link(run)) { (stack.name_any()) } small { (run.spec.plan.title()) " " (run.spec.plan.id) " in " (stack.key().namespace) } (run::conditions(stack)) }
        } }
    }
}

fn group(diff: &Diff, members: &[(Run, Subject)]) -> Markup {
    let plans = Vec::from_iter(
        members.iter().map(|(run, _)| format!("{}/{}", StackKey::of(run), run.spec.plan.id)),
    );
    html! {
        section .group id={ "plan-" (members[0].0.spec.plan.id) } {
            h2 { @if members.len() > 1 { (members.len()) " plans with the same changes: " } (diff.summary) }
            (links(members))
            (super::run::verdicts(&diff.verdicts))
            (changes::whole(diff))
            form .notice.status.waiting.decision method="post" action=(at("/review")) {
                span { @if diff.summary.is_deleting() { strong { "It removes something. " } } "An approval covers exactly these plans, once." }
                input type="hidden" name="plans" value=(plans.join(" "));
                label { "Reason, if any " input name="reason" maxlength="256" autocomplete="off"; }
                label { "To approve, type " code { (plans.len()) } " " input name="confirm" size="3" required pattern=(plans.len()) autocomplete="off" title="The number of plans"; }
                button .primary { "Approve" }
            }
        }
    }
}
