//! Intents, multi-line suggestions and alternatives, through LSP and the command line.

use serde_json::{Value, json};

use crate::support::{BINARY, SAMPLE_CALL, Sandbox, TestClient, make_python_source};
use crate::{run_expecting_error, run_successfully};

const REPORT: &str = "def summarise(invoices, cutoff):\n    # keep only the invoices that were paid after the cutoff\n    \
                      recent = ledger.sift(invoices, settled_after=cutoff.isoformat())\n    return recent\n";
const PARAPHRASED: &str = "def review(bills, deadline):\n    # drop all bills except those paid later than the deadline\n    $0\n    print(1)\n";
const RENAMED_LINE: &str = "recent = ledger.sift(bills, settled_after=deadline.isoformat())";
const BLOCK: &str =
    "for crate in route.crates:\n        crate.strap_down(parcel.harness)\n        manifest.append(crate.serial)";

fn find_cursor(fixture: &str) -> (usize, usize) {
    let before = fixture.split("$0").next().unwrap();
    (before.matches('\n').count(), before.rsplit('\n').next().unwrap().len())
}

fn run_complete(sandbox: &Sandbox, name: &str, fixture: &str, flags: &[&str]) -> Value {
    sandbox.write_file(name, fixture.replace("$0", ""));
    let (line, column) = find_cursor(fixture);
    let location = format!("{name}:{}:{}", line + 1, column + 1);
    serde_json::from_str(&run_successfully(
        sandbox.create_command(BINARY).args(["complete", "--json", &location]).args(flags),
    ))
    .unwrap()
}

fn collect_paths(locations: &Value) -> Vec<&str> {
    locations.as_array().unwrap().iter().map(|location| location["path"].as_str().unwrap()).collect()
}

#[test]
fn paraphrased_python_comment_retrieves_code_with_renamed_identifiers() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    sandbox.write_file("report.py", REPORT);
    TestClient::start(&sandbox).wait_for_completion("new.py", PARAPHRASED, &PARAPHRASED.replace("$0", RENAMED_LINE));
}

#[test]
fn paraphrased_cpp_comment_retrieves_code_with_renamed_identifiers() {
    let sandbox = Sandbox::new();
    let make_function = |name, [items, limit]: [&str; 2], comment, line: &str| {
        format!("void {name}(std::vector<Job>& {items}, int {limit}) {{\n  // {comment}\n  {line}\n  flush();\n}}\n")
    };
    let make_call = |[items, limit]: [&str; 2]| format!("queue::cull({items}, Age::hours({limit}), true);");
    let (source_names, target_names) = (["jobs", "max_age"], ["tasks", "limit"]);
    sandbox.write_file(
        "old.cpp",
        make_function("tidy", source_names, "remove the jobs that are older than max_age", &make_call(source_names)),
    );
    let make_source = |line: &str| make_function("sweep", target_names, "delete all tasks older than the limit", line);
    TestClient::start(&sandbox).wait_for_completion(
        "new.cpp",
        &make_source("$0"),
        &make_source(&make_call(target_names)),
    );
}

#[test]
fn additional_directories_and_pairs_files_are_indexed() {
    let (sandbox, library) = (Sandbox::new(), Sandbox::new());
    library.write_file("report.py", REPORT);
    let output =
        run_complete(&sandbox, "new.py", PARAPHRASED, &["--set", &format!("folders={}", json!([library.project]))]);
    assert_eq!((&output["text"], &output["source"]["line"]), (&RENAMED_LINE.into(), &3.into()), "{output}");

    let pair = json!({"intent": "upload the file `path` to the bucket 'logs'", "snippet": "vault.shelve(path, bucket='logs')"});
    library.write_file("pairs.jsonl", format!("\u{feff}{pair}\r\n"));
    let pairs = format!("pairs={}", json!([library.project.join("pairs.jsonl")]));
    let source = "report = build()\n# upload the file `report` to the bucket 'archive'\n$0\nprint(1)\n";
    assert_eq!(
        run_complete(&sandbox, "new.py", source, &["--set", &pairs])["text"],
        "vault.shelve(report, bucket='archive')"
    );
    let options = json!({"initializationOptions": {"pairs": [library.project.join("pairs.jsonl")]}});
    let mut client = TestClient::start_with(&sandbox, sandbox.create_command(BINARY), options);
    client.wait_for_completion("other.py", source, &source.replace("$0", "vault.shelve(report, bucket='archive')"));

    library.write_file("pairs.jsonl", format!("{pair}\n{{\"intent\": 1}}\n"));
    assert!(
        run_expecting_error(sandbox.create_command(BINARY).args(["index", "--set", &pairs]))
            .contains("line 2 is not JSON with")
    );
}

