//! `languages.toml` in real Helix, running in tmux with ty as the other language server.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use regex::Regex;

use crate::support::{SAMPLE_CALL, Sandbox, find_editor_tool, make_python_source};
use crate::{get_repository_root, run_successfully};

const TIMEOUT: Duration = Duration::from_secs(60);
/// An action is repeated at this interval, because the server may not have been ready for it.
const RETRY_INTERVAL: Duration = Duration::from_secs(3);

struct Terminal<'a> {
    sandbox: &'a Sandbox,
}

impl Terminal<'_> {
    fn create_tmux_command(&self) -> Command {
        let mut tmux = self.sandbox.create_editor_command("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.sandbox.get_home_directory().join("tmux"));
        tmux
    }

    fn run_tmux(&self, arguments: &[&str]) -> String {
        run_successfully(self.create_tmux_command().args(arguments))
    }

    fn type_text(&self, text: &str) {
        self.run_tmux(&["send-keys", "-l", text]);
    }

    fn press_key(&self, key: &str) {
        self.run_tmux(&["send-keys", key]);
    }

    /// Waits for the mode change, because a key immediately after Escape would be read as an Alt combination.
    fn enter_normal_mode(&self) {
        self.repeat_until_match(" NOR ", || self.press_key("Escape"));
    }

    fn execute_command(&self, name: &str) {
        self.type_text(&format!(":lsp-workspace-command retrograph.{name}\r"));
    }

    #[track_caller]
    fn wait_for_match(&self, pattern: &str) {
        self.repeat_until_match(pattern, || {});
    }

    #[track_caller]
    fn repeat_until_match(&self, pattern: &str, action: impl Fn()) {
        let (regex, deadline) = (Regex::new(pattern).unwrap(), Instant::now() + TIMEOUT);
        let mut retry_time = Instant::now();
        loop {
            if Instant::now() >= retry_time {
                action();
                retry_time = Instant::now() + RETRY_INTERVAL;
            }
            thread::sleep(Duration::from_millis(100));
            let screen = self.run_tmux(&["capture-pane", "-p"]);
            if regex.is_match(&screen) {
                return;
            }
            assert!(Instant::now() < deadline, "no match for {pattern:?} in\n{screen}");
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        _ = self.create_tmux_command().arg("kill-server").output();
    }
}

fn install_config(sandbox: &Sandbox) {
    let directory = sandbox.get_home_directory().join("helix");
    fs::create_dir_all(&directory).unwrap();
    fs::copy(get_repository_root().join("editors/helix/languages.toml"), directory.join("languages.toml")).unwrap();
}

#[test]
fn default_servers_are_kept_and_come_first() {
    let sandbox = Sandbox::new();
    let list_servers = |language| {
        let health =
            run_successfully(sandbox.create_editor_command(find_editor_tool("bin/hx")).args(["--health", language]));
        health.lines().skip(1).take_while(|line| line.starts_with(' ')).map(str::to_owned).collect::<Vec<_>>()
    };
    let default_lists = ["python", "cpp"].map(list_servers);
    install_config(&sandbox);
    for (defaults, mut servers) in default_lists.into_iter().zip(["python", "cpp"].map(list_servers)) {
        assert!(servers.pop().unwrap().contains("retrograph") && !defaults.is_empty());
        assert_eq!(servers, defaults);
    }
}

#[test]
fn menu_item_ranks_first_shows_its_source_and_is_accepted() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    install_config(&sandbox);
    sandbox.write_file("pyproject.toml", "");
    sandbox.write_file("depot.py", "def stack_crates(height_limit): ...\ndef stow_parcel(parcel, bay): ...\n");
    sandbox.write_file("road.py", make_python_source("road", "").replace("    \n", ""));
    let terminal = Terminal { sandbox: &sandbox };
    let helix = find_editor_tool("bin/hx");
    terminal.run_tmux(&["new-session", "-d", "-x", "140", "-y", "24", helix.to_str().unwrap(), "road.py"]);
    terminal.wait_for_match("parcel.weigh");
    terminal.repeat_until_match("no completion has been requested", || terminal.execute_command("explain"));

    terminal.type_text("5Godepot.st");
    let both_menus = r"(?s)stow_parcel\(parcel, bay=route.loading_bay\) +text.*stack_crates";
    terminal.repeat_until_match(both_menus, || terminal.press_key("C-x"));
    terminal.press_key("Tab");
    terminal.wait_for_match(r"retrograph, \d+% confidence, from ship/\w+\.py:6");
    terminal.press_key("Enter");
    terminal.enter_normal_mode();
    terminal.type_text(":w\r");
    terminal.wait_for_match("written");
    assert_eq!(fs::read_to_string(sandbox.project.join("road.py")).unwrap(), make_python_source("road", SAMPLE_CALL));

    terminal.execute_command("source");
    terminal.wait_for_match(r"NOR .*ship/\w+\.py .* 6:1");
    // Helix requests signature help from only one server, which must still be ty.
    terminal.type_text("odepot.stack_crates(");
    terminal.wait_for_match("height_limit");
}
