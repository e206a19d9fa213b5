//! Who the viewer is taken for, and what they may do.

use axum::response::Html;
use maud::html;

use crate::access::at;
use crate::layout::{self, Page, Updates};
use crate::viewer::{Right, Visit};

pub(crate) async fn page(visit: Visit) -> Page {
    let (viewer, namespaces) = (&visit.viewer, visit.scope().await?.namespaces());
    let approves = viewer.where_may(Right::APPROVE, namespaces.clone()).await?;
    let edits = viewer.where_may(Right("patch", "stacks"), namespaces.clone()).await?;
    let word = |may: bool| if may { "Yes" } else { "No" };
    let body = html! {
        div #title { p .crumbs { "Kubernetes takes you for" } h1 { (viewer.name) } }
        section #groups {
            h2 { "Groups" }
            @if viewer.groups.is_empty() { p .none { "None." } } @else { ul .columns { @for group in &viewer.groups { li { code { (group) } } } } }
        }
        section #rights {
            h2 { "Rights" }
            @if namespaces.is_empty() { p .none { "You may see nothing yet. Ask for the role furrow-viewer." } } @else {
                table {
                    thead { tr { th { "You see" } th { "Approve" } th { "Edit" } } }
                    tbody { @for one in &namespaces { tr { th scope="row" { (one) } td { (word(approves.contains(one))) } td { (word(edits.contains(one))) } } } }
                }
            }
        }
        @if viewer.is_signed_in { form #leave method="post" action=(at("/sign-out")) data-then=(at("/signed-out")) { button #sign-out { "Sign out" } } }
        (layout::outcome())
    };
    visit.page("Account", body)
}

/// What a page that is not live fetches, to learn of a sign-out or of a cluster that is silent.
pub(crate) async fn alive(visit: Visit) -> Html<String> {
    Html(
        html! { main { (layout::stale(visit.dashboard.index.silence().as_deref())) } }
            .into_string(),
    )
}

pub(crate) async fn signed_out() -> Html<String> {
    let body = html! { section #trouble .empty { h1 { "Signed out" } a #sign-in .button.primary href=(at("/")) { "Sign in" } } };
    layout::page("Signed out", None, Updates::Never, None, body)
}
