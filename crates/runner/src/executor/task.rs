//! What a runner gives each order.

use std::path::PathBuf;
use std::sync::Arc;

use super::plugins::offers::Offers;
use super::stop::Stop;
use crate::blob_folder::BlobFolder;
use crate::confirmations::Confirmations;
use crate::event_log::EventLog;

/// An order's id and folder, and the parts of the runner that it works with.
pub(crate) struct Task {
    pub id: String,
    pub folder: String,
    pub home: PathBuf,
    pub blobs: Arc<BlobFolder>,
    pub confirmations: Confirmations,
    pub offers: Offers,
    pub events: EventLog,
    pub stop: Stop,
}
