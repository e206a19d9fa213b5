//! The provider cache, and providers that stay running between checks.

pub(crate) mod kept;
pub(crate) mod providers;
