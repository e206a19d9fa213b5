//! The addresses of the shared dashboard's pages.

use furrow_api::StackKey;

/// Builds dashboard URLs, or `None` if there is no shared dashboard. Kubernetes names need no escaping in a path.
#[derive(Clone)]
pub(crate) struct Links(pub Option<reqwest::Url>);

impl Links {
    fn to(&self, path: &str) -> Option<String> {
        Some(format!("{}/{path}", self.0.as_ref()?.as_str().trim_end_matches('/')))
    }

    pub fn subject(&self, key: &StackKey) -> Option<String> {
        self.to(&format!(
            "{}s/{}/{}",
            key.kind().to_string().to_lowercase(),
            key.namespace,
            key.bare()
        ))
    }

    pub fn run(&self, key: &StackKey, run: &str) -> Option<String> {
        self.to(&format!("runs/{}/{run}", key.namespace))
    }

    pub fn pull(&self, key: &StackKey, number: u64) -> Option<String> {
        Some(format!("{}/pulls/{number}", self.subject(key)?))
    }
}
