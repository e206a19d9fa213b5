//! The controller's answers to an order that wants a schema or a package.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct Offers(watch::Sender<BTreeMap<String, Vec<u8>>>);

impl Offers {
    pub fn add(&self, key: String, bytes: Vec<u8>) {
        self.0.send_modify(|offers| drop(offers.insert(key, bytes)));
    }

    /// `None` if no answer comes in time.
    pub async fn wait_for(&self, key: &str, patience: Duration) -> Option<Vec<u8>> {
        let mut offers = self.0.subscribe();
        let offered = offers.wait_for(|offers| offers.contains_key(key));
        tokio::time::timeout(patience, offered).await.ok()?.ok()?.get(key).cloned()
    }
}
