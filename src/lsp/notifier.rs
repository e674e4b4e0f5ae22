//! Queues progress, status and error messages from any thread, and sends them to the client in order.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tower_lsp_server::gen_lsp_types::{MessageType, ProgressToken};
use tower_lsp_server::{Bounded, Client, NotCancellable, OngoingProgress};

use super::capabilities::{ResolvedClientCapabilities, build_menu_registration};
use super::status::{ModelPhase, ServerState, Status, TaskProgress};
use crate::escape::escape_line;
use crate::progress::Progress;

/// Indexing is a series of tasks. The status stays `indexing` for this long after each, so that it does not flicker
/// to `ready` between two of them.
const READY_DEBOUNCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct ClientNotifier {
    events: UnboundedSender<Event>,
    state: Arc<Mutex<ServerState>>,
}

enum Event {
    TaskProgressed(TaskProgress),
    TaskEnded { name: String },
    Error(String),
    Status(Status),
    RegisterMenu,
}

impl ClientNotifier {
    /// Must be called inside the async runtime.
    pub fn spawn(client: Client, capabilities: ResolvedClientCapabilities) -> Self {
        let (events, receiver) = mpsc::unbounded_channel();
        let forwarder =
            EventForwarder { client, capabilities, last_status: None, tasks: FxHashMap::default(), token_count: 0 };
        tokio::spawn(forwarder.run(receiver));
        Self { events, state: Arc::default() }
    }

    pub fn show_error(&self, message: &str) {
        log::error!("{message}");
        self.send_event(Event::Error(escape_line(message)));
    }

    pub fn register_menu(&self) {
        self.send_event(Event::RegisterMenu);
    }

    /// Applies `update` and sends the resulting status. The lock is held meanwhile, so that statuses stay in order.
    pub fn update_state(&self, update: impl FnOnce(&mut ServerState)) {
        let mut state = self.state.lock();
        update(&mut state);
        self.send_event(Event::Status(state.to_status()));
    }

    pub fn get_status(&self) -> Status {
        self.state.lock().to_status()
    }

    pub fn is_paused(&self) -> bool {
        self.state.lock().is_paused
    }

    fn debounce_ready_status(&self) {
        self.update_state(|state| state.recently_ended_task_count += 1);
        let notifier = self.clone();
        thread::spawn(move || {
            thread::sleep(READY_DEBOUNCE);
            notifier.update_state(|state| state.recently_ended_task_count -= 1);
        });
    }

    fn send_event(&self, event: Event) {
        // The receiver is dropped only when the process exits.
        _ = self.events.send(event);
    }
}

impl Progress for ClientNotifier {
    fn report(&self, name: &str, completed: u64, total: u64) {
        let percent = (100 * completed / total.max(1)) as u32;
        self.send_event(Event::TaskProgressed(TaskProgress { name: name.to_owned(), percent }));
        self.update_state(|state| {
            state.active_tasks.retain(|task| task.name != name);
            state.active_tasks.push(TaskProgress { name: name.to_owned(), percent });
        });
    }

    fn end(&self, name: &str) {
        self.send_event(Event::TaskEnded { name: name.to_owned() });
        let is_indexing_task = self.state.lock().phase != ModelPhase::Installing;
        if is_indexing_task {
            self.debounce_ready_status();
        }
        self.update_state(|state| state.active_tasks.retain(|task| task.name != name));
    }
}

struct EventForwarder {
    client: Client,
    capabilities: ResolvedClientCapabilities,
    last_status: Option<Status>,
    tasks: FxHashMap<String, ReportedTask>,
    token_count: u64,
}

struct ReportedTask {
    /// `None` if the client rejected the progress token.
    progress: Option<OngoingProgress<Bounded, NotCancellable>>,
    percent: u32,
}

impl EventForwarder {
    async fn run(mut self, mut events: UnboundedReceiver<Event>) {
        while let Some(event) = events.recv().await {
            match event {
                Event::TaskProgressed(task) => self.report_progress(task).await,
                Event::TaskEnded { name } => self.end_progress(&name).await,
                Event::Error(message) => {
                    self.client.show_message(MessageType::Error, format!("retrograph: {message}")).await;
                }
                Event::Status(status) => self.send_status(status).await,
                Event::RegisterMenu => self.register_menu().await,
            }
        }
    }

    async fn report_progress(&mut self, TaskProgress { name, percent }: TaskProgress) {
        if !self.capabilities.supports_progress {
            return;
        }
        let Some(task) = self.tasks.get_mut(&name) else {
            let progress = self.begin_progress(&name, percent).await;
            self.tasks.insert(name, ReportedTask { progress, percent });
            return;
        };
        if let Some(progress) = &task.progress
            && task.percent != percent
        {
            task.percent = percent;
            progress.report(percent).await;
        }
    }

    async fn begin_progress(&mut self, name: &str, percent: u32) -> Option<OngoingProgress<Bounded, NotCancellable>> {
        self.token_count += 1;
        let token = ProgressToken::String(format!("retrograph/{}", self.token_count));
        self.client.create_work_done_progress(token.clone()).await.ok()?;
        Some(self.client.progress(token, escape_line(name)).with_percentage(percent).begin().await)
    }

    async fn end_progress(&mut self, name: &str) {
        if let Some(progress) = self.tasks.remove(name).and_then(|task| task.progress) {
            progress.finish().await;
        }
    }

    async fn send_status(&mut self, status: Status) {
        if self.capabilities.supports_status && self.last_status.as_ref() != Some(&status) {
            self.last_status = Some(status.clone());
            self.client.send_notification::<Status>(status).await;
        }
    }

    async fn register_menu(&self) {
        if let Err(error) = self.client.register_capability(vec![build_menu_registration()]).await {
            log::warn!("cannot register textDocument/completion: {error}");
        }
    }
}
