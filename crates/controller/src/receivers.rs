//! Finding the Stacks whose `spec.moves` take resources from another.
//!
//! Every apply that deletes something asks for them first. The index of readers has the answer, but only
//! once all Stacks are listed, which takes seconds at ten thousand. Until then the API server is asked for
//! a table with one row for each Stack, as `kubectl get` does, which is over ten times quicker.

use furrow_api::{StackKey, Subject, names};
use furrow_client::subjects;
use furrow_flow::Error;
use http::header::{ACCEPT, HeaderValue};
use kube::{Client, ResourceExt};
use serde::Deserialize;
use serde_json::Value;

use crate::readers::{GIVER, Readers};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    column_definitions: Vec<Column>,
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
}

#[derive(Deserialize)]
struct Row {
    /// The first is the object's name.
    cells: Vec<Value>,
}

pub(crate) async fn of(
    client: &Client,
    readers: &Readers,
    giver: &Subject,
) -> Result<Vec<Subject>, Error> {
    let early = if readers.is_complete() { None } else { with_any_moves(client, giver).await };
    let candidates = match early {
        Some(candidates) => candidates,
        None => {
            readers.await_complete().await;
            readers.of(GIVER, giver.key())
        }
    };
    let mut receivers = Vec::new();
    for key in candidates {
        receivers.extend(subjects::find(client, &key).await?);
    }
    receivers.retain(|other| other.spec.moves().iter().any(|one| one.stack == giver.key().name));
    Ok(receivers)
}

/// The Stacks beside `giver` that have moves, if the API server's table tells.
async fn with_any_moves(client: &Client, giver: &Subject) -> Option<Vec<StackKey>> {
    let namespace = giver.namespace()?;
    // Like a watch, the server's cache may be a moment behind.
    let url = format!(
        "{}?includeObject=None&resourceVersion=0",
        subjects::stacks(client, &namespace).resource_url()
    );
    let table = HeaderValue::from_static("application/json;as=Table;g=meta.k8s.io;v=v1");
    let request = http::Request::get(url).header(ACCEPT, table).body(Vec::new()).ok()?;
    let Table { column_definitions, rows } = client.request(request).await.ok()?;
    let column = column_definitions.iter().position(|column| column.name == names::MOVES_COLUMN)?;
    let mut found = Vec::new();
    for Row { cells } in rows.unwrap_or_default() {
        if !cells.get(column)?.is_null() {
            found.push(StackKey { namespace: namespace.clone(), name: cells[0].as_str()?.into() });
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::repository_index::RepositoryIndex;

    fn stack(name: &str, giver: &str) -> Value {
        json!({
            "apiVersion": "furrow.dev/v1", "kind": "Stack", "metadata": {"name": name, "namespace": "shop"},
            "spec": {"source": {"inline": {}}, "moves": [{"stack": giver, "from": "a.b", "to": "a.b"}]},
        })
    }

    /// A client of a server whose table has this second column.
    fn client(column: &'static str) -> Client {
        let answer = move |request: http::Request<kube::client::Body>| async move {
            let body = match request.uri().path().rsplit('/').next() {
                Some("taker") => stack("taker", "giver"),
                Some("other") => stack("other", "third"),
                _ => json!({
                    "columnDefinitions": [{"name": "Name"}, {"name": column}],
                    "rows": [{"cells": ["giver", null]}, {"cells": ["other", "third"]}, {"cells": ["taker", "giver"]}],
                }),
            };
            Ok::<_, std::io::Error>(http::Response::new(kube::client::Body::from(
                body.to_string().into_bytes(),
            )))
        };
        Client::new(tower::service_fn(answer), "shop")
    }

    #[tokio::test(start_paused = true)]
    async fn before_the_list_is_complete_the_table_answers_and_without_its_column_nothing_does() {
        let readers = Readers::new(RepositoryIndex::new().0, None);
        let giver = Subject::from_manifest(stack("giver", "third")).unwrap();
        let found = of(&client(names::MOVES_COLUMN), &readers, &giver).await.unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(ResourceExt::name_any)), ["taker"]);

        let (client, patience) = (client("Age"), std::time::Duration::from_secs(60));
        assert!(tokio::time::timeout(patience, of(&client, &readers, &giver)).await.is_err());
    }
}
