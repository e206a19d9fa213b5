//! Running a Stack's health checks.

use furrow_api::{HealthCheck, Reason};
use furrow_core::{Outputs, Problem, Template};
use tokio::net::TcpStream;

use super::Execution;

impl Execution<'_> {
    /// Runs the health checks, and returns the masked reason of the first one that fails.
    pub(crate) async fn check_health(
        &self,
        checks: &[HealthCheck],
        outputs: &Outputs,
    ) -> Result<Option<String>, Problem> {
        for check in checks {
            let probed = tokio::select! {
                why = self.task.stop.requested() => return Err(why),
                probed = tokio::time::timeout(check.timeout.duration(), probe(check, outputs)) => probed,
            };
            let (name, late) = (&check.name, || Err(format!("got no answer in {}", check.timeout)));
            match probed.unwrap_or_else(|_| late()) {
                Ok(()) => self.report.text(&format!("The health check {name:?} passes")),
                Err(why) => {
                    let why = self.report.secrecy.strict_masker().mask(&why);
                    let why = format!("The health check {name:?} {why}. It will be tried again");
                    return Ok(Some(self.report.error(Reason::Unhealthy, &why).message));
                }
            }
        }
        Ok(None)
    }
}

async fn probe(check: &HealthCheck, outputs: &Outputs) -> Result<(), String> {
    let find = |name: &str| {
        let found = outputs.0.get(name).map(|output| &output.value);
        found.ok_or_else(|| {
            format!("needs the output {name:?}. The module has: {}", outputs.names())
        })
    };
    let text = check.http.as_ref().or(check.tcp.as_ref()).map_or("", String::as_str);
    let address = Template::parse(text)?.fill(find)?;
    let unreached = |why: String| format!("can't reach {address}: {why}");
    if check.http.is_none() {
        return TcpStream::connect(&address)
            .await
            .map(drop)
            .map_err(|error| unreached(error.to_string()));
    }
    let answer = async { furrow_http::client().build()?.get(&address).send().await }.await;
    match answer.map_err(|error| unreached(furrow_http::cause(&error.without_url())))?.status() {
        status if status.is_success() || status.is_redirection() => Ok(()),
        status => Err(format!("got {status} from {address}")),
    }
}
