//! Reading the values and the credentials that a spec names.

use furrow_core::{Inputs, Problem, Use};
use furrow_source::Module;

use crate::driver;
use crate::lookup::decryption::Plaintexts;
use crate::lookup::{Lookup, cluster, grants};

/// The inputs of a plan of `module`, and warnings about them.
pub(crate) async fn gather(
    lookup: &mut Lookup<'_>,
    module: &Module,
    decrypted: &Plaintexts,
) -> Result<(Inputs, Vec<String>), Problem> {
    let stack = lookup.stack;
    let driver = driver::of(stack);
    lookup.secrets = module.secrets.clone();
    lookup.advice_on_dynamic_secrets = driver.advice_on_dynamic_secrets();
    let mut inputs = Inputs::new(module.digest.clone());
    lookup.is_for_plain_inputs = true;
    let warnings = driver.gather(lookup, module, decrypted, &mut inputs).await?;
    lookup.is_for_plain_inputs = false;
    if let Some(to) = stack.spec.cluster() {
        inputs.cluster =
            cluster::access(lookup, to, "spec.cluster", Some(Use::ClusterToken)).await?;
    }
    for credential in stack.spec.credentials() {
        let grant = grants::for_module(&*lookup.parts.values, stack, credential).await;
        if let Some(grant) = lookup.excuse(grant.map(Some))? {
            grant.reveal_to(&mut lookup.secrets);
            inputs.grants.push(grant);
        }
    }
    inputs.leased = std::mem::take(&mut lookup.leased);
    inputs.secrets = std::mem::take(&mut lookup.secrets);
    inputs.secret_inputs = std::mem::take(&mut lookup.secret_inputs);
    Ok((inputs, warnings))
}
