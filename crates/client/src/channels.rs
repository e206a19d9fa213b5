//! Where notifications go: the Secrets in Furrow's own namespace that have the label for it.

use std::collections::BTreeMap;

use furrow_api::{Topic, is_listed, names};
use furrow_core::decode;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, ListParams};
use kube::{Client, ResourceExt};

/// The payload format of the requests that are sent to a notification channel.
#[derive(Clone)]
pub enum Form {
    /// The format of Slack's incoming webhooks.
    Slack,
    /// Furrow's own format. Requests are signed with this token.
    Webhook(String),
}

/// One place that notifications go to. The type can't be printed.
#[derive(Clone)]
pub struct Channel {
    /// Its address.
    pub url: String,
    /// Its form.
    pub form: Form,
    topics: Vec<Topic>,
    namespaces: Vec<String>,
}

/// Lists the channels. Each entry is a Secret's name, with its channel or the reason why the Secret is invalid.
pub async fn list(
    client: &Client,
    home: &str,
) -> kube::Result<Vec<(String, Result<Channel, String>)>> {
    let labelled = ListParams::default().labels(names::NOTIFY);
    let secrets = Api::<Secret>::namespaced(client.clone(), home).list(&labelled).await?;
    Ok(secrets.iter().map(|secret| (secret.name_any(), Channel::read(secret))).collect())
}

impl Channel {
    fn read(secret: &Secret) -> Result<Self, String> {
        let mut data = BTreeMap::new();
        for (key, bytes) in secret.data.iter().flatten() {
            data.insert(
                key.clone(),
                decode(&bytes.0).map_err(|why| format!("its key {key} {why}"))?,
            );
        }
        let text = |key: &str| data.get(key).map_or("", |text| text.trim()).to_owned();
        let words =
            |key| Vec::from_iter(text(key).replace(',', " ").split_whitespace().map(String::from));
        let (form, known) = match secret.labels().get(names::NOTIFY).map(String::as_str) {
            Some("slack") => (Form::Slack, &["url", "topics", "namespaces"][..]),
            Some("webhook") if text("token").is_empty() => {
                return Err("it needs the key token, to sign with".into());
            }
            Some("webhook") => {
                (Form::Webhook(text("token")), &["url", "topics", "namespaces", "token"][..])
            }
            _ => return Err(format!("its label {} must be slack or webhook", names::NOTIFY)),
        };
        if let Some(key) = data.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(format!("its key {key:?} is none of {}", known.join(", ")));
        }
        let url = Some(text("url"))
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"));
        let topic = |word: String| {
            let unknown = format!(
                "its topic {word:?} is none of waiting, drifted, failed, held, recovered, applied and audit"
            );
            serde_json::from_value(word.into()).map_err(|_| unknown)
        };
        Ok(Self {
            url: url.ok_or("its key url must be an https or http address")?,
            form,
            topics: words("topics").into_iter().map(topic).collect::<Result<_, _>>()?,
            namespaces: words("namespaces"),
        })
    }

    /// Whether the channel subscribes to this topic in this namespace. A channel that lists no topics gets all of
    /// them except the audit trail.
    pub fn wants(&self, topic: Topic, namespace: &str) -> bool {
        ((self.topics.is_empty() && topic != Topic::Audit) || self.topics.contains(&topic))
            && is_listed(namespace, self.namespaces.iter().map(String::as_str))
    }
}
