//! The settings files, commands, flags, JSON keys, LSP methods and editor snippets of the first release's manual.
//!
//! The snippets are literal copies. Users depend on them, so a failure here is fixed in the product.

use std::fs;

use serde_json::{Value, json};

use crate::server::{get_shown_messages, wait_for_sample_call};
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, find_editor_tool, find_tool, make_python_source};
use crate::{get_repository_root, run_expecting_error, run_successfully};

const PROJECT_SETTINGS: &str = r#"
confidence = 0.8
exclude = ["third_party/", "*_pb2.py"]
"#;

const ADDITIONAL_ROOT_SETTINGS: &str = r#"
# ~/.config/retrograph/config.toml
folders = ["/srv/code/shared-library"]
pairs = ["/srv/code/recipes.jsonl"]
"#;

const BACKBONE_SETTINGS: &str = r#"
# ~/.config/retrograph/config.toml
backbone = "Qwen/Qwen2.5-Coder-0.5B"   # or an absolute folder
"#;

const INTENT_PAIR: &str =
    r#"{"intent": "upload the file `path` to the bucket 'logs'", "snippet": "vault.shelve(path, bucket='logs')"}"#;

const NEOVIM_CONFIG: &str = r"
vim.opt.runtimepath:append('/path/to/retrograph/editors/neovim')
vim.lsp.enable('retrograph')
for key, action in pairs({ ['<Tab>'] = 'accept', ['<C-Right>'] = 'accept_word', ['<C-Down>'] = 'accept_line' }) do
  vim.keymap.set('i', key, function() return require('retrograph')[action]() and '' or key end, { expr = true })
end
vim.keymap.set('i', '<M-\\>', function() require('retrograph').suggest() end)
";

const HELIX_CONFIG: &str = r#"
[language-server.retrograph]
command = "retrograph"
args = ["--stdio"]
# config = { confidence = 0.8 }

[[language]]
name = "python"
language-servers = ["ty", "ruff", "jedi", "pylsp", "retrograph"]

[[language]]
name = "cpp"
language-servers = ["clangd", "retrograph"]
"#;

fn write_config_file(sandbox: &Sandbox, path: &str, content: &str) {
    let path = sandbox.get_home_directory().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[track_caller]
fn run_json(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&run_successfully(sandbox.create_command(BINARY).args(arguments))).unwrap()
}

#[track_caller]
fn assert_has_keys(object: &Value, keys: &[&str]) {
    for key in keys {
        assert!(object.get(key).is_some(), "missing key `{key}` in {object}");
    }
}

#[test]
fn settings_files_take_effect() {
    let sandbox = Sandbox::new();
    let shared_directory = sandbox.get_home_directory().join("code");
    write_config_file(&sandbox, "code/shared-library/shared.py", "def from_library():\n    return 1\n");
    write_config_file(&sandbox, "code/recipes.jsonl", INTENT_PAIR);
    let user_settings = ADDITIONAL_ROOT_SETTINGS.replace("/srv/code", shared_directory.to_str().unwrap());
    write_config_file(&sandbox, "retrograph/config.toml", &user_settings);
    sandbox.write_file(".retrograph.toml", PROJECT_SETTINGS);
    sandbox.write_file("app.py", "def from_project():\n    return 2\n");
    sandbox.write_file("third_party/vendored.py", "def from_excluded_directory():\n    return 3\n");
    sandbox.write_file("api_pb2.py", "def from_excluded_file():\n    return 4\n");

    let results = run_json(&sandbox, &["search", "upload a file", "--json"]).to_string();
    for expected in ["from_project", "from_library", "vault.shelve"] {
        assert!(results.contains(expected), "{results}");
    }
    assert!(!results.contains("from_excluded"), "{results}");
}

