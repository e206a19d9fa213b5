//! What a runner gives each order.

use std::path::PathBuf;
use std::sync::Arc;

use super::plugins::kept::Kept;
use super::stop::Stop;
use crate::blob_folder::BlobFolder;
use crate::journal::Journal;

/// An order's id and folder, and the parts of the runner that it works with.
pub(crate) struct Task {
    pub id: String,
    pub folder: String,
    pub home: PathBuf,
    pub blobs: Arc<BlobFolder>,
    pub kept: Arc<Kept>,
    pub journal: Journal,
    pub stop: Stop,
}
