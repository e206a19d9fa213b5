//! The watch of service accounts. A cloud gives a pod its identity when the pod is created, by its service
//! account's annotations and labels. So a runner that is older than a change of those must not be used again.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use furrow_api::StackKey;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};

use super::Watch;

impl Watch<'_> {
    pub(super) async fn service_accounts(&self, api: Api<PartialObjectMeta<ServiceAccount>>) {
        let pool = &self.parts.pool;
        if !pool.launcher.has_pods() {
            return;
        }
        let (mut seen, hasher) = (HashMap::new(), RandomState::new());
        self.each(api, |account, is_gone| {
            let key = StackKey::of(account);
            let identity =
                hasher.hash_one((account.uid(), account.annotations(), account.labels()));
            let has_changed = match is_gone {
                true => seen.remove(&key).is_some(),
                false => {
                    seen.insert(key.clone(), identity).is_some_and(|before| before != identity)
                }
            };
            if has_changed {
                pool.outdate(&key.namespace);
            }
            Vec::new()
        })
        .await
    }
}
