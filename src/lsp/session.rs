//! The state of one client connection. Forwards changes of documents and settings to the worker and the indexer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use parking_lot::Mutex;
use serde_json::Value;
use tower_lsp_server::gen_lsp_types::Uri;

use super::capabilities::ResolvedClientCapabilities;
use super::documents::Documents;
use super::edits::Edit;
use super::history::RequestHistory;
use super::notifier::ClientNotifier;
use super::settings_sources::{LoadedSettings, SettingsSources};
use super::worker::Worker;
use crate::completion::CursorPosition;
use crate::index::{Indexer, IndexerBuilder};
use crate::settings::Settings;

/// Unlike a file watcher, polling also works for symlinks, network drives and directories that do not exist yet.
const SETTINGS_POLL_INTERVAL: Duration = Duration::from_millis(400);
/// A changed settings file is applied after this delay, because a file that is being saved is briefly empty and would
/// lose its `exclude` patterns.
const SETTINGS_DEBOUNCE: Duration = Duration::from_millis(100);
/// How long `shutdown` waits for outdated text to be purged from the cache. The next start purges the rest.
const SHUTDOWN_PURGE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Session {
    pub client_capabilities: ResolvedClientCapabilities,
    pub documents: Documents,
    pub history: RequestHistory,
    pub worker: Worker,
    pub notifier: ClientNotifier,
    /// Never locked during I/O.
    state: Mutex<SessionState>,
}

struct SessionState {
    sources: SettingsSources,
    /// The result of the latest load. Its problems have been shown to the user.
    loaded: LoadedSettings,
    /// `loaded.settings`, but with the previous `exclude` patterns while the new ones are invalid.
    effective_settings: Arc<Settings>,
    index_problems: BTreeSet<String>,
    is_menu_registered: bool,
    is_started: bool,
    /// `None` unless the models are loaded, because indexing needs their vocabulary.
    indexer: Option<Indexer>,
}

impl Session {
    pub fn new(
        client_capabilities: ResolvedClientCapabilities,
        sources: SettingsSources,
        notifier: ClientNotifier,
    ) -> Self {
        let settings = sources.load_settings().settings;
        let effective_settings = Arc::new(settings.clone());
        let worker = Worker::default();
        worker.set_settings(Arc::clone(&effective_settings));
        let state = SessionState {
            // Without inline completion, the menu is registered even if disabled, so that it can be enabled later.
            is_menu_registered: !client_capabilities.supports_inline_completion
                || client_capabilities.is_menu_enabled(&settings),
            sources,
            loaded: LoadedSettings { settings, problems: Vec::new() },
            effective_settings,
            index_problems: BTreeSet::new(),
            is_started: false,
            indexer: None,
        };
        Self {
            client_capabilities,
            documents: Documents::new(client_capabilities.encoding),
            history: RequestHistory::default(),
            worker,
            notifier,
            state: Mutex::new(state),
        }
    }

