//! The page of a Run, and the decision on it. A Run's plan never changes, and the form names both.

use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::Redirect;
use furrow_api::{Dependency, Phase, RuleResult, Ruling, Run, StackKey, Subject, Verdict, names};
use furrow_core::Log;
use furrow_core::diff::Diff;
use kube::{Api, ResourceExt};
use maud::{Markup, html};
use serde::Deserialize;

use crate::access::at;
use crate::index::Kind;
use crate::layout::{self, Page, Trouble};
use crate::{Dashboard, Shared, changes};

pub(crate) fn link(run: &Run) -> String {
    at(&format!("/runs/{}", StackKey::of(run)))
}

pub(crate) fn phase(run: &Run) -> Markup {
    let class = match run.phase() {
        Phase::Reported if Ruling::denial(&run.spec.plan.verdicts).is_some() => {
            return layout::badge("held", "Denied");
        }
        Phase::Waiting => "waiting",
        Phase::Applying => "working",
        Phase::Applied => "ready",
        Phase::Failed => "failing",
        Phase::Reported => "drifted",
        Phase::Cancelled | Phase::Rejected | Phase::Superseded => "suspended",
    };
    layout::badge(class, &format!("{:?}", run.phase()))
}

async fn find(dashboard: &Dashboard, key: &StackKey) -> Result<(Run, Subject), Trouble> {
    let api = Api::<Run>::namespaced(dashboard.client.kube().clone(), &key.namespace);
    let gone = || {
        Trouble::missing(format!("There is no Run {key}. Only the newest of each Stack are kept"))
    };
    let run = api.get_opt(&key.name).await?.ok_or_else(gone)?;
    let stack = dashboard.client.find(&names::subject_of(&run).ok_or_else(gone)?).await?;
    let stack = stack
        .filter(|stack| stack.uid().as_ref() == Some(&run.spec.subject.uid))
        .ok_or_else(gone)?;
    Ok((run, stack))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    /// Whether to show the engine's own text in place of Furrow's diff.
    engine: bool,
}

pub(crate) async fn page(
    State(dashboard): Shared,
    Path(path): Path<(String, String)>,
    uri: Uri,
) -> Page {
    let (key, client) = (layout::key(path)?, &dashboard.client);
    let ((run, stack), log) = (find(&dashboard, &key).await?, names::log(&key.name));
    let (diff, log) = tokio::join!(client.diff(&stack, &run), client.log(&stack, &log));
    let (plan, log, kind) =
        (&run.spec.plan, log?.unwrap_or_default(), Kind::of(stack.subject_kind()));
    let view: View = layout::query(&uri);
    let what = plan.title();
    let body = html! {
        div #title {
            p .crumbs { "Run " (run.spec.number) " of " a href=(kind.link(&stack.key())) { (stack.name_any()) } " in " (key.namespace) }
            h1 { (what) " " code { (plan.id) } " " (phase(&run)) }
        }
        dl #facts {
            div { dt { "Changes" } dd { (plan.summary) } }
            div { dt { "Revision" } dd { (layout::revision(&plan.revision)) } }
            div { dt { "Planned" } dd { (layout::time(run.creation_timestamp().map(|time| time.0))) } }
            @if let Some(operation) = &plan.operation { div { dt { "Operation" } dd { (operation) } } }
            @if let Some(emergency) = &run.spec.emergency { div { dt { "Override" } dd { (emergency.by) ": " (emergency.reason) } } }
        }
        section #progress aria-live="polite" { (progress(&run, &stack, &log, diff.is_ok())) }
        p #refusal .notice.failing role="alert" {}
        section #verdicts {
            @for verdict in &plan.verdicts {
                @let class = match verdict.result { RuleResult::Passed => "ready", RuleResult::ApprovalRequired => "waiting", _ => "held" };
                p class={ "verdict " (class) } { (verdict) }
            }
        }
        // While it applies, the log is what a person watches.
        @if run.approval().is_some() { (layout::log("Log", &log)) }
        @if diff.as_ref().is_ok_and(|diff| diff.engine_text.is_some()) {
            nav #views aria-label="Views of the plan" {
                a href=(link(&run)) aria-current=[(!view.engine).then_some("page")] { "Diff" }
                a #engine-view href={ (link(&run)) "?engine=true" } aria-current=[view.engine.then_some("page")] { "The engine's text" }
            }
        }
        @match &diff {
            Ok(Diff { engine_text: Some(text), .. }) if view.engine => (changes::engine_text(text)),
            Ok(diff) => (changes::render(diff, &layout::query(&uri), &log)),
            Err(error) => p #changes .notice.failing { "The changes can't be shown: " (error) },
        }
        @if run.approval().is_none() { (layout::log("Log", &log)) }
    };
    Ok(layout::page(
        &format!("Run {} of {}", run.spec.number, stack.name_any()),
        &dashboard.user,
        body,
    ))
}

