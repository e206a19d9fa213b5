//! Which Stack a state in a module's own backend belongs to.

use furrow_api::StackKey;

use crate::{Error, Shelf};

impl Shelf {
    /// Claims the state at `location` for this shelf's Stack, or returns the Stack that has it. A
    /// claim lapses once its Stack is gone, or has claimed another state.
    pub async fn claim<F>(
        &mut self,
        location: &str,
        exists: impl FnOnce(StackKey) -> F,
    ) -> Result<Option<StackKey>, Error>
    where
        F: Future<Output = Result<bool, Error>>,
    {
        let (key, ours) = (
            format!("backend-{location:.40}"),
            (self.head().stack.clone(), self.head().workspace.clone()),
        );
        let stored = self.store.objects.get(&key).await?;
        let holder: Option<(StackKey, String)> =
            stored.as_ref().and_then(|stored| serde_json::from_slice(&stored.bytes).ok());
        if let Some((stack, workspace)) = holder.clone().filter(|holder| *holder != ours) {
            let theirs = self.store.find(&stack, &workspace).await?;
            let theirs = theirs.filter(|shelf| shelf.head().location.as_deref() == Some(location));
            let owner = theirs.map(|shelf| StackKey { name: shelf.head().owner.clone(), ..stack });
            if let Some(owner) = owner.filter(|owner| !owner.name.is_empty())
                && exists(owner.clone()).await?
            {
                return Ok(Some(owner));
            }
        }
        // The head comes first, so that a claim is never seen without it.
        self.set(|head| head.location = Some(location.into())).await?;
        if holder.as_ref() != Some(&ours) {
            let json = serde_json::to_vec(&ours).map_err(std::io::Error::from)?;
            self.store
                .objects
                .put(&key, &json, stored.as_ref().map(|stored| stored.version.as_str()))
                .await?;
        }
        Ok(None)
    }
}
