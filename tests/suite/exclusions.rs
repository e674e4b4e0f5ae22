//! Exclusions apply in every file encoding, from every working directory, and while a rule file is invalid.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use retrograph::index::Project;
use serde_json::json;

use crate::projects::{OTHER_CALL, wait_for_call, wait_for_no_call};
use crate::purging::wait_until_cached;
use crate::run_expecting_error;
use crate::server::{get_shown_messages, start_indexed_client};
use crate::support::cache::{VOCABULARY, read_cached_text};
use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source, run_successfully};

const EXCLUDE_PRIVATE: &str = "exclude = ['private/']\n";
/// Identifiers that occur only in [`CALL`] and only in [`OTHER_CALL`].
const PUBLIC_WORD: &str = "loading_bay";
const PRIVATE_WORD: &str = "outbound_dock";

/// A project with [`CALL`] in `src/ship` and [`OTHER_CALL`] in `src/private`.
fn create_project() -> Sandbox {
    let sandbox = Sandbox::with_sample_files("src/ship", SAMPLE_CALL);
    sandbox.write_sample_files("src/private", OTHER_CALL);
    sandbox
}

fn run_index(sandbox: &Sandbox, directory: &str) -> String {
    run_successfully(sandbox.create_command(BINARY).args(["index", directory]))
}

#[track_caller]
fn assert_only_public_code_is_cached(sandbox: &Sandbox, case: &str) {
    let text = read_cached_text(&sandbox.cache);
    assert_eq!((text.contains(PUBLIC_WORD), text.contains(PRIVATE_WORD)), (true, false), "{case}");
}

fn count_messages(client: &mut TestClient, file_name: &str) -> usize {
    client.receive_pending_messages();
    get_shown_messages(client).iter().filter(|message| message.contains(file_name)).count()
}

#[track_caller]
fn wait_for_message(client: &mut TestClient, file_name: &str) {
    client.wait_until(|client| (count_messages(client, file_name) > 0).ok_or(format!("no message about {file_name}")));
}

#[test]
fn rule_files_work_in_every_common_encoding() {
    let encode_utf16 = |text: &str, to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect();
    let cases: [(&str, Vec<u8>); 5] = [
        (".retrographignore", encode_utf16("\u{feff}private/\r\n", u16::to_le_bytes)),
        (".ignore", encode_utf16("\u{feff}private/\r\n", u16::to_be_bytes)),
        (".gitignore", "\u{feff}private/\r\n".into()),
        (".git/info/exclude", b"# Gr\xf6\xdfe\nprivate/\n".into()),
        (".retrograph.toml", encode_utf16("\u{feff}exclude = ['private/']\r\n", u16::to_le_bytes)),
    ];
    for (name, content) in cases {
        let sandbox = create_project();
        sandbox.write_file(name, content);
        run_index(&sandbox, ".");
        assert_only_public_code_is_cached(&sandbox, name);
    }
}

#[test]
fn command_fails_on_an_invalid_rule_file_and_reports_its_name() {
    let cases: [(&str, &[u8], &str); 7] = [
        (".gitignore", b"private/\n[z-a]\n", "line 2 is not a valid glob"),
        (".ignore", b"priv\xe9/\n", "line 1 is not valid UTF-8"),
        (".retrographignore", b"p\0r\0i\0v\0", "NUL byte"),
        (".git/info/exclude", b"{private", "line 1 is not a valid glob"),
        (".retrograph.toml", b"exclude = ['private/'", "not valid TOML"),
        (".retrograph.toml", b"exclude = 'private/'", "`exclude` must be a list"),
        (".retrograph.toml", b"exlude = ['private/']", "no setting `exlude`"),
    ];
    for (name, content, reason) in cases {
        let sandbox = create_project();
        sandbox.write_file(name, content);
        for directory in [".", "src"] {
            let message = run_expecting_error(sandbox.create_command(BINARY).args(["index", directory]));
            assert!(message.contains(name) && message.contains(reason), "{message}");
        }
        assert!(!read_cached_text(&sandbox.cache).contains("depot"), "{name}");
    }
}

