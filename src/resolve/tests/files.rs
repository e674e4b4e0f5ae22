use std::fs;
use std::sync::Arc;

use super::fixture::{Fixture, check};

const USES_A: &str = "void f(A x) {\n  x.$0\n}";

#[test]
fn virtual_environment_is_searched() {
    let library = ("outside/lib/python3.12/site-packages/web/__init__.py", "def get(url): ...");
    check(&[("a.py", "import web\nweb.$0"), ("outside/pyvenv.cfg", ""), library], "Member: get()");
}

#[test]
fn conda_environment_is_searched_and_stubs_take_precedence() {
    let [stub, module] = ["pyi", "py"].map(|extension| format!("outside/lib/python3.12/site-packages/web.{extension}"));
    let marker = ("outside/conda-meta/history", "");
    check(&[("a.py", "import web\nweb.$0"), marker, (&stub, "def get(url): ..."), (&module, "x = 1")], "Member: get()");
}

#[cfg(target_os = "linux")]
#[test]
fn system_headers_are_searched_except_common_libc_headers() {
    let format_members = |header: &str, class: &str| {
        let fixture = Fixture::new(&[("a.cpp", &format!("#include <{header}>\nvoid f({class} x) {{\n  x.$0\n}}"))]);
        fixture.format_candidates(&mut fixture.create_resolver())
    };
    assert!(format_members("ar.h", "ar_hdr").contains(" ar_fmag"));
    assert_eq!(format_members("netdb.h", "hostent"), "");
}

#[test]
fn include_paths_come_from_the_compilation_database() {
    let main = format!("#include <lib.h>\n{USES_A}");
    for entry in [r#""command": "c++ '-I../outside/my libs'""#, r#""arguments": ["-isystem", "../outside/my libs"]"#] {
        let database = ("build/compile_commands.json", &*format!(r#"[{{"directory": "build", {entry}}}]"#));
        check(
            &[("a.cpp", &main), database, ("outside/my libs/lib.h", "struct A { int a; };")],
            "Member: a | exhaustive",
        );
    }
}

#[cfg(unix)]
#[test]
fn only_source_files_are_opened() {
    let main = format!("#include \"notes.txt\"\n#include \"alias.h\"\n{USES_A}");
    let fixture = Fixture::new(&[("a.cpp", &main), ("notes.txt", "struct A { int a; };")]);
    std::os::unix::fs::symlink("notes.txt", fixture.root.path().join("alias.h")).unwrap();
    assert_eq!(fixture.format_candidates(&mut fixture.create_resolver()), "");
    assert!(fixture.opened_documents.lock().is_empty());
}

#[test]
fn changed_file_is_reparsed_and_its_document_is_not_retained() {
    let fixture = Fixture::new(&[("a.cpp", &format!("#include \"a.h\"\n{USES_A}")), ("a.h", "struct A { int a; };")]);
    let mut resolver = fixture.create_resolver();
    assert_eq!(fixture.format_candidates(&mut resolver), "Member: a | exhaustive");
    let header = fixture.opened_documents.lock().remove(&fixture.project_paths[1]).unwrap();
    assert_eq!(Arc::strong_count(&header), 1);
    fs::write(&fixture.project_paths[1], "struct A { int b; };").unwrap();
    assert_eq!(fixture.format_candidates(&mut resolver), "Member: b | exhaustive");
}

#[test]
fn parsing_beyond_the_query_budget_resumes_in_the_next_query() {
    let main = format!("#include \"a.h\"\n#include \"b.h\"\n{USES_A}");
    let fixture = Fixture::new(&[("a.cpp", &main), ("a.h", &" ".repeat(600 << 10)), ("b.h", "struct A { int a; };")]);
    let mut resolver = fixture.create_resolver();
    assert_eq!([(); 2].map(|()| fixture.format_candidates(&mut resolver)), ["", "Member: a | exhaustive"]);
}
