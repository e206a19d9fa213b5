//! Refusing an HCP Terraform workspace whose runs are remote. The engine would send the module and
//! its variables there, and what came back would be no plan that Furrow could show or save.

use std::fs;

use furrow_api::Reason;
use furrow_core::Problem;
use reqwest::{Certificate, Url};
use serde_json::Value;

use super::Execution;

const FORCE_LOCAL: &str = "TF_FORCE_LOCAL_BACKEND";

pub(crate) fn refusal() -> Problem {
    let message = format!(
        "The workspace's runs are remote, which Furrow does not support. Set its execution mode to local, or set {FORCE_LOCAL}=1 in spec.env"
    );
    Problem::new(Reason::RemoteExecution, message)
}

impl Execution<'_> {
    /// Fails if the API says so. Where it can't be asked, the engine's plan shows it.
    pub(crate) async fn refuse_remote_runs(&self) -> Result<(), Problem> {
        let is_cloud = matches!(self.finished.init.backend.as_deref(), Some("cloud" | "remote"));
        if !is_cloud || self.engine.variable(FORCE_LOCAL).is_some_and(|value| !value.is_empty()) {
            return Ok(());
        }
        let mode = self.execution_mode().await;
        if matches!(mode.as_deref(), Some("remote" | "agent")) { Err(refusal()) } else { Ok(()) }
    }

    async fn execution_mode(&self) -> Option<String> {
        let config = self.recorded_backend()["config"].take();
        let setting = |name: &str, variable: &str| {
            config[name].as_str().map(String::from).or_else(|| self.engine.variable(variable))
        };
        let host = setting("hostname", "TF_CLOUD_HOSTNAME").unwrap_or("app.terraform.io".into());
        let organization = setting("organization", "TF_CLOUD_ORGANIZATION")?;
        let token = setting("token", &furrow_core::credentials::access::token_variable(&host))?;
        let workspaces = &config["workspaces"];
        let prefixed = || {
            format!(
                "{}{}",
                workspaces["prefix"].as_str().unwrap_or_default(),
                self.order.state.workspace
            )
        };
        let workspace = workspaces["name"].as_str().map_or_else(prefixed, Into::into);

        let mut client = furrow_http::client().redirect(reqwest::redirect::Policy::none());
        if let Some(pem) = self
            .engine
            .variable("SSL_CERT_FILE")
            .and_then(|file| fs::read(self.folder.module().join(file)).ok())
        {
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem).ok()?);
        }
        let mut url = Url::parse(&format!("https://{host}/api/v2/organizations")).ok()?;
        url.path_segments_mut().ok()?.extend([&organization, "workspaces", &workspace]);
        let answer = client
            .build()
            .ok()?
            .get(url)
            .bearer_auth(token)
            .send()
            .await
            .ok()?
            .bytes()
            .await
            .ok()?;
        serde_json::from_slice::<Value>(&answer).ok()?["data"]["attributes"]["execution-mode"]
            .as_str()
            .map(Into::into)
    }
}
