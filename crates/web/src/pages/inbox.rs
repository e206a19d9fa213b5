//! What waits for this viewer.

use std::collections::BTreeMap;

use furrow_core::Health;
use maud::html;

use super::{overview, review};
use crate::index::{Kind, Row};
use crate::layout::{self, Page};
use crate::viewer::{Right, Visit};

/// The most rows of each list.
const MOST: usize = 100;

/// The rows whose plans the viewer may approve, and has not. The oldest is first.
pub(crate) async fn to_approve(visit: &Visit) -> Result<Vec<Row>, layout::Trouble> {
    let is_wanted =
        |row: &Row| row.waiting.is_some() && !row.approvers.contains(&visit.viewer.name);
    with_right(visit, Right::APPROVE, is_wanted).await
}

async fn with_right(
    visit: &Visit,
    right: Right,
    is_wanted: impl Fn(&Row) -> bool,
) -> Result<Vec<Row>, layout::Trouble> {
    let scope = visit.scope().await?;
    let mut rows = Vec::from_iter(
        scope.rows(&visit.dashboard.index.tables()).filter(|row| is_wanted(row)).cloned(),
    );
    let allowed = visit
        .viewer
        .where_may(right, rows.iter().map(|row| row.key.namespace.clone()).collect())
        .await?;
    rows.retain(|row| allowed.contains(&row.key.namespace));
    rows.sort_by_key(|row| row.since);
    Ok(rows)
}

pub(crate) async fn page(visit: Visit) -> Page {
    let (plans, mut stuck) = (to_approve(&visit).await?, Vec::new());
    for kind in Kind::ALL {
        let is_stuck =
            |row: &Row| row.kind == kind && row.health <= Health::Held && row.waiting.is_none();
        stuck.extend(with_right(&visit, Right("patch", kind.plural()), is_stuck).await?);
    }
    let mut revisions = BTreeMap::<&str, usize>::new();
    plans
        .iter()
        .filter_map(|row| row.newest.as_deref())
        .for_each(|revision| *revisions.entry(revision).or_default() += 1);
    let list = |id: &str, title: &str, rows: &[Row]| {
        html! {
            section id=(id) {
                h2 { (title) " " small { (rows.len()) } }
                @if rows.is_empty() { p .none { "None." } } @else { (overview::table(&Vec::from_iter(rows.iter().take(MOST)))) }
                @if rows.len() > MOST { p .none { "These are the first " (MOST) "." } }
            }
        }
    };
    let body = html! {
        div #title { h1 { "Inbox" } }
        section #together {
            @for (revision, count) in revisions.into_iter().filter(|(_, count)| *count > 1).take(MOST) {
                div .notice.status.waiting {
                    span { (count) " plans come of " (layout::revision(revision)) "." }
                    a .button.primary href=(review::link(revision)) { "Review them together" }
                }
            }
        }
        (list("plans", "Plans that you can approve", &plans))
        (list("stuck", "Failing or held, where you can edit", &stuck))
    };
    visit.page("Inbox", body)
}
