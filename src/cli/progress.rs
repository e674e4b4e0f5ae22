//! Draws a progress bar on standard error, if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::escape::escape_line;
use crate::progress::Progress;

const TICK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct TerminalProgress {
    active_bar: Mutex<Option<ProgressBar>>,
}

impl Progress for TerminalProgress {
    fn report(&self, name: &str, completed: u64, total: u64) {
        self.active_bar.lock().get_or_insert_with(|| create_bar(name, total)).set_position(completed);
    }

    fn end(&self, _: &str) {
        if let Some(bar) = self.active_bar.lock().take() {
            bar.finish_and_clear();
        }
    }
}

/// A `total` of 0 means unknown, and gives a spinner.
fn create_bar(name: &str, total: u64) -> ProgressBar {
    let template = if total == 0 { "{msg} {spinner}" } else { "{msg} [{bar:30}] {percent}%, {eta} left" };
    let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    let bar = ProgressBar::new(total).with_style(style).with_message(escape_line(name));
    bar.enable_steady_tick(TICK_INTERVAL);
    bar
}
