//! The model thread: installs and loads the models, runs the worker, and starts over when a model setting changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use anyhow::Result;

use super::session::Session;
use super::status::ModelPhase;
use crate::cache;
use crate::completion::Engine;
use crate::index::PassageEmbedder;
use crate::model::Models;
use crate::settings::Settings;
use crate::setup::Assets;

pub fn spawn_model_thread(session: Arc<Session>) {
    thread::spawn(move || {
        loop {
            serve_until_reload(&session);
        }
    });
}

fn serve_until_reload(session: &Arc<Session>) {
    let Session { worker, notifier, .. } = &**session;
    let settings = session.settings();
    notifier.update_state(|state| {
        state.phase = ModelPhase::Installing;
        state.has_index = false;
    });
    let result = load_engine(session, &settings).map(|engine| worker.run(engine, &settings));
    worker.set_accepting_requests(false);
    session.stop_indexer();
    if let Err(error) = result {
        let message = format!("{error:#}. Change a setting or restart the server to retry");
        notifier.show_error(&message);
        notifier.update_state(|state| state.phase = ModelPhase::Failed(message));
        worker.wait_for_settings_change(&settings);
    }
}

fn load_engine(session: &Arc<Session>, settings: &Settings) -> Result<Engine> {
    let Session { worker, notifier, .. } = &**session;
    let assets = Assets::ensure_installed(settings, notifier)?;
    // Unlike a download, loading takes under a second, so requests can wait for it.
    worker.set_accepting_requests(true);
    notifier.update_state(|state| state.phase = ModelPhase::Loading);

    let index_generation = worker.discard_index();
    let cache_directory = cache::get_root_directory()?;
    // The indexer does not need the backbone, so it starts while that is still loading.
    let models = Models::load_with_callback(&assets, settings, |embedding_models, vocabulary| {
        start_indexer(session, PassageEmbedder::new(embedding_models, vocabulary), cache_directory, index_generation);
    })?;
    notifier.update_state(|state| state.phase = ModelPhase::Loaded { device: models.device().to_string() });
    Engine::new(models)
}

fn start_indexer(session: &Arc<Session>, embedder: PassageEmbedder, cache_directory: PathBuf, index_generation: u64) {
    let publish_snapshot = {
        let session = Arc::clone(session);
        move |snapshot| {
            if session.worker.set_index(index_generation, snapshot) {
                session.notifier.update_state(|state| state.has_index = true);
            }
        }
    };
    let report_problems = {
        let session = Arc::clone(session);
        move |problems: &_| session.set_index_problems(problems)
    };
    let progress = Arc::new(session.notifier.clone());
    session.create_indexer().start(embedder, cache_directory, progress, publish_snapshot, report_problems);
}
