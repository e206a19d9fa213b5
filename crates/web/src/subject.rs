//! The page of a Stack or a Release.

use axum::extract::{Path, State};
use furrow_api::{Phase, Run, StackKey, Subject, SubjectKind, names};
use furrow_core::Health;
use kube::ResourceExt;
use maud::{Markup, html};

use crate::access::at;
use crate::index::Kind;
use crate::layout::{self, Page};
use crate::{Dashboard, Shared, overview, run};

pub(crate) async fn stack(State(dashboard): Shared, Path(path): Path<(String, String)>) -> Page {
    page(&dashboard, SubjectKind::Stack, layout::key(path)?).await
}

pub(crate) async fn release(State(dashboard): Shared, Path(path): Path<(String, String)>) -> Page {
    page(&dashboard, SubjectKind::Release, layout::key(path)?).await
}

async fn page(dashboard: &Dashboard, kind: SubjectKind, key: StackKey) -> Page {
    let client = &dashboard.client;
    let missing = || layout::Trouble::missing(format!("There is no {kind} {key}"));
    let stack = client.find(&kind.key(key.clone())).await?.ok_or_else(missing)?;
    let plan_log = names::plan_log(&stack);
    let (runs, log) = tokio::try_join!(client.runs(&stack), client.log(&stack, &plan_log))?;
    let (status, health) = (stack.status.clone().unwrap_or_default(), Health::of_stack(&stack));
    let waiting =
        runs.last().filter(|run| run.phase() == Phase::Waiting && run.spec.decision.is_none());
    let body = html! {
        div #title {
            p .crumbs { (kind) " in " a href={ (at("/?namespace=")) (key.namespace) } { (key.namespace) } }
            h1 { (key.name) " " (layout::health(health)) }
            div class={ "notice status " (health.name()) } {
                span { (stack.ready().map_or("Not seen by a controller yet", |ready| &ready.message)) }
                @if let Some(run) = waiting { a .button.primary href=(run::link(run)) { "Review the plan" } }
            }
            @for warning in &status.warnings { p .notice.drifted { (warning) } }
        }
        dl #facts {
            div { dt { "Source" } dd { (stack.source_address().unwrap_or("Inline".into())) " " code { (stack.spec.path()) } } }
            div { dt { "Last seen" } dd { (layout::revision(status.revision.as_deref().unwrap_or("-"))) } }
            div { dt { "Last planned" } dd { (layout::revision(status.planned_revision.as_deref().unwrap_or("-"))) } }
            @if let Some(engine) = &status.engine { div { dt { "Engine" } dd { (format!("{:?} {}", engine.name, engine.version)) } } }
            @if let Some(helm) = &status.helm { div { dt { "Chart" } dd { (helm.chart) ", revision " (helm.revision) } } }
            div { dt { "Approval" } dd { (format!("{:?}", stack.spec.approval())) } }
            @if let Some(check) = &status.record.check { div { dt { "Last check" } dd { (layout::time(Some(check.at))) } } }
        }
        @if let Some(log) = log.filter(|log| log.failed || !log.complete) { (layout::log("Log of the last plan", &log)) }
        @if kind.has_state() { (layout::outputs(&status.outputs, &status.withheld_outputs)) }
        (resources(&stack, &runs))
        (neighbours(dashboard, &stack))
        (history(&runs))
    };
    Ok(layout::page(&key.name, &dashboard.user, body))
}

/// A viewer can't read the state, so without an inventory there is only what the last apply changed.
fn resources(stack: &Subject, runs: &[Run]) -> Markup {
    let status = stack.status.clone().unwrap_or_default();
    let last = runs.iter().rfind(|run| run.phase() == Phase::Applied);
    let changes = last
        .iter()
        .flat_map(|run| &run.spec.plan.changes)
        .filter(|one| !one.address.starts_with("output."));
    html! {
        section #resources {
            h2 { "Resources" @if let Some(known) = &status.record.known { " " small { (known.resources) } } }
            @for doubt in &status.in_doubt { p .notice.held { "In doubt: " code { (doubt.address) } } }
            @if !status.inventory.is_empty() {
                ul .columns { @for entry in &status.inventory { li { code { (entry.kind) "." (entry.name) } " " small { (entry.id) } } } }
            } @else if let Some(run) = last {
                p .none {
                    "Those that " a href=(run::link(run)) { "the last apply" } " changed."
                    @if stack.subject_kind().has_state() { " Set " code { "spec.inventory" } " to list all." }
                }
                ul .columns { @for change in changes { li { code { (change.address) } } } }
            } @else {
                p .none { "No apply is on record." }
            }
        }
    }
}

fn neighbours(dashboard: &Dashboard, stack: &Subject) -> Markup {
    let (tables, own) = (dashboard.index.tables(), stack.key());
    let find = |key: StackKey| tables[Kind::of(key.kind()) as usize].rows.get(&key);
    let above = Vec::from_iter(stack.dependencies().into_iter().filter_map(find));
    let below = tables
        .iter()
        .flat_map(|table| table.rows.values())
        .filter(|row| row.dependencies.contains(&own));
    html! {
        section #neighbours {
            @for (title, rows) in [("Depends on", above), ("Needed by", below.take(100).collect())] {
                @if !rows.is_empty() { h2 { (title) } (overview::table(&rows)) }
            }
        }
    }
}

fn history(runs: &[Run]) -> Markup {
    html! {
        section #history {
            h2 { "History" }
            @if runs.is_empty() { p .none { "No plan has had changes yet." } } @else {
                table .list {
                    thead { tr { th { "Run" } th { "Phase" } th { "Changes" } th { "Revision" } th { "Approval" } th { "Planned" } } }
                    tbody {
                        @for one in runs.iter().rev() {
                            tr {
                                td { a .row href=(run::link(one)) { "Run " (one.spec.number) } }
                                td { (run::phase(one)) }
                                td { (one.spec.plan.summary) }
                                td { (layout::revision(&one.spec.plan.revision)) }
                                td { @if let Some(approval) = one.approval() { (approval) (one.override_words()) } }
                                td .when { (layout::time(one.creation_timestamp().map(|time| time.0))) }
                            }
                        }
                    }
                }
            }
        }
    }
}
