//! A Stack's outputs, and the objects that have been made of them.

use furrow_core::{Masker, Outputs};

use crate::{Blob, Error, Published, StateStore};

impl StateStore {
    /// The outputs as they are stored. Those from an earlier version of Furrow do not say whether they are secret.
    pub async fn outputs_as_stored(&self) -> Result<Option<Outputs>, Error> {
        self.latest(|head| head.outputs.as_ref()).await
    }

    /// The outputs, if the resources exist.
    pub async fn outputs(&self) -> Result<Option<Outputs>, Error> {
        let mut outputs = self.outputs_as_stored().await?;
        let is_unjudged =
            |outputs: &&mut Outputs| outputs.0.values().any(|one| one.secret_from.is_none());
        if let Some(outputs) = outputs.as_mut().filter(is_unjudged) {
            outputs.judge_by_search(&Masker::new(&self.clone().remember(None).await?));
        }
        Ok(outputs)
    }

    /// The blob with these outputs: the stored one if it has them and is whole, or else a new one.
    pub async fn put_outputs(&self, outputs: &Outputs) -> Result<Blob, Error> {
        let stored = self.get_json::<Outputs>(self.head().outputs.as_ref()).await;
        let whole = !matches!(stored, Err(Error::Damaged(_) | Error::Conflict));
        self.put_json(outputs, self.head().outputs.as_ref().filter(|_| whole)).await
    }

    /// Stores the outputs, unless they are stored already.
    pub async fn set_outputs(&mut self, outputs: &Outputs) -> Result<(), Error> {
        let blob = self.put_outputs(outputs).await?;
        self.set(|head| head.outputs = Some(blob.clone())).await
    }

    /// Notes an object that has been written, in place of the entries for which `is_it` holds.
    pub async fn note_published(
        &mut self,
        object: Published,
        is_it: impl Fn(&Published) -> bool,
    ) -> Result<(), Error> {
        self.set(|head| {
            head.published.retain(|other| !is_it(other));
            head.published.push(object.clone());
        })
        .await
    }

    /// Notes that the workloads of an object run with the values of this digest.
    pub async fn note_restarted(
        &mut self,
        values: &str,
        is_it: impl Fn(&Published) -> bool,
    ) -> Result<(), Error> {
        self.set(|head| {
            for object in head.published.iter_mut().filter(|object| is_it(object)) {
                object.values = Some(values.into());
            }
        })
        .await
    }

    /// Forgets an object that has been removed.
    pub async fn forget_published(&mut self, object: &Published) -> Result<(), Error> {
        self.set(|head| head.published.retain(|other| other != object)).await
    }
}