#[test]
fn every_setting_accepts_its_documented_values() {
    let sandbox = Sandbox::new();
    write_config_file(&sandbox, "retrograph/config.toml", BACKBONE_SETTINGS);
    let assignments = "backbone=/models/checkpoint backbone=owner/model confidence=0 confidence=1 context_tokens=0 \
        context_tokens=3072 device=cuda device=\"auto\" device=cpu exclude=[\"*.py\"] folders=[] layers=/models/layers \
        lines=1 lines=32 lookahead=true lookahead=false menu=auto menu=always menu=never pairs=[] \
        runtime_library=/lib/libonnxruntime.so threads=1 threads=64";
    // `doctor` reports every invalid setting, and downloads nothing. The last assignment proves that it does.
    let mut command = sandbox.create_command(BINARY);
    command.arg("doctor");
    for assignment in assignments.split_whitespace().chain(["unknown_key=1"]) {
        command.args(["--set", assignment]);
    }
    let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let problems: Vec<_> = report.lines().filter(|line| line.starts_with("settings")).collect();
    assert!(problems.len() == 1 && problems[0].contains("unknown_key"), "{report}");
}

#[test]
fn commands_accept_their_flags() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    for arguments in [
        "setup",
        "setup --save saved",
        "setup --from saved",
        "complete ship/air.py:6:13 --project . --alternatives --json --explain",
        "search description --project . --language python --limit 3 --json",
        "search --like ship/air.py --function ship_air --language cpp",
        "index",
        "index .",
        "eval . ship --lines 5 --seed 1 --json",
        "eval . --only lines",
        "eval . --only members",
        "eval . --only comments",
        "eval . --only bodies",
    ] {
        // The invalid setting stops the command with status 1 after its arguments are parsed. A usage error gives 2.
        let mut command = sandbox.create_command(BINARY);
        let message = run_expecting_error(command.args(arguments.split(' ')).args(["--set", "threads=0"]));
        assert!(message.contains("`threads`"), "{arguments}: {message}");
    }
    let graph_commands = ["meta", "json", "dot"].map(|format| format!("graph ship/air.py --format {format}"));
    let completion_commands = ["bash", "zsh", "fish", "elvish", "powershell"].map(|name| format!("completions {name}"));
    for arguments in graph_commands.into_iter().chain(completion_commands).chain(["doctor .".to_owned()]) {
        assert_ne!(run_successfully(sandbox.create_command(BINARY).args(arguments.split(' '))).trim(), "");
    }
}

#[test]
fn json_output_keeps_its_keys() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    sandbox.write_file("road.py", make_python_source("road", "# put the parcel away\n    depot.st"));
    let completion = run_json(&sandbox, &["complete", "road.py:7:13", "--json", "--alternatives", "--explain"]);
    assert_has_keys(&completion, &["text", "line", "confidence", "source", "alternatives"]);
    assert_has_keys(&completion, &["intent", "precedents", "relatives", "context", "neighbours"]);
    assert_has_keys(&completion, &["tokens", "passes", "milliseconds"]);
    assert_has_keys(&completion["source"], &["path", "line", "text"]);

    // The cursor is inside an identifier.
    let no_suggestion = run_json(&sandbox, &["complete", "road.py:5:7", "--json"]);
    assert!(no_suggestion["silence"].is_string(), "{no_suggestion}");
    assert_eq!(no_suggestion.get("source"), Some(&Value::Null));

    let results = run_json(&sandbox, &["search", "ship a parcel", "--json"]);
    assert_has_keys(&results[0], &["path", "line", "name", "score", "code"]);

    let graph = run_json(&sandbox, &["graph", "ship/air.py", "--function", "ship_air", "--format", "json"]);
    assert_has_keys(&graph, &["name", "nodes", "edges", "truncated"]);
    assert_has_keys(&graph["nodes"][0], &["kind", "text", "offset"]);
    assert_has_keys(&graph["edges"][0], &["from", "to", "kind", "text"]);
}

