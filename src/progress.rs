//! Progress reporting for long-running tasks, to a terminal or an editor.

pub trait Progress: Send + Sync {
    /// Reports that `completed` of `total` units of `task` are finished. The first report begins the task.
    fn report(&self, task: &str, completed: u64, total: u64);
    /// Ends `task`, whether or not it is finished.
    fn end(&self, task: &str);
}

/// A guard that ends its task when dropped, so that an error cannot leave the task open.
pub struct ProgressTask<'a> {
    progress: &'a dyn Progress,
    name: &'a str,
    total: u64,
}

impl<'a> ProgressTask<'a> {
    pub fn begin(progress: &'a dyn Progress, name: &'a str, total: u64) -> Self {
        progress.report(name, 0, total);
        Self { progress, name, total }
    }

    pub fn set_position(&self, completed: u64) {
        self.progress.report(self.name, completed.min(self.total), self.total);
    }
}

impl Drop for ProgressTask<'_> {
    fn drop(&mut self) {
        self.progress.end(self.name);
    }
}

/// Discards all reports.
pub struct NoProgress;

impl Progress for NoProgress {
    fn report(&self, _: &str, _: u64, _: u64) {}
    fn end(&self, _: &str) {}
}
