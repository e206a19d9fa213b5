//! `furrow graph`

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use furrow_api::{StackKey, Subject};
use serde::Serialize;
use serde_json::json;

use crate::cluster::Flags;
use crate::selection::Fleet;
use crate::terminal::style::{BAD, CHANGED, GOOD};
use crate::terminal::{Output, plain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    #[serde(flatten)]
    key: StackKey,
    ready: String,
    reason: String,
    message: String,
    depends_on: BTreeSet<StackKey>,
}

impl Node {
    fn of(stack: &Subject) -> Self {
        let (ready, reason, message) =
            stack.ready().map_or(("Unknown", "Unseen", "Not seen by a controller yet"), |ready| {
                (&ready.status, &ready.reason, &ready.message)
            });
        Self { depends_on: stack.dependencies(), ..Self::bare(stack.key(), ready, reason, message) }
    }

    fn bare(key: StackKey, ready: &str, reason: &str, message: &str) -> Self {
        Self {
            key,
            ready: ready.into(),
            reason: reason.into(),
            message: message.into(),
            depends_on: BTreeSet::new(),
        }
    }
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let cluster = flags.connect().await?;
    let stacks = args.fleet.list(&cluster).await?;
    let mut nodes: BTreeMap<_, _> =
        stacks.iter().map(|stack| (stack.key(), Node::of(stack))).collect();
    let mut unread: Vec<_> = stacks.iter().flat_map(Subject::dependencies).collect();
    while let Some(key) = unread.pop() {
        if let Entry::Vacant(place) = nodes.entry(key.clone()) {
            let node = match cluster.client.find(&key).await {
                Ok(Some(stack)) => Node::of(&stack),
                Ok(None) => Node::bare(key.clone(), "False", "Missing", "There is no such Stack"),
                Err(error) => Node::bare(key.clone(), "Unknown", "Unreadable", &error.to_string()),
            };
            unread.extend(node.depends_on.clone());
            place.insert(node);
        }
    }
    if nodes.is_empty() && !args.output.is_json() {
        anstream::eprintln!("No Stacks found.");
    }
    let own = (!args.fleet.all_namespaces).then_some(cluster.namespace.as_str());
    args.output.print(&json!({"stacks": Vec::from_iter(nodes.values())}), || draw(&nodes, own))
}

/// Draws a tree with each Stack under its dependencies. A Stack with several dependencies is drawn in full only
/// under the first.
fn draw(nodes: &BTreeMap<StackKey, Node>, namespace: Option<&str>) -> String {
    let mut below = BTreeMap::<_, Vec<_>>::new();
    nodes.values().for_each(|node| {
        node.depends_on.iter().for_each(|above| below.entry(above).or_default().push(node))
    });
    // The Stacks of a cycle are under no root, so each that is left over starts a tree.
    let (roots, rest): (Vec<_>, Vec<_>) =
        nodes.values().partition(|node| node.depends_on.is_empty());
    let (mut rows, mut drawn) = (Vec::new(), BTreeSet::new());
    for root in roots.into_iter().chain(rest) {
        let mut pending = Vec::from_iter(
            (!drawn.contains(&root.key)).then(|| (root, String::new(), String::new())),
        );
        while let Some((node, branch, indent)) = pending.pop() {
            let name = if namespace == Some(&node.key.namespace) {
                node.key.name.clone()
            } else {
                node.key.to_string()
            };
            let is_new = drawn.insert(&node.key);
            rows.push((format!("{branch}{name}"), is_new.then_some(node)));
            for (index, next) in
                below.get(&node.key).filter(|_| is_new).into_iter().flatten().rev().enumerate()
            {
                let (fork, trunk) =
                    if index == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                pending.push((next, format!("{indent}{fork}"), format!("{indent}{trunk}")));
            }
        }
    }
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or_default();
    let line = |(label, node): &(String, Option<&Node>)| {
        let Some(node) = node else { return format!("{label:width$}  (above)\n") };
        let style = match node.ready.as_str() {
            "True" => GOOD,
            "False" if !node.reason.starts_with("Awaiting") => BAD,
            _ => CHANGED,
        };
        format!(
            "{label:width$}  {style}{}{style:#}: {}\n",
            plain(&node.reason),
            plain(&node.message)
        )
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_and_a_cycle_are_drawn_with_each_stack_once() {
        let key = |name: &str| {
            StackKey::parse(name)
                .unwrap_or(StackKey { namespace: "shop".into(), name: name.into() })
        };
        let edges: [(&str, &[&str]); 6] = [
            ("base/network", &[]),
            ("cluster", &["base/network"]),
            ("database", &["base/network"]),
            ("app", &["cluster", "database"]),
            ("egg", &["hen"]),
            ("hen", &["egg"]),
        ];
        let node = |(name, above): (&str, &[&str])| {
            let depends_on = above.iter().map(|name| key(name)).collect();
            (key(name), Node { depends_on, ..Node::bare(key(name), "True", "NoDrift", "No drift") })
        };
        insta::assert_snapshot!(
            anstream::adapter::strip_str(&draw(&edges.map(node).into(), Some("shop"))).to_string()
        );
    }
}
