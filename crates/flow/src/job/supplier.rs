//! Giving a runner the schemas and the packages that the controller keeps for all runners.

use std::sync::Arc;

use furrow_programs::Package;
use furrow_runner::Connection;
use tracing::Instrument;

use super::Context;
use crate::runtime::Runtime;

/// It serves one order. If an offer does not get through, the runner does without.
pub(super) struct Supplier {
    runtime: Arc<Runtime>,
    connection: Connection,
    order: String,
    namespace: String,
    /// Whether the order runs a pull request's code, whose schemas nobody else may get.
    is_unmerged: bool,
}

impl Supplier {
    pub fn new(context: &Context, connection: &Connection, order: &str) -> Self {
        Self {
            runtime: context.runtime.clone(),
            connection: connection.clone(),
            order: order.into(),
            namespace: context.stack.key().namespace,
            is_unmerged: context.is_unmerged,
        }
    }

    pub fn offer_schema(&self, key: String) {
        let gzip = self.runtime.schemas.get(&self.namespace, &key).unwrap_or_default();
        let (connection, order) = (self.connection.clone(), self.order.clone());
        tokio::spawn(async move { connection.offer_schema(&order, key, gzip.to_vec()).await });
    }

    pub fn keep_schema(&self, key: String, gzip: Vec<u8>) {
        if !self.is_unmerged {
            self.runtime.schemas.add(&self.namespace, key, gzip);
        }
    }

    /// A download outlasts the order, so that the next one finds the package.
    pub fn offer_package(&self, package: Package) {
        let Some(packages) = self.runtime.parts.packages.clone() else { return };
        let (connection, order) = (self.connection.clone(), self.order.clone());
        let offer = async move {
            let archive = packages.get(&package).await.inspect_err(|why| {
                tracing::warn!(
                    path = package.path,
                    why,
                    "a provider can't be cached, so its runner downloads it"
                );
            });
            connection.offer_package(&order, &package.digest, archive.ok()).await
        };
        tokio::spawn(offer.in_current_span());
    }
}