/// What a person types to approve. No click can do that, and it fits no other plan of the Stack but by chance.
fn confirmation(run: &Run) -> String {
    format!("{:.4}", run.spec.plan.id)
}

/// A plan that is not `shown` can only be rejected.
fn progress(run: &Run, stack: &Subject, log: &Log, shown: bool) -> Markup {
    let (summary, said) = (run.spec.plan.summary, stack.ready().map_or("", |ready| &ready.message));
    let total = summary.create + summary.update + 2 * summary.replace + summary.delete;
    let newest = stack
        .status
        .as_ref()
        .and_then(|status| status.last_run.as_ref())
        .filter(|name| **name != run.name_any());
    html! {
        @match (run.phase(), &run.spec.decision) {
            (Phase::Waiting, None) => form #decision .notice.status.waiting method="post" action=(link(run)) {
                @if !stack.awaited().is_empty() {
                    p #ahead { "Approving applies this plan without waiting for " (Dependency::listed(stack.awaited())) "." }
                    input type="hidden" name="ahead" value="true";
                }
                span {
                    @if summary.is_deleting() { strong { "It removes something. " } }
                    "An approval covers exactly this plan, once."
                }
                input type="hidden" name="plan" value=(run.spec.plan.id);
                @if shown {
                    label { "Reason, if any " input name="reason" maxlength="256" autocomplete="off"; }
                    label { "To approve, type " code { (confirmation(run)) } " "
                        input #confirm name="confirm" size="5" required pattern=(confirmation(run)) autocomplete="off" autocapitalize="off" spellcheck="false" title="The start of this plan's id";
                    }
                    button #approve .primary name="verdict" value="Approve" { "Approve" }
                }
                button #reject name="verdict" value="Reject" formnovalidate { "Reject" }
            },
            (Phase::Waiting, Some(decision)) => p .notice.working { "Decided by " (decision.by) ". " (said) },
            (Phase::Applying, _) => div .notice.working {
                p { (run.message()) }
                progress max=(total.max(1)) value=(log.done) aria-label="Progress" {}
                p { (log.done) " done" @if !log.running.is_empty() { ". Now: " code { (log.running.join(", ")) } } }
            },
            (Phase::Applied, _) => p .notice.ready { (run.message()) },
            (Phase::Failed, _) => p .notice.failing { (run.message()) },
            (Phase::Reported, _) if Ruling::denial(&run.spec.plan.verdicts).is_some() => p .notice.held { "A rule denies this plan, so it can't be approved." },
            (Phase::Reported, _) => p .notice.drifted { "This plan is only shown, and can't be approved." },
            (phase, _) => div .notice.status {
                span { (format!("{phase:?}")) ": " (run.message()) "." }
                @if let Some(name) = newest { a #newest .button href={ (at("/runs/")) (stack.key().namespace) "/" (name) } { "See the newest plan" } }
            },
        }
    }
}

#[derive(Deserialize)]
struct Form {
    plan: String,
    verdict: Verdict,
    #[serde(default)]
    confirm: String,
    #[serde(default)]
    reason: String,
    /// Whether the page has said that an approval goes ahead of a dependency.
    #[serde(default)]
    ahead: bool,
}

pub(crate) async fn decide(
    State(dashboard): Shared,
    Path(path): Path<(String, String)>,
    body: String,
) -> Result<Redirect, Trouble> {
    let refused =
        |code, why: &dyn std::fmt::Display| Trouble(code, format!("Nothing was done: {why}"));
    let decide = async {
        let form: Form = serde_urlencoded::from_str(&body).map_err(|_| {
            Trouble(StatusCode::BAD_REQUEST, "the form lacks a plan or a verdict".into())
        })?;
        let (run, stack) = find(&dashboard, &layout::key(path)?).await?;
        // A later Run may have the same plan, under other rules.
        if dashboard.client.waiting(&stack, Some(&form.plan)).await?.uid() != run.uid() {
            return Err(Trouble(StatusCode::CONFLICT, "this Run is superseded".into()));
        }
        if form.verdict == Verdict::Approve && form.confirm != confirmation(&run) {
            let why =
                format!("to approve, type {}, the start of the plan's id", confirmation(&run));
            return Err(Trouble(StatusCode::BAD_REQUEST, why));
        }
        Ok(dashboard
            .client
            .decide(
                &run,
                form.verdict,
                if form.ahead { stack.awaited() } else { &[] },
                Some(&form.reason),
            )
            .await?)
    };
    let run = decide.await.map_err(|Trouble(code, why)| refused(code, &why))?;
    Ok(Redirect::to(&link(&run)))
}
