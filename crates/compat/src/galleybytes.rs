//! The `Terraform` of GalleyBytes' terraform-operator.

mod address;
mod spec;
mod status;
mod tasks;
mod translate;

use furrow_api::{StackKey, names};
use serde_json::Value;
pub(crate) use status::{project, was_applied};
pub(crate) use translate::translate;

use self::spec::Spec;
use crate::draft::label;
use crate::fields::some;
use crate::{Front, System, schema};

/// An annotation that asks for a plan now.
pub(crate) const SYNC: &str = "tf.galleybytes.com/sync";
/// A label of which each new value asks for a plan now.
pub(crate) const RERUN: &str = "kubernetes.io/change-cause";
/// The start of the labels on what the operator makes.
const LABELS: &str = "terraforms.tf.galleybytes.com/";

pub(crate) fn crd() -> Value {
    schema::crd(
        &System::GalleyBytes.resource(),
        &["v1beta1"],
        schema::of::<Spec>(),
        schema::of::<status::Status>(),
    )
}

/// Returns the name of the object's PersistentVolumeClaim, which is also the prefix of its other names. If the
/// operator set none, Furrow derives a fixed one, so that a recreated object finds its state.
fn prefix(front: &Front) -> String {
    let StackKey { namespace, name } = front.key();
    let own =
        || format!("{}-{}", names::stem(&name, 54), names::short_hash(&[&namespace, &name], 8));
    front.status()["podNamePrefix"].as_str().and_then(some).map_or_else(own, Into::into)
}

pub(crate) fn account_selector(front: &Front) -> String {
    format!("{LABELS}podPrefix={}", label(&prefix(front)))
}

pub(crate) fn locked_secrets(front: &Front) -> Vec<StackKey> {
    let (spec, own) = (front.spec::<Spec>().unwrap_or_default(), front.key().namespace);
    let secrets = spec.scm_auth_methods.iter().flat_map(|method| {
        let (ssh, https) = (method.git.ssh.as_ref(), method.git.https.as_ref());
        ssh.map(|ssh| &ssh.ssh_key_secret_ref)
            .into_iter()
            .chain(https.map(|https| &https.token_secret_ref))
    });
    let locked = secrets.filter(|secret| secret.lock_secret_deletion);
    locked
        .map(|secret| StackKey {
            namespace: some(&secret.namespace).unwrap_or(&own).into(),
            name: secret.name.clone(),
        })
        .collect()
}