#[test]
fn an_unreadable_ignore_file_skips_only_its_own_directory() {
    let sandbox = create_project();
    symlink("missing", sandbox.project.join("src/private/.gitignore")).unwrap();
    assert!(run_index(&sandbox, ".").starts_with("skipped src/private: an ignore file"));
    assert_only_public_code_is_cached(&sandbox, "dangling symlink");
    let doctor = sandbox.create_command(BINARY).arg("doctor").output().unwrap();
    assert!(!doctor.status.success() && String::from_utf8_lossy(&doctor.stdout).contains("private/.gitignore"));
}

#[test]
fn the_git_excludes_of_a_submodule_and_of_a_worktree_apply() {
    for (git_directory, exclude_file) in
        [("modules/src", "modules/src/info/exclude"), ("worktrees/src", "info/exclude")]
    {
        let sandbox = create_project();
        sandbox.write_file("src/.git", format!("gitdir: ../.git/{git_directory}\n"));
        sandbox.write_file(".git/modules/src/HEAD", "");
        sandbox.write_file(".git/worktrees/src/commondir", "../..\n");
        sandbox.write_file(&format!(".git/{exclude_file}"), "/private\n");
        run_index(&sandbox, ".");
        assert_only_public_code_is_cached(&sandbox, git_directory);
    }
}

#[test]
fn project_exclusions_apply_when_a_subdirectory_is_the_root() {
    for (name, content) in [(".retrograph.toml", "exclude = ['/src/private']"), (".gitignore", "/src/private")] {
        let sandbox = create_project();
        sandbox.write_file("pyproject.toml", "");
        sandbox.write_file(name, content);
        run_index(&sandbox, "src");
        assert!(run_index(&sandbox, "src/private").contains("excluded"));
        run_successfully(sandbox.create_command(BINARY).args(["search", "--project", "src", "stamp a manifest"]));
        run_successfully(sandbox.create_command(BINARY).args(["complete", "--project", "src", "src/ship/air.py:6:11"]));
        assert_only_public_code_is_cached(&sandbox, name);

        let project = Project::open(&sandbox.project.join("src/ship"), &[], &sandbox.cache, &VOCABULARY).unwrap();
        let is_readable_by_resolver = |path| project.snapshot().is_dependency(&sandbox.project.join(path));
        assert!(is_readable_by_resolver("src/common.py") && !is_readable_by_resolver("src/private/air.py"));
    }
}

#[test]
fn secret_files_are_detected_by_their_path_within_the_project() {
    let sandbox = Sandbox::with_sample_files("secrets/app/ship", SAMPLE_CALL);
    let secret_files = ["Secrets/db.py", "WifiSecrets.h", "secrets/prod/db.py"];
    secret_files.iter().for_each(|path| sandbox.write_file(&format!("secrets/app/{path}"), OTHER_CALL));
    sandbox.write_file("secrets/app/.retrograph.toml", "");
    let output = run_index(&sandbox, "secrets/app");
    assert!(secret_files.iter().all(|path| output.contains(&format!("skipped {path}: named like"))), "{output}");
    run_index(&sandbox, "secrets/app/secrets/prod");
    assert_only_public_code_is_cached(&sandbox, "secrets");
}

#[test]
fn symlinked_directories_are_followed_within_the_project_and_its_exclusions() {
    let (sandbox, outside) =
        (Sandbox::with_sample_files(".store/ship", SAMPLE_CALL), Sandbox::with_sample_files("ship", OTHER_CALL));
    ["private/inner", ".store/ship/generated"].iter().for_each(|path| sandbox.write_sample_files(path, OTHER_CALL));
    sandbox.write_file(".retrograph.toml", "exclude = ['private/', '/app/ship/generated']");
    fs::create_dir(sandbox.project.join("app")).unwrap();
    let symlinks = [
        ("app/ship", Path::new("../.store/ship")),
        ("app/bypass", Path::new("../private/inner")),
        ("app/outside", &outside.project),
        (".store/ship/cycle", Path::new("../../app")),
        (".store/ship/duplicate", Path::new("../ship")),
    ];
    symlinks.iter().for_each(|(path, target)| symlink(target, sandbox.project.join(path)).unwrap());
    for directory in [".", "app"] {
        let output = run_index(&sandbox, directory);
        let expected =
            ["bypass: a symlink to an excluded", "outside: a symlink to a directory outside", "indexed: 3 files"];
        assert!(expected.iter().all(|text| output.contains(text)) && output.lines().count() == 3, "{output}");
    }
    assert_only_public_code_is_cached(&sandbox, "symlinks");
    let mut client = start_indexed_client(&sandbox);
    sandbox.write_sample_files(".store/ship", OTHER_CALL);
    wait_for_call(&mut client, OTHER_CALL);
}

