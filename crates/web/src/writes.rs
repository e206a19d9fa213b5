//! What the forms do. Each acts as its sender, so the API server decides who may.

use axum::extract::Path;
use axum::http::{StatusCode, Uri};
use furrow_api::{Operation, Run, StackKey, Subject, Suspension, Verdict};
use furrow_client::Request;
use furrow_core::recovery::doubt::Answer;
use furrow_core::recovery::state_operation::{Answers, Reply, StateOperation};
use kube::ResourceExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::layout::{self, Trouble};
use crate::pages::{run, subject};
use crate::viewer::Visit;

/// What to tell the sender, if the page won't.
type Done = Result<String, Trouble>;

fn bad(why: impl Into<String>) -> Trouble {
    Trouble(StatusCode::BAD_REQUEST, why.into())
}

fn read<T: DeserializeOwned>(body: &str) -> Result<T, Trouble> {
    serde_json::from_str(body).map_err(|error| bad(format!("the form can't be read: {error}")))
}

fn nothing_done(Trouble(code, why): Trouble) -> Trouble {
    Trouble(code, format!("Nothing was done: {why}"))
}

/// The Run, if it still waits with this plan.
async fn waiting(visit: &Visit, key: &StackKey, plan: &str) -> Result<(Run, Subject), Trouble> {
    let (run, stack) = run::find(visit, key).await?;
    // A later Run may have the same plan, under other rules.
    if visit.client().waiting(&stack, Some(plan)).await?.uid() != run.uid() {
        return Err(Trouble(StatusCode::CONFLICT, "this Run is superseded".into()));
    }
    Ok((run, stack))
}

#[derive(Deserialize)]
struct Decision {
    plan: String,
    verdict: Verdict,
    #[serde(default)]
    confirm: String,
    reason: Option<String>,
    /// Set if the page has said that an approval goes ahead of a dependency.
    ahead: Option<String>,
}

pub(crate) async fn decide(visit: Visit, Path(path): Path<(String, String)>, body: String) -> Done {
    let decide = async {
        let form: Decision = read(&body)?;
        let (run, stack) = waiting(&visit, &layout::key(path)?, &form.plan).await?;
        if form.verdict == Verdict::Approve && form.confirm != run::confirmation(&run) {
            return Err(bad(format!(
                "to approve, type {}, the start of the plan's id",
                run::confirmation(&run)
            )));
        }
        let ahead_of = if form.ahead.is_some() { stack.awaited() } else { &[] };
        visit.client().decide(&stack, &run, form.verdict, ahead_of, form.reason.as_deref()).await?;
        Ok(String::new())
    };
    decide.await.map_err(nothing_done)
}

#[derive(Deserialize)]
struct Approvals {
    /// `NAMESPACE/RUN/PLAN` for each, with spaces between.
    plans: String,
    confirm: String,
    reason: Option<String>,
}

/// Approves plans that were reviewed together. None is, if any no longer waits.
pub(crate) async fn approve_all(visit: Visit, body: String) -> Done {
    let (form, mut all): (Approvals, _) = (read(&body)?, Vec::new());
    for one in form.plans.split(' ').take(crate::pages::review::MOST) {
        let [namespace, run, plan] = Vec::from_iter(one.split('/'))[..] else {
            return Err(bad("the form names no plan"));
        };
        all.push(
            waiting(&visit, &layout::key((namespace.into(), run.into()))?, plan)
                .await
                .map_err(nothing_done)?,
        );
    }
    if form.confirm != all.len().to_string() {
        return Err(nothing_done(bad(format!(
            "to approve, type {}, the number of plans",
            all.len()
        ))));
    }
    for (done, (run, stack)) in all.iter().enumerate() {
        let decided = visit
            .client()
            .decide(stack, run, Verdict::Approve, &[], form.reason.as_deref())
            .await
            .map_err(Trouble::from);
        decided.map_err(|Trouble(code, why)| {
            Trouble(code, format!("{done} were approved, but not {}: {why}", stack.key()))
        })?;
    }
    Ok(format!("You have approved {} plans.", all.len()))
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "camelCase")]
enum Action {
    Sync,
    Suspend { reason: Option<String> },
    Resume,
    Cancel,
    Rollback { reason: Option<String> },
    Release { reason: Option<String> },
    Import { address: String, import: String },
    Create { address: String },
    Forget { address: String },
    PushRescued,
    DropRescued,
    AcceptState,
}

pub(crate) async fn act(
    visit: Visit,
    uri: Uri,
    Path(path): Path<(String, String)>,
    body: String,
) -> Done {
    let (action, stack, client) =
        (read(&body)?, subject::find(&visit, &uri, path).await?, visit.client());
    let request = async |request, words: &str| {
        Ok(client.request(&stack, &request).await.map(|_| words.to_owned())?)
    };
    let answer = |address, answer| {
        StateOperation::Recover(Answers { doubts: vec![(address, answer)], ..Answers::default() })
    };
    let rescued =
        |push| StateOperation::Recover(Answers { push_rescued: Some(push), ..Answers::default() });
    let asked = match action {
        Action::Sync => {
            return request(Request::Sync(Operation::default()), "You have asked for a plan.")
                .await;
        }
        Action::Suspend { reason } => {
            return request(
                Request::Suspend(Suspension { reason: reason.unwrap_or_default(), until: None }),
                "",
            )
            .await;
        }
        Action::Resume => return request(Request::Resume, "").await,
        Action::Cancel => return request(Request::Cancel, "You have asked it to stop.").await,
        Action::Rollback { reason } => StateOperation::Rollback { to: None, reason },
        Action::Release { reason } => StateOperation::ReleaseRollback { reason },
        Action::Import { address, import } => answer(address, Answer::Import(import)),
        Action::Create { address } => answer(address, Answer::Create),
        Action::Forget { address } => answer(address, Answer::Forget),
        Action::PushRescued => rescued(true),
        Action::DropRescued => rescued(false),
        Action::AcceptState => {
            StateOperation::Recover(Answers { accept_state: true, ..Answers::default() })
        }
    };
    Ok(match client.state_operation(&stack, &asked, &[], std::future::pending()).await?.0 {
        Reply::Said(did) => format!("You have {did}."),
        _ => "Your answer is taken.".into(),
    })
}