    /// Returns `true` on the first call only.
    pub fn mark_started(&self) -> bool {
        !mem::replace(&mut self.state.lock().is_started, true)
    }

    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.state.lock().effective_settings)
    }

    pub fn is_menu_registered(&self) -> bool {
        self.state.lock().is_menu_registered
    }

    /// Takes effect on the next call of [`Self::reload_settings`].
    pub fn set_client_settings(&self, client_settings: Value) {
        self.state.lock().sources.client_settings = client_settings;
    }

    pub fn change_workspace_folders(&self, added: Vec<PathBuf>, removed: &[PathBuf]) {
        let mut state = self.state.lock();
        state.sources.workspace_folders.retain(|folder| !removed.contains(folder) && !added.contains(folder));
        state.sources.workspace_folders.extend(added);
        drop(state);
        self.reload_settings();
        self.state.lock().send_index_roots();
    }

    /// Reads the settings files and applies the result.
    pub fn reload_settings(&self) {
        let sources = self.state.lock().sources.clone();
        let loaded = sources.load_settings();
        let mut state = self.state.lock();
        // If the sources changed during the load, the handler that changed them reloads.
        if state.sources == sources {
            self.apply_settings(&mut state, loaded);
        }
    }

    /// Starts the thread that reloads the settings when one of their files changes.
    pub fn spawn_settings_poller(self: &Arc<Self>) {
        let session = Arc::clone(self);
        thread::spawn(move || {
            loop {
                thread::sleep(SETTINGS_POLL_INTERVAL);
                let sources = session.state.lock().sources.clone();
                let loaded = sources.load_settings();
                let has_changed = loaded != session.state.lock().loaded;
                if has_changed {
                    thread::sleep(SETTINGS_DEBOUNCE);
                    session.reload_settings();
                }
            }
        });
    }

    /// `edit` is `None` if the notification did not affect the text of a supported document.
    pub fn handle_edit(&self, edit: Option<Edit>) {
        let Some(Edit { document, inserted_range }) = edit else { return };
        if let Some(indexer) = &self.state.lock().indexer {
            indexer.set_buffer(Arc::clone(&document), inserted_range.as_ref().map(|range| range.start));
        }
        if let Some(range) = inserted_range {
            self.schedule_prefetch(CursorPosition::new(document, range.end));
        }
    }

    pub fn schedule_prefetch(&self, position: CursorPosition) {
        if !self.notifier.is_paused() {
            self.worker.schedule_prefetch(position);
        }
    }

    pub fn notify_file_saved(&self, path: PathBuf) {
        if let Some(indexer) = &self.state.lock().indexer {
            indexer.notify_file_saved(path);
        }
    }

    pub fn close_document(&self, uri: &Uri) {
        let Some(path) = self.documents.close(uri) else { return };
        self.history.remove_document(&path);
        self.worker.close_document(path.clone());
        if let Some(indexer) = &self.state.lock().indexer {
            indexer.close_buffer(path);
        }
    }

    /// Creates an indexer that has received the current roots and documents, and will receive their changes.
    pub fn create_indexer(&self) -> IndexerBuilder {
        let (indexer, builder) = Indexer::new();
        let mut state = self.state.lock();
        for document in self.documents.get_all() {
            indexer.set_buffer(document, None);
        }
        state.indexer = Some(indexer);
        state.send_index_roots();
        builder
    }

    pub fn stop_indexer(&self) {
        if let Some(indexer) = self.state.lock().indexer.take() {
            indexer.stop();
        }
    }

    pub fn set_index_problems(&self, problems: &BTreeSet<String>) {
        let mut state = self.state.lock();
        self.show_new_problems(&state, problems);
        state.index_problems.clone_from(problems);
    }

    /// Removes outdated text from the cache. Blocks for at most [`SHUTDOWN_PURGE_TIMEOUT`].
    pub fn purge_cache(&self) {
        // The lock is released before blocking, because the indexer takes it to report problems.
        let indexer = self.state.lock().indexer.clone();
        if let Some(indexer) = indexer {
            indexer.purge_cache(SHUTDOWN_PURGE_TIMEOUT);
        }
    }

    /// Returns text such as `ship/air.py:6`, with `path` relative to its workspace folder.
    pub fn format_location(&self, path: &Path, line: usize) -> String {
        let state = self.state.lock();
        let relative_path = state.sources.workspace_folders.iter().find_map(|folder| path.strip_prefix(folder).ok());
        format!("{}:{line}", relative_path.unwrap_or(path).display())
    }

    fn apply_settings(&self, state: &mut SessionState, loaded: LoadedSettings) {
        let mut settings = loaded.settings.clone();
        if settings.is_exclude_invalid {
            settings.exclude.clone_from(&state.effective_settings.exclude);
        }
        self.show_new_problems(state, &loaded.problems);
        state.loaded = loaded;

        if settings != *state.effective_settings {
            let previous = mem::replace(&mut state.effective_settings, Arc::new(settings));
            let current = &state.effective_settings;
            self.worker.set_settings(Arc::clone(current));
            if current.exclude != previous.exclude || current.additional_roots().ne(previous.additional_roots()) {
                state.send_index_roots();
            }
        }

        let capabilities = self.client_capabilities;
        let needs_menu = !state.is_menu_registered && capabilities.is_menu_enabled(&state.effective_settings);
        if needs_menu && capabilities.supports_menu_registration {
            state.is_menu_registered = true;
            self.notifier.register_menu();
        }
    }

    /// Checks against both lists, because the settings and the indexer report an invalid `.retrograph.toml` with the
    /// same message.
    fn show_new_problems<'a>(&self, state: &SessionState, problems: impl IntoIterator<Item = &'a String>) {
        for problem in problems {
            if !state.loaded.problems.contains(problem) && !state.index_problems.contains(problem) {
                self.notifier.show_error(problem);
            }
        }
    }
}

impl SessionState {
    fn send_index_roots(&self) {
        let Some(indexer) = &self.indexer else { return };
        let settings = &self.effective_settings;
        let roots = self.sources.workspace_folders.iter().cloned().chain(settings.additional_roots()).collect();
        indexer.set_roots(roots, settings.exclude.clone());
    }
}
