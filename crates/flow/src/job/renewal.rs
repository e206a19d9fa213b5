//! Keeping a running order's token for `spec.cluster` fresh, if that comes from a cloud.

use std::time::Duration;

use furrow_core::Problem;
use furrow_runner::Connection;
use tokio_util::task::AbortOnDropHandle;

use super::Context;
use crate::lookup::{Lookup, cluster, vault};

const INTERVAL: Duration = Duration::from_secs(5);

/// Goes on until the handle is dropped.
pub(super) fn start(
    context: &Context,
    connection: &Connection,
    order: &str,
) -> Option<AbortOnDropHandle<()>> {
    let to = context.stack.spec.cluster().cloned().filter(|to| to.clouds().next().is_some())?;
    let (runtime, stack, connection, order) =
        (context.runtime.clone(), context.stack.clone(), connection.clone(), order.to_owned());
    Some(AbortOnDropHandle::new(tokio::spawn(async move {
        let (mut sent, mut vault) = (None, vault::Known::default());
        loop {
            tokio::time::sleep(INTERVAL).await;
            let renewed = async {
                let found = cluster::access(
                    &mut Lookup::new(&runtime.parts, &stack, &mut vault),
                    &to,
                    "spec.cluster",
                    None,
                )
                .await?;
                let access = cluster::enter(&runtime.parts, found.unwrap_or_default()).await?;
                if sent != access.token {
                    connection.renew(&order, access.kubeconfig()).await?;
                    sent = access.token;
                }
                Ok::<_, Problem>(())
            };
            if let Err(problem) = renewed.await {
                tracing::warn!(stack = %stack.key(), %problem, "the cluster's token was not renewed");
            }
        }
    })))
}
