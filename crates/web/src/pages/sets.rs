//! StackSets, each as a table of its environments.

use axum::extract::Path;
use axum::http::Uri;
use furrow_api::StackSet;
use furrow_core::Health;
use kube::Api;
use maud::html;

use super::overview;
use crate::access::at;
use crate::index::Kind;
use crate::layout::{self, Page, Trouble};
use crate::viewer::Visit;

#[derive(Default, serde::Deserialize, serde::Serialize)]
#[serde(default)]
struct Filter {
    #[serde(deserialize_with = "layout::number")]
    page: usize,
}

pub(crate) async fn list(visit: Visit, uri: Uri) -> Page {
    let scope = visit.scope().await?;
    let mut all = Vec::from_iter(
        scope.rows(&visit.dashboard.index.tables()).filter(|row| row.kind == Kind::Set).cloned(),
    );
    all.sort_by_key(|row| row.health);
    let (rows, pager) = layout::paged(&all, layout::query::<Filter>(&uri).page, |page| {
        layout::link(&Filter { page })
    });
    let body = html! {
        div #title { h1 { "StackSets" } }
        section #rows {
            @if rows.is_empty() { div .empty { h2 { "No StackSets" } p { "One makes a Stack for each environment, and promotes a change through them." } } }
            @else { (overview::table(&Vec::from_iter(rows))) (pager) }
        }
    };
    visit.page("StackSets", body)
}

pub(crate) async fn page(visit: Visit, Path(path): Path<(String, String)>) -> Page {
    let key = layout::key(path)?;
    let set = Api::<StackSet>::namespaced(visit.client().kube().clone(), &key.namespace)
        .get_opt(&key.name)
        .await?;
    let (set, scope) = (
        set.ok_or_else(|| Trouble::missing(format!("There is no StackSet {key}")))?,
        visit.scope().await?,
    );
    let (status, order) = (
        set.status.unwrap_or_default(),
        set.spec.promotion.map(|promotion| promotion.order).unwrap_or_default(),
    );
    let is_member = |row: &&crate::index::Row| {
        row.key.namespace == key.namespace
            && row.member.as_ref().is_some_and(|(set, _)| *set == key.name)
    };
    let mut rows = Vec::from_iter(
        scope
            .rows(&visit.dashboard.index.tables())
            .filter(is_member)
            .filter_map(|row| Some((row.member.clone()?.1, row.clone()))),
    );
    rows.sort_by_key(|(environment, _)| {
        order.iter().position(|one| one == environment).unwrap_or(order.len())
    });
    let (health, ready) =
        (Health::of(&status.conditions), status.conditions.iter().find(|one| one.type_ == "Ready"));
    let body = html! {
        div #title {
            p .crumbs { "StackSet in " a href={ (at("/?namespace=")) (key.namespace) } { (key.namespace) } }
            h1 { (key.name) " " (layout::health(health)) }
            p class={ "notice " (health.name()) } { (ready.map_or("Not seen by a controller yet", |ready| &ready.message)) }
            @if !order.is_empty() { p .none { "A change goes through " (order.join(" → ")) "." } }
        }
        section #environments {
            table .list {
                thead { tr { th { "State" } th { "Environment" } th { "Running" } th { "On its way" } th { "Status" } } }
                tbody { @for (environment, row) in &rows { tr {
                    td { (layout::health(row.health)) }
                    td .name { a .row href=(row.kind.link(&row.key)) { (environment) } small { (row.key.bare()) } }
                    td .running { (layout::revision(row.running.as_deref().unwrap_or("-"))) }
                    td .coming { @if let Some(newest) = row.newest.as_ref().filter(|_| row.newest != row.running) { (layout::revision(newest)) } }
                    td { (overview::status(row)) }
                } } }
            }
        }
    };
    visit.page(&key.name, body)
}