#[test]
fn lsp_methods_and_commands_keep_their_names() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let params = json!({
        "capabilities": {"textDocument": {"inlineCompletion": {}}, "experimental": {"retrographStatus": true}},
        "initializationOptions": {"menu": "always", "device": "cpu"},
    });
    let mut client = TestClient::start_with(&sandbox, sandbox.create_command(BINARY), params);
    wait_for_sample_call(&mut client);
    client.wait_until(|client| {
        client.receive_pending_messages();
        let mut statuses = client.notifications.iter().filter(|message| message["method"] == "retrograph/status");
        let status = &statuses.next_back().ok_or("no status notification")?["params"];
        let is_ready = status["state"] == "ready" && status["device"] == "cpu" && status["message"].is_string();
        if is_ready { Ok(()) } else { Err(status.to_string()) }
    });
    assert_eq!(get_shown_messages(&client), [""; 0]);

    client.open_document("new.py", &make_python_source("road", "depot.st"));
    let params = client.make_completion_params("new.py", (5, 12), true);
    client.notify("retrograph/cursor", json!({"textDocument": params["textDocument"], "position": params["position"]}));
    let response = client.request("textDocument/completion", params.clone());
    assert_has_keys(&response["result"]["items"][0], &["detail", "labelDetails"]);
    client.notify("workspace/didChangeConfiguration", json!({"settings": {"retrograph": {"menu": "never"}}}));
    assert_eq!(client.request("textDocument/completion", params)["result"], Value::Null);

    let commands = ["retrograph.pause", "retrograph.explain", "retrograph.source"];
    assert_eq!(client.capabilities["executeCommandProvider"]["commands"], json!(commands));
    for command in commands {
        let response = client.request("workspace/executeCommand", json!({"command": command}));
        assert!(response["result"].is_string(), "{response}");
    }
}

#[test]
fn neovim_snippet_and_plugin_functions_work() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let config = NEOVIM_CONFIG.replace("/path/to/retrograph", get_repository_root().to_str().unwrap());
    write_config_file(&sandbox, "init.lua", &config);
    let checks = r"
        local retrograph, has_status_event = require('retrograph'), false
        vim.api.nvim_create_autocmd('User', {
          pattern = 'RetrographStatus',
          callback = function() has_status_event = true end,
        })
        retrograph.configure({ confidence = 0.8 })
        assert(vim.lsp.config.retrograph.settings.retrograph.confidence == 0.8)
        vim.cmd.edit('ship/air.py')
        assert(vim.wait(60000, function() return retrograph.status():find('^ready') ~= nil end), retrograph.status())
        assert(has_status_event)
        -- Without ghost text, each mapping falls back to its key.
        for _, key in ipairs({ '<Tab>', '<C-Right>', '<C-Down>' }) do
          assert(vim.fn.maparg(key, 'i', false, true).callback() == key, key)
        end
        vim.fn.maparg('<M-\\>', 'i', false, true).callback()
        vim.cmd('Retrograph pause')
        assert(vim.wait(60000, function() return retrograph.status() == 'paused' end), retrograph.status())
    ";
    write_config_file(&sandbox, "checks.lua", checks);
    let home = sandbox.get_home_directory();
    let mut neovim = sandbox.create_editor_command(find_tool("nvim"));
    neovim.args(["-n", "-i", "NONE", "-u"]).arg(home.join("init.lua")).arg("-l").arg(home.join("checks.lua"));
    run_successfully(&mut neovim);
}

#[test]
fn helix_snippet_finds_the_server() {
    let sandbox = Sandbox::new();
    write_config_file(&sandbox, "helix/languages.toml", HELIX_CONFIG);
    for language in ["python", "cpp"] {
        let mut helix = sandbox.create_editor_command(find_editor_tool("bin/hx"));
        let health = run_successfully(helix.args(["--health", language]));
        assert!(health.contains(BINARY), "{health}");
    }
}

#[test]
fn vscode_extension_keeps_its_commands_and_keys() {
    let manifest = fs::read(get_repository_root().join("editors/vscode/package.json")).unwrap();
    let contributions = &serde_json::from_slice::<Value>(&manifest).unwrap()["contributes"];
    let has_entry = |section: &str, field: &str, expected: &str| {
        contributions[section].as_array().unwrap().iter().any(|entry| entry[field] == expected)
    };
    for name in ["pause", "explain", "source", "suggest", "restart", "log"] {
        assert!(has_entry("commands", "command", &format!("retrograph.{name}")), "{name}");
    }
    for key in ["alt+\\", "alt+]", "ctrl+down"] {
        assert!(has_entry("keybindings", "key", key), "{key}");
    }
    assert_has_keys(&contributions["configuration"]["properties"], &["retrograph.server", "retrograph.confidence"]);
}
