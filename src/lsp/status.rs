//! The `retrograph/status` notification, and the server state from which it is derived.

use serde::{Deserialize, Serialize};
use tower_lsp_server::gen_lsp_types::{LspNotificationMethod, MessageDirection, Notification};

use crate::escape::escape_line;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub state: StatusKind,
    pub message: String,
    /// The progress of the download or of indexing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
    /// Set once the models are loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StatusKind {
    Loading,
    Downloading,
    Indexing,
    Ready,
    Paused,
    Failed,
}

impl Notification for Status {
    type Params = Self;
    const METHOD: LspNotificationMethod<'static> = LspNotificationMethod::Custom("retrograph/status");
    const MESSAGE_DIRECTION: MessageDirection = MessageDirection::ServerToClient;
}

#[derive(Default)]
pub struct ServerState {
    pub phase: ModelPhase,
    pub is_paused: bool,
    /// Whether the current indexer has published a snapshot. It can be busy before that without an active task.
    pub has_index: bool,
    /// Ordered by their latest report, the most recent last.
    pub active_tasks: Vec<TaskProgress>,
    /// How many indexing tasks ended so recently that another may be about to begin.
    pub recently_ended_task_count: usize,
}

pub struct TaskProgress {
    pub name: String,
    pub percent: u32,
}

#[derive(Default, PartialEq)]
pub enum ModelPhase {
    /// Active tasks are downloads or conversions.
    #[default]
    Installing,
    /// From this phase on, active tasks belong to the indexer.
    Loading,
    Loaded {
        device: String,
    },
    Failed(String),
}

impl ServerState {
    pub fn to_status(&self) -> Status {
        let task = self.active_tasks.last();
        let is_indexed = self.has_index && task.is_none() && self.recently_ended_task_count == 0;
        let (state, message) = match (&self.phase, task) {
            (ModelPhase::Failed(cause), _) => (StatusKind::Failed, cause.clone()),
            _ if self.is_paused => (StatusKind::Paused, "paused".to_owned()),
            (ModelPhase::Installing, Some(task)) => (StatusKind::Downloading, task.name.clone()),
            (ModelPhase::Installing | ModelPhase::Loading, _) => (StatusKind::Loading, "loading the models".to_owned()),
            (ModelPhase::Loaded { device }, _) if is_indexed => (StatusKind::Ready, format!("ready on {device}")),
            (ModelPhase::Loaded { device }, _) => {
                (StatusKind::Indexing, format!("indexing; suggestions are available on {device}"))
            }
        };
        let has_progress = matches!(state, StatusKind::Downloading | StatusKind::Indexing);
        let percent = task.filter(|_| has_progress).map(|task| task.percent);
        let device = if let ModelPhase::Loaded { device } = &self.phase { Some(device.clone()) } else { None };
        Status { state, message: escape_line(&message), percent, device }
    }
}
