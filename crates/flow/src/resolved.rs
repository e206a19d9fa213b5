//! All that a plan is made from, once it has been gathered.

use std::sync::Arc;

use furrow_api::{Action, Operation, Subject};
use furrow_core::reconcile::observation::ObservedInputs;
use furrow_core::{Fingerprint, Inputs, Profile, Secrets};
use furrow_source::{Checkout, Module};
use furrow_store::{Blob, StateStore};

/// All that a plan is made from.
#[derive(Clone)]
pub(crate) struct Resolved {
    pub checkout: Checkout,
    pub module: Arc<Module>,
    pub inputs: Inputs,
    /// The secrets of earlier inputs, which the state may still have.
    pub previous_secrets: Secrets,
    pub action: Action,
    pub profile: Profile,
    pub fingerprint: Fingerprint,
    /// The fingerprint without the one-off operation, unless that operation selects a revision.
    pub plain: Fingerprint,
    /// The folder of an earlier plan to start from.
    pub folder: Option<Blob>,
    /// Whether its plan is watched for what it reads.
    pub is_observed: bool,
    pub warnings: Vec<String>,
    /// Whether it is planned ahead of a dependency.
    pub is_provisional: bool,
    /// The Run whose apply its plan follows at once, if there is one.
    pub just_applied: Option<String>,
}

impl Resolved {
    /// Inputs that have no profile and no fingerprints yet.
    pub fn new(
        checkout: Checkout,
        module: Arc<Module>,
        inputs: Inputs,
        previous_secrets: Secrets,
        action: Action,
    ) -> Self {
        Self {
            checkout,
            module,
            inputs,
            previous_secrets,
            action,
            profile: Profile::default(),
            fingerprint: Fingerprint::default(),
            plain: Fingerprint::default(),
            folder: None,
            is_observed: false,
            warnings: Vec::new(),
            is_provisional: false,
            just_applied: None,
        }
    }

    /// What a decision needs of them.
    pub fn observed(&self) -> ObservedInputs<'_> {
        ObservedInputs {
            revision: &self.checkout.revision,
            fingerprint: &self.fingerprint,
            plain: &self.plain,
        }
    }

    /// Sets the two fingerprints from all else.
    pub fn take_fingerprints(&mut self, stack: &Subject, state_store: &StateStore) {
        let operation = self.inputs.operation.clone();
        let of_revision = operation.clone().filter(|one| one.revision.is_some());
        self.plain = self.fingerprint_with(of_revision, stack, state_store);
        self.fingerprint = self.fingerprint_with(operation, stack, state_store);
    }

    fn fingerprint_with(
        &mut self,
        operation: Option<Operation>,
        stack: &Subject,
        state_store: &StateStore,
    ) -> Fingerprint {
        let head = state_store.head();
        self.inputs.operation = operation;
        let mut taken = self.inputs.fingerprint(
            &head.key,
            &stack.spec,
            self.action,
            state_store.state_digest(),
        );
        // Like a new credential, this asks for a plan and voids no approval.
        if self.is_observed && head.reads.is_none() {
            taken.credentials += "-unobserved";
        }
        self.profile.mark(&head.key, &mut taken);
        taken
    }
}