#[test]
fn the_server_keeps_the_last_valid_rules_and_reports_the_file_once() {
    let user_file = "../home/retrograph/config.toml";
    for (path, valid, invalid) in [
        (".retrograph.toml", EXCLUDE_PRIVATE, "exclude = ['private/']\nmenu = never\n"),
        (".gitignore", "private/\n", "[z-a]\n"),
        (user_file, EXCLUDE_PRIVATE, "excludes = ['private/']\n"),
    ] {
        let sandbox = create_project();
        sandbox.write_file(path, valid);
        let mut client = start_indexed_client(&sandbox);
        // Replace the file atomically, so that the server never reads the file while it is empty.
        sandbox.write_file("replacement", invalid);
        fs::rename(sandbox.project.join("replacement"), sandbox.project.join(path)).unwrap();
        let file_name = path.rsplit('/').next().unwrap();
        wait_for_message(&mut client, file_name);
        sandbox.write_file("later.py", "added_later = 1\n");
        wait_until_cached(&mut client, &sandbox, "added_later", true);
        wait_for_call(&mut client, SAMPLE_CALL);
        assert_only_public_code_is_cached(&sandbox, path);
        assert_eq!(count_messages(&mut client, file_name), 1, "{path}");
    }
}

#[test]
fn without_valid_rules_the_server_indexes_neither_files_nor_buffers_until_they_are_fixed() {
    for path in [".retrograph.toml", "../home/retrograph/config.toml"] {
        let sandbox = create_project();
        sandbox.write_file(path, "exclude = ['private/'");
        let mut client = TestClient::start(&sandbox);
        for name in ["air", "rail", "sea"] {
            client.open_document(&format!("src/private/{name}.py"), &make_python_source("van", OTHER_CALL));
            client.open_document(
                &format!("untitled:{name}"),
                &make_python_source(name, "depot.scan_barcode(parcel, lane=route.lane)"),
            );
        }
        // The untitled buffers show that the index is ready.
        let expected = make_python_source("road", "depot.scan_barcode(parcel, lane=route.lane)");
        client.wait_for_completion("new.py", &make_python_source("road", "depot.sc$0"), &expected);
        assert!(
            !client
                .complete_and_accept("new.py", &make_python_source("road", "depot.sta$0"), true)
                .contains("stamp_manifest")
        );
        assert!(!read_cached_text(&sandbox.cache).contains("depot"), "{path}");
        assert_eq!(count_messages(&mut client, ".toml"), 1, "{path}");

        sandbox.write_file("replacement", EXCLUDE_PRIVATE);
        fs::rename(sandbox.project.join("replacement"), sandbox.project.join(path)).unwrap();
        wait_until_cached(&mut client, &sandbox, PUBLIC_WORD, true);
        assert_only_public_code_is_cached(&sandbox, path);
    }
}

#[test]
fn each_workspace_folder_has_its_own_exclusions_and_those_of_its_project() {
    let (first, second) = (Sandbox::new(), create_project());
    first.write_file(".retrograph.toml", "exclude = ['ship/']");
    second.write_file(".retrograph.toml", EXCLUDE_PRIVATE);
    let workspace_folders = [first.project.clone(), second.project.join("src")]
        .map(|path| json!({"uri": url::Url::from_file_path(path).unwrap().as_str(), "name": "folder"}));
    let mut client =
        TestClient::start_with(&first, first.create_command(BINARY), json!({"workspaceFolders": workspace_folders}));
    // Outside both workspace folders, and excluded by its own project.
    for name in ["air", "rail", "sea"] {
        client.open_document(
            second.project.join(format!("private/{name}.py")).to_str().unwrap(),
            &make_python_source(name, OTHER_CALL),
        );
    }
    wait_for_call(&mut client, SAMPLE_CALL);
    assert_only_public_code_is_cached(&first, "two workspace folders");
    second.write_file(".retrograph.toml", "exclude = ['private/', 'ship/']");
    wait_for_no_call(&mut client);
}
