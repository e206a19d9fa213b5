//! Keeping the outputs Secret equal to the stored outputs.

use furrow_api::Stack;
use furrow_core::{Outputs, Problem};
use furrow_store::Shelf;

use crate::Values;

/// Writes, repairs or removes the Secret. With no `outputs` there are no resources, and no Secret.
pub(crate) async fn publish(
    values: &dyn Values,
    stack: &Stack,
    shelf: &mut Shelf,
    outputs: Option<&Outputs>,
) -> Result<(), Problem> {
    let wanted = stack.spec.outputs_secret().zip(outputs);
    if let Some((name, uid)) = shelf.head().published.clone()
        && wanted.is_none_or(|(wanted, _)| wanted != name)
    {
        values.withdraw(stack, &name, &uid).await?;
        shelf.set(|head| head.published = None).await?;
    }
    if let Some((name, outputs)) = wanted {
        let known = shelf.head().published.as_ref().map(|(_, uid)| uid.as_str());
        let uid = values.publish(stack, name, known, outputs.secret_data()).await?;
        shelf.set(|head| head.published = Some((name.into(), uid.clone()))).await?;
    }
    Ok(())
}
