//! Asking a Stack's plan webhooks.

use std::collections::BTreeMap;
use std::fs;

use furrow_api::{PlanWebhook, Reason};
use furrow_core::{Json, Problem, Template};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Identity, StatusCode};

use super::Execution;

/// The most bytes of an answer.
const MAX_ANSWER: usize = 1 << 20;
/// The most keys in `planAt`, each of which nests the body deeper.
const MAX_KEYS: usize = 64;

impl Execution<'_> {
    /// Fails unless each accepts the plan, which is the engine's JSON.
    pub(crate) async fn ask_webhooks(
        &self,
        hooks: &[PlanWebhook],
        plan: &[u8],
    ) -> Result<(), Problem> {
        for hook in hooks {
            let answer = tokio::select! {
                why = self.task.stop.requested() => return Err(why),
                answer = self.ask(hook, plan) => answer,
            };
            // A query may have a token.
            let name = hook.url.split('?').next().unwrap_or_default();
            answer.and_then(|answer| judge(hook, &answer)).map_err(|why| {
                self.report.error(Reason::PlanRefused, &format!("The webhook {name} {why}"))
            })?;
            self.report.text(&format!("The webhook {name} accepts the plan"));
        }
        Ok(())
    }

    async fn ask(&self, hook: &PlanWebhook, plan: &[u8]) -> Result<Json, String> {
        let broke = |error: reqwest::Error| {
            format!("can't be asked: {}", furrow_http::cause(&error.without_url()))
        };
        let pem = |name: &str| {
            fs::read_to_string(self.folder.module().join(hook.tls_folder.as_ref()?).join(name)).ok()
        };
        let authority = BTreeMap::from_iter(pem("ca.crt").map(|pem| ("ca.crt".to_owned(), pem)));
        // The plan has secrets, and is for this address alone.
        let mut client =
            furrow_http::client_with(&authority).map_err(broke)?.redirect(Policy::none());
        if let Some((certificate, key)) = pem("tls.crt").zip(pem("tls.key")) {
            client = client.identity(
                Identity::from_pem(format!("{certificate}\n{key}").as_bytes()).map_err(broke)?,
            );
        }
        let request =
            client.build().map_err(broke)?.post(&hook.url).timeout(hook.timeout.duration());
        let request = request.header(CONTENT_TYPE, "application/json").body(body(hook, plan)?);
        let mut response = request.send().await.map_err(broke)?;
        if response.status() != StatusCode::OK {
            return Err(format!("answered {}", response.status()));
        }
        let bytes = furrow_http::body(&mut response, MAX_ANSWER).await.map_err(broke)?;
        let bytes = bytes.ok_or("answered with over 1 MiB, the limit")?;
        match serde_json::from_slice(&bytes) {
            Ok(answer @ Json::Object(_)) => Ok(answer),
            _ => Err("answered with no JSON object".into()),
        }
    }
}

fn body(hook: &PlanWebhook, plan: &[u8]) -> Result<Vec<u8>, String> {
    let Some(mut body) = hook.body.as_ref().map(Json::from) else { return Ok(plan.into()) };
    if let Some(path) = &hook.plan_at {
        if path.split('.').count() > MAX_KEYS {
            return Err(format!("has a planAt of over {MAX_KEYS} keys, the limit"));
        }
        let mut place = &mut body;
        for key in path.split('.') {
            let Json::Object(fields) = place else {
                return Err(format!("has no object in its body that can take {path}"));
            };
            place = fields.entry(key.into()).or_insert(Json::Object(BTreeMap::new()));
        }
        *place = serde_json::from_slice(plan)
            .map_err(|_| "can't be sent a plan that is nested so deep")?;
    }
    Ok(body.to_string().into())
}

fn judge(hook: &PlanWebhook, answer: &Json) -> Result<(), String> {
    let fill = |text: &str| Template::parse(text)?.fill(|name| Ok(answer.field(name)));
    let word = fill(&hook.test).map_err(|why| format!("has a test that {why}"))?;
    let passes = match (hook.expect.as_deref(), word.trim()) {
        (Some(expected), word) => word == expected,
        (None, "true" | "yes") => true,
        (None, "false" | "no") => false,
        (None, word) => {
            return Err(format!("has a test that comes to {word:?}, and not to true or false"));
        }
    };
    let why = || {
        hook.message
            .as_deref()
            .and_then(|text| fill(text).ok())
            .unwrap_or_else(|| answer.to_string())
    };
    if passes { Ok(()) } else { Err(format!("refuses the plan: {}", why())) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_place_for_the_plan_that_is_too_deep_is_refused() {
        let with_keys = |count: usize| {
            let path = vec!["a"; count].join(".");
            let hook =
                json!({"url": "https://example.com", "test": "", "body": {}, "planAt": path});
            body(&serde_json::from_value(hook).unwrap(), b"{}")
        };
        assert!(with_keys(MAX_KEYS).is_ok());
        assert!(with_keys(MAX_KEYS + 1).unwrap_err().contains("over 64 keys"));
    }
}
