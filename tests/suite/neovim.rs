//! The plugin in real Neovim. The scenarios are in `support/neovim.lua`.

use std::fs;
use std::process::Command;

use crate::support::{SAMPLE_CALL, Sandbox, find_editor_tool, find_tool, make_python_source};
use crate::{get_repository_root, run_successfully};

/// Runs `scenario`, and checks that it leaves the sample call in `file`.
fn check_scenario(scenario: &str, file: &str, create_command: impl FnOnce(&Sandbox) -> Command) {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    sandbox.write_file(".retrograph.toml", "");
    for name in ["road.py", file] {
        sandbox.write_file(name, make_python_source("road", "").replace("    \n", ""));
    }
    let mut neovim = create_command(&sandbox);
    neovim.env("SCENARIO", scenario).args(["--headless", "-n", "-i", "NONE", "-u"]);
    run_successfully(neovim.arg(get_repository_root().join("tests/support/neovim.lua")).arg("road.py"));
    assert_eq!(fs::read_to_string(sandbox.project.join(file)).unwrap(), make_python_source("road", SAMPLE_CALL));
}

fn create_neovim_command(sandbox: &Sandbox) -> Command {
    let mut neovim = sandbox.create_editor_command(find_tool("nvim"));
    neovim.env("PLUGIN", get_repository_root().join("editors/neovim"));
    neovim
}

#[test]
fn neovim_shows_ghost_text_from_another_file_and_accepts_it() {
    check_scenario("builtin_accept", "road.py", create_neovim_command);
}

#[test]
fn ghost_text_is_accepted_by_word_and_by_line() {
    check_scenario("accept_partially", "road.py", create_neovim_command);
}

#[test]
fn multiline_suggestion_is_accepted_line_by_line() {
    check_scenario("accept_multiple_lines", "road.py", create_neovim_command);
}

#[test]
fn settings_commands_and_the_health_check_work() {
    check_scenario("commands", "road.py", create_neovim_command);
}

#[test]
fn one_server_attaches_to_stubs_and_system_headers_but_not_c_files() {
    check_scenario("other_files", "road.pyi", create_neovim_command);
}

#[test]
fn neovim_0_11_loads_the_plugin_as_a_package_and_gets_the_menu() {
    check_scenario("menu", "road.py", |sandbox| {
        let packages = sandbox.get_home_directory().join("nvim/pack/test/start");
        fs::create_dir_all(&packages).unwrap();
        std::os::unix::fs::symlink(get_repository_root().join("editors/neovim"), packages.join("retrograph")).unwrap();
        sandbox.create_editor_command(find_editor_tool("neovim-0.11/bin/nvim"))
    });
}