#[test]
fn block_is_suggested_in_the_style_of_the_file_unless_its_body_exists() {
    let sandbox = Sandbox::with_sample_files("ship", BLOCK);
    let source = make_python_source("road", "for cr$0").replace("    return parcel.label\n", "");
    let first_line = BLOCK.lines().next().unwrap();
    for (indentation, line_ending) in [("    ", "\n"), ("\t", "\r\n")] {
        let convert_style = |text: &str| text.replace("    ", indentation).replace('\n', line_ending);
        let output = run_complete(&sandbox, "road.py", &convert_style(&source), &[]);
        assert!(output["text"].as_str().unwrap().starts_with(&convert_style(&BLOCK[6..])), "{output}");
    }
    assert_eq!(run_complete(&sandbox, "road.py", &source, &["--set", "lines=1"])["text"], first_line[6..]);
    let source_with_body = make_python_source("road", "for cr$0\n        pass");
    assert_eq!(run_complete(&sandbox, "road.py", &source_with_body, &[])["text"], first_line[6..]);
}

#[test]
fn cpp_block_ends_with_its_closing_brace() {
    let sandbox = Sandbox::new();
    let block = "for (auto& crate : route.crates()) {\n    crate.strapDown(harness);\n  }";
    let make_function =
        |name, body| format!("void ship{name}(Route& route) {{\n  route.weighAllTheParcels();\n  {body}\n}}\n");
    ["Air", "Rail", "Sea"]
        .iter()
        .for_each(|name| sandbox.write_file(&format!("{name}.cpp"), make_function(name, block)));
    assert_eq!(run_complete(&sandbox, "road.cpp", &make_function(&"Road", "for (au$0"), &[])["text"], block[7..]);
}

#[test]
fn repeated_manual_trigger_adds_alternatives() {
    let sandbox = Sandbox::new();
    let source = "import os\n\n\ndef show(path):\n    print($0\n    return path\n";
    let mut client = TestClient::start(&sandbox);
    client.wait_for_completion("first.py", "import o$0\nimport re\n", "import os\nimport re\n");
    client.open_document("new.py", &source.replace("$0", ""));
    let mut request_suggestions = || {
        let response = client.request(
            "textDocument/inlineCompletion",
            client.make_completion_params("new.py", find_cursor(source), true),
        );
        response["result"].as_array().unwrap().iter().map(|item| item["insertText"].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(request_suggestions().len(), 1);
    let mut suggestions = request_suggestions();
    suggestions.sort();
    suggestions.dedup();
    assert_eq!(suggestions.len(), 3, "{suggestions:?}");
    let output = run_complete(&sandbox, "new.py", source, &["--alternatives"]);
    let alternatives = output["alternatives"].as_array().unwrap();
    assert!(alternatives.len() == 2 && !alternatives.contains(&output["text"]), "{output}");
}

#[test]
fn search_finds_code_by_a_description_and_by_a_similar_function_in_the_other_language() {
    let sandbox = Sandbox::new();
    sandbox.write_file("report.py", REPORT);
    sandbox.write_file("maths.py", "def greet(name):\n    print('Hello', name)\n\n\ndef gcd(a, b):\n    while b != 0:\n        a, b = b, a % b\n    return a\n");
    let functions = [
        "int f(int x, int y) {\n  while (y != 0) {\n    int rest = x % y;\n    x = y;\n    y = rest;\n  }\n  return x;\n}",
        "/// Closes the connection to the database.\nvoid g(Pool& pool) {\n  pool.release();\n}",
        "int h(std::vector<int> xs) {\n  int total = 0;\n  for (int x : xs) total += x;\n  return total;\n}",
    ];
    sandbox.write_file("all.cpp", functions.join("\n\n"));
    let find_best_location = |arguments: &[&str]| {
        run_successfully(sandbox.create_command(BINARY).arg("search").args(arguments))
            .split(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(find_best_location(&["disconnect from the database"]), "all.cpp:11");
    assert_eq!(find_best_location(&["filter bills by their date of payment"]), "report.py:2");
    assert_eq!(find_best_location(&["--like", "maths.py", "--function", "gcd"]), "all.cpp:1");
    let results: Value = serde_json::from_str(&run_successfully(
        sandbox.create_command(BINARY).args(["search", "say hello", "--json", "--limit", "1"]),
    ))
    .unwrap();
    assert_eq!(
        results,
        json!([{"path": sandbox.project.join("maths.py"), "line": 1, "name": "greet", "score": results[0]["score"], "code": "def greet(name):\n    print('Hello', name)"}])
    );
    assert!(
        run_expecting_error(sandbox.create_command(BINARY).args(["search", "--like", "maths.py"]))
            .contains("--function: greet, gcd")
    );
}

#[test]
fn current_function_is_not_retrieved_as_a_similar_function() {
    let sandbox = Sandbox::with_sample_files("ship", SAMPLE_CALL);
    let output = run_complete(&sandbox, "road.py", &make_python_source("road", "depot.st$0"), &["--explain"]);
    let paths = collect_paths(&output["relatives"]);
    assert!(paths.len() == 3 && paths.iter().all(|path| path.contains("/ship/")), "{paths:?}");
}

#[test]
fn current_comment_is_not_retrieved_as_an_intent_match() {
    let sandbox = Sandbox::new();
    sandbox.write_file("report.py", REPORT);
    let output = run_complete(&sandbox, "copy.py", &REPORT.replace("recent = ", "recent = $0"), &["--explain"]);
    let paths = collect_paths(&output["precedents"]);
    assert!(!paths.is_empty() && paths.iter().all(|path| path.ends_with("/report.py")), "{paths:?}");
}
