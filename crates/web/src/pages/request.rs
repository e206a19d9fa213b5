//! The page of a ResourceRequest.

use axum::extract::Path;
use furrow_api::{ResourceRequest, StackKey};
use furrow_core::{Health, Log};
use kube::Api;
use maud::html;

use crate::access::at;
use crate::index::Kind;
use crate::layout::{self, Page, Trouble};
use crate::viewer::Visit;

pub(crate) async fn page(visit: Visit, Path(path): Path<(String, String)>) -> Page {
    let key = layout::key(path)?;
    let api = Api::<ResourceRequest>::namespaced(visit.client().kube().clone(), &key.namespace);
    let request = api
        .get_opt(&key.name)
        .await?
        .ok_or_else(|| Trouble::missing(format!("There is no request {key}")))?;
    let (status, mut log) = (request.status.unwrap_or_default(), Log::default());
    status.log.iter().for_each(|line| log.push(line));
    let (health, ready) =
        (Health::of(&status.conditions), status.conditions.iter().find(|one| one.type_ == "Ready"));
    let platform =
        status.context.as_ref().map(|context| context.platform.clone()).unwrap_or_default();
    let body = html! {
        div #title {
            p .crumbs { "Request in " a href={ (at("/?namespace=")) (key.namespace) } { (key.namespace) } }
            h1 { (key.name) " " (layout::health(health)) }
            p class={ "notice " (health.name()) } { (ready.map_or("Not seen by a controller yet", |ready| &ready.message)) }
        }
        dl #facts {
            div { dt { "Type" } dd { (request.spec.kind) } }
            div { dt { "Class" } dd { (request.spec.class.as_deref().unwrap_or("default")) } }
            @if let Some(context) = &status.context {
                div { dt { "Application" } dd { (context.app) } }
                div { dt { "Environment" } dd { (context.env) } }
            }
            @if let Some(secret) = &status.secret { div { dt { "Secret" } dd { code { (secret) } } } }
        }
        @if !status.log.is_empty() { (layout::log("Log", &log)) }
        (layout::outputs(&status.outputs, &status.withheld_outputs))
        section #resources {
            h2 { "Resources" }
            @if status.resources.is_empty() { p .none { "None." } } @else {
                table .list {
                    thead { tr { th { "Resource" } th { "Status" } th { "Definition" } th { "Needs" } th { "History" } } }
                    tbody {
                        @for one in &status.resources {
                            tr {
                                td { code { (one.resource) } }
                                td { (one.reason) }
                                td { (one.definition.as_deref().unwrap_or("-")) }
                                td { (one.needs.join(", ")) }
                                td { @if let Some(name) = &one.stack {
                                    @let key = StackKey { namespace: platform.clone(), name: name.clone() };
                                    a .row href=(Kind::of(key.kind()).link(&key)) { (name) }
                                } }
                            }
                        }
                    }
                }
            }
        }
    };
    visit.page(&key.name, body)
}
