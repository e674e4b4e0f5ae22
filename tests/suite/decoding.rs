//! The completion engine with the real models: token healing, caching, prefetching, drafts and name resolution.

use std::sync::Arc;

use retrograph::completion::retrieval::LocalBufferIndex;
use retrograph::completion::{
    AblationConfig, CompletionRequest, ContextProvider, CursorPosition, Engine, PrefetchStatus, Prompt, PromptTokens,
    ReadDeadline, TokenBudget, Trace, Trigger,
};
use retrograph::eval::{EvalHarness, RequestFactory};
use retrograph::index::{Project, Searcher, Snapshot};
use retrograph::model::{CancellationToken, Cancelled, Token, Vocabulary};
use retrograph::progress::NoProgress;
use retrograph::syntax::{Document, Language};

use crate::load_models;
use crate::support::{SAMPLE_CALL, Sandbox, make_python_source};

const AUTOMATIC: Trigger = Trigger::Automatic { confidence: 0.6 };

/// The position of `$0` in `source`, as the unsaved text of `road.py`.
fn parse_position(sandbox: &Sandbox, source: &str) -> CursorPosition {
    let document = Document::new(sandbox.project.join("road.py"), Language::Python, source.replace("$0", ""));
    CursorPosition::new(Arc::new(document), source.find("$0").unwrap())
}

fn build_index(sandbox: &Sandbox, vocabulary: &Vocabulary) -> Snapshot {
    let mut project = Project::open(&sandbox.project, &[], &sandbox.cache, vocabulary).unwrap();
    project.update(vocabulary, &NoProgress, |_| ()).unwrap();
    project.snapshot()
}

/// An engine for a project that contains [`SAMPLE_CALL`] three times.
struct EngineFixture {
    engine: Engine,
    index: Snapshot,
    sandbox: Sandbox,
    request_factory: RequestFactory,
}

impl EngineFixture {
    fn new() -> Self {
        let (engine, sandbox) = (Engine::new(load_models()).unwrap(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
        let index = build_index(&sandbox, &engine.models.vocabulary);
        Self { engine, index, sandbox, request_factory: RequestFactory::default() }
    }

    fn rebuild_index(&mut self) {
        self.index = build_index(&self.sandbox, &self.engine.models.vocabulary);
    }

    fn forward_pass_count(&self) -> usize {
        self.engine.models.backbone.forward_pass_count
    }

    fn prefetch(&mut self, source: &str, has_paused: bool) -> PrefetchStatus {
        let position = parse_position(&self.sandbox, source);
        self.engine.prefetch(&self.request_factory.create_request(&position, &self.index), has_paused).unwrap()
    }

    /// The text of the first suggestion, which is empty if there is none.
    fn complete(&mut self, source: &str, trigger: Trigger) -> String {
        self.complete_with_trace(source, trigger).0
    }

    fn complete_with_trace(&mut self, source: &str, trigger: Trigger) -> (String, Trace) {
        let position = parse_position(&self.sandbox, source);
        let request = self.request_factory.create_request(&position, &self.index);
        let mut trace = Trace { records_sources: true, ..Trace::default() };
        let outcome = self.engine.complete(&request, trigger, &mut trace).unwrap();
        (outcome.map_or_default(|mut suggestions| suggestions.remove(0).text), trace)
    }
}

#[test]
fn line_is_completed_from_every_cursor_offset() {
    let mut fixture = EngineFixture::new();
    for offset in 1..SAMPLE_CALL.len() {
        fixture.engine.invalidate(&fixture.sandbox.project.join("road.py"));
        let source = make_python_source("road", &format!("{}$0", &SAMPLE_CALL[..offset]));
        assert_eq!(fixture.complete(&source, Trigger::Invoked), SAMPLE_CALL[offset..]);
    }
}

#[test]
fn typing_a_suggestion_runs_no_model() {
    let mut fixture = EngineFixture::new();
    assert_eq!(fixture.complete(&make_python_source("road", "depot.st$0"), AUTOMATIC), SAMPLE_CALL[8..]);
    let pass_count = fixture.forward_pass_count();
    for offset in 9..=SAMPLE_CALL.len() {
        let source = make_python_source("road", &format!("{}$0", &SAMPLE_CALL[..offset]));
        assert_eq!(fixture.complete(&source, AUTOMATIC), SAMPLE_CALL[offset..]);
    }
    assert_eq!(fixture.forward_pass_count(), pass_count);
}

#[test]
fn cancellation_is_a_typed_error_and_leaves_the_engine_usable() {
    let (mut fixture, source) = (EngineFixture::new(), make_python_source("road", "depot.st$0"));
    let (position, cancellation) = (parse_position(&fixture.sandbox, &source), &CancellationToken::default());
    let request =
        CompletionRequest { cancellation, ..fixture.request_factory.create_request(&position, &fixture.index) };
    cancellation.cancel();
    let error = fixture.engine.complete(&request, Trigger::Invoked, &mut Trace::default()).unwrap_err();
    assert!(error.is::<Cancelled>(), "{error:#}");
    let error = fixture.engine.prefetch(&request, true).unwrap_err();
    assert!(error.is::<Cancelled>(), "{error:#}");
    assert_eq!(fixture.complete(&source, Trigger::Invoked), SAMPLE_CALL[8..]);
}

#[test]
fn retrieved_context_is_prefilled_by_prefetch_and_never_by_a_request() {
    let mut fixture = EngineFixture::new();
    let filler: String = (0..300).map(|number| format!("LIMIT_{number} = {number}\n")).collect();
    let make_source = |line| filler.clone() + &make_python_source("road", line);
    let (_, trace) = fixture.complete_with_trace(&make_source("x$0"), Trigger::Invoked);
    assert!(trace.context.is_empty() && trace.forward_pass_count <= trace.token_count + 3);

    fixture.prefetch(&make_source("x$0"), true);
    assert!(!fixture.complete_with_trace(&make_source("x$0"), Trigger::Invoked).1.context.is_empty());
    let (text, trace) = fixture.complete_with_trace(&make_source("d$0"), Trigger::Invoked);
    assert_eq!(text, SAMPLE_CALL[1..]);
    assert!(trace.context.iter().any(|location| location.path.parent().unwrap().ends_with("ship")));
    assert!(trace.forward_pass_count < trace.token_count / 2);
}

#[test]
fn next_line_is_prefetched_before_the_line_break() {
    let mut fixture = EngineFixture::new();
    fixture.prefetch(&make_python_source("road", "").replace("weigh()\n    ", "weigh()$0"), true);
    let pass_count = fixture.forward_pass_count();
    assert_eq!(fixture.complete(&make_python_source("road", "$0"), Trigger::Invoked), SAMPLE_CALL);
    assert_eq!(fixture.forward_pass_count(), pass_count);
}

#[test]
fn typing_an_unpredicted_word_runs_no_model_until_a_pause() {
    let mut fixture = EngineFixture::new();
    fixture.prefetch(&make_python_source("road", "$0"), true);
    fixture.complete(&make_python_source("road", "print(q$0"), AUTOMATIC);
    let pass_count = fixture.forward_pass_count();
    for line in ["print(qu$0", "print(qua$0"] {
        let source = make_python_source("road", line);
        assert_eq!(fixture.complete(&source, Trigger::Automatic { confidence: 0.95 }), "");
        assert_eq!(fixture.prefetch(&source, false), PrefetchStatus::Deferred);
    }
    assert_eq!(fixture.forward_pass_count(), pass_count);
}

#[test]
fn undefined_name_is_imported_as_elsewhere_in_the_project() {
    let mut fixture = EngineFixture::new();
    for (number, name) in ["Crane", "Gantry", "Ledger", "Pallet"].iter().enumerate() {
        let text = format!("import os\nfrom yard.dock{number} import {name}\n\nSPARE = {name}(os.sep)\n");
        fixture.sandbox.write_file(&format!("use{number}.py"), text);
    }
    fixture.rebuild_index();
    let filler: String = (0..400).map(|number| format!("LIMIT_{number} = {number}\n")).collect();
    let source = format!("import re\nfrom y$0\n\n{filler}\ndef lift(box):\n    return Gantry(re.escape(box))\n");
    assert_eq!(fixture.complete(&source, Trigger::Invoked), "ard.dock1 import Gantry");
}

#[test]
fn automatic_trigger_continues_past_one_statement_only_at_the_end_of_a_function() {
    let mut fixture = EngineFixture::new();
    let two_statements = format!("{SAMPLE_CALL}\n    route.announce_departure(parcel.label, urgent=True)");
    fixture.sandbox.write_sample_files("ship", &two_statements);
    fixture.rebuild_index();
    for (code_below, expected_line_counts) in [("\n    parcel.seal()\n", 1..2), ("", 2..4)] {
        let source = make_python_source("road", "$0").replace("    return parcel.label\n", code_below);
        fixture.prefetch(&source.replace("weigh()\n    ", "weigh()"), true);
        let text = fixture.complete(&source, Trigger::Automatic { confidence: 0.5 });
        assert!(text.starts_with(SAMPLE_CALL) && expected_line_counts.contains(&text.lines().count()), "{text}");
    }
}

#[test]
fn drafts_save_passes_and_do_not_change_the_text() {
    let (mut models, sandbox) = (load_models(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
    let index = build_index(&sandbox, &models.vocabulary);
    let mut harness = EvalHarness::new(&mut models).unwrap();
    // The last three lines diverge from the project's code, so their drafts are rejected.
    for (line, min_speedup) in
        [("$0", 3), ("depot.$0", 3), ("print(parcel.$0", 1), ("def ship_$0", 1), ("for parcel in $0", 1)]
    {
        let position = parse_position(&sandbox, &make_python_source("road", line));
        harness.slot.set_prompt(Prompt::without_context(&position, harness.models));
        let [(expected_text, undrafted_pass_count), (text, pass_count)] = [false, true].map(|drafts| {
            harness.slot.kv_cache.truncate(0);
            let initial_pass_count = harness.models.backbone.forward_pass_count;
            let ablation = AblationConfig { drafts, ..AblationConfig::FULL };
            let generated = harness.create_generator(&position, &index, ablation).generate_line(&position, |_| true);
            (generated.unwrap().text().to_owned(), harness.models.backbone.forward_pass_count - initial_pass_count)
        });
        assert_eq!(text, expected_text);
        assert!(
            min_speedup * pass_count <= undrafted_pass_count,
            "{line}: {pass_count} of {undrafted_pass_count} passes"
        );
    }
}

#[test]
fn neighbours_depend_only_on_the_tokens_before_their_chunk() {
    let (models, sandbox) = (load_models(), Sandbox::with_sample_files("ship", SAMPLE_CALL));
    let (vocabulary, request_factory) = (&*models.vocabulary, RequestFactory::default());
    let index = build_index(&sandbox, vocabulary);
    let position = parse_position(&sandbox, &make_python_source("road", "$0"));
    let request = &request_factory.create_request(&position, &index);
    let tokens_above = PromptTokens::from_buffer(&position, 0, vocabulary).tokens;
    let line_context = ContextProvider::default().get_line_context(request, &models).unwrap();
    let fetch_neighbours = |line: &[Token]| {
        let (mut provider, read_deadline) =
            (ContextProvider::default(), ReadDeadline::Cancellation(request.cancellation));
        let (mut retriever, _) = provider.create_retriever(request, &line_context, &read_deadline, vocabulary);
        let prompt = PromptTokens { tokens: [&tokens_above, line].concat(), healing_prefix: Vec::new() };
        retriever.fetch_neighbour_tokens(&prompt).unwrap()
    };
    let (call, import) =
        (vocabulary.encode(&format!(" {SAMPLE_CALL}")), vocabulary.encode(" import os, sys, re, io, abc"));
    assert_eq!(fetch_neighbours(&call[..7]), fetch_neighbours(&[]));
    assert_eq!(fetch_neighbours(&import[..7]), fetch_neighbours(&[]));
    assert_eq!(fetch_neighbours(&[&call[..8], &import[..7]].concat()), fetch_neighbours(&call[..8]));
    assert_ne!(fetch_neighbours(&call[..8]), fetch_neighbours(&import[..8]));
}

/// Evaluation and training mask a line in the buffer, while the indexed file still contains it.
#[test]
fn line_cannot_retrieve_its_own_saved_copy() {
    let (mut models, sandbox) = (load_models(), Sandbox::new());
    let vocabulary = Arc::clone(&models.vocabulary);
    let make_filler = |name: &str| (0..900).map(|number| format!("{name}_{number} = {number}\n")).collect::<String>();
    let make_source =
        |line: &str| [make_filler("above"), make_python_source("road", line), make_filler("below")].concat();
    sandbox.write_file("road.py", make_source(SAMPLE_CALL));
    sandbox.write_file("other.py", make_python_source("road", "parcel.seal()"));
    let index = build_index(&sandbox, &vocabulary);
    let position = parse_position(&sandbox, &make_source("$0"));

    let count_occurrences =
        |searcher: &Searcher, text: &str| searcher.find_occurrences(&vocabulary.encode(text), 10).len();
    assert_eq!(count_occurrences(&Searcher::new(&index, Language::Python, &vocabulary), "route.loading"), 1);
    let local_index = LocalBufferIndex::new(&position, &index, &vocabulary).unwrap();
    let searcher = local_index.create_project_searcher(&index, &position, &vocabulary);
    assert_eq!(
        ["route.loading", "above_17 =", "below_883 ="].map(|text| count_occurrences(&searcher, text)),
        [0, 1, 1]
    );

    let budget = TokenBudget { context: 768, window: 64 };
    let prompt = EvalHarness::new(&mut models).unwrap().build_prompt(&position, &index, AblationConfig::FULL, budget);
    let context: String = prompt.unwrap().snippets.iter().map(|snippet| vocabulary.decode(&snippet.tokens)).collect();
    assert!(context.contains("parcel.seal()") && !context.contains("loading"), "{context}");
}

#[test]
fn uncalled_method_is_completed_with_its_parameters() {
    let mut fixture = EngineFixture::new();
    let class = "class Crane:\n    def hoist_pallet(self, tonnage, jib_angle):\n        pass\n";
    fixture.sandbox.write_file("yard/crane.py", class);
    fixture.rebuild_index();
    let source =
        "from yard.crane import Crane\n\n\ndef unload(tonnage, jib_angle):\n    crane = Crane()\n    crane.$0\n";
    fixture.prefetch(source, true);
    assert_eq!(fixture.complete(source, Trigger::Invoked), "hoist_pallet(tonnage, jib_angle)");
}

#[test]
fn nonexistent_member_of_a_resolved_class_is_not_suggested() {
    let mut fixture = EngineFixture::new();
    let class = "class Depot:\n    def stack_crates(self):\n        pass\n\n\n";
    let make_source = |value| {
        class.to_owned()
            + &make_python_source("road", "depot.st$0")
                .replace("parcel.weigh()", &format!("depot = {value}\n    parcel.weigh()"))
    };
    assert!(fixture.complete(&make_source("Depot()"), Trigger::Invoked).starts_with("ack_crates("));
    assert_eq!(fixture.complete(&make_source("route.depot()"), Trigger::Invoked), SAMPLE_CALL[8..]);
}

#[test]
fn definitions_are_read_from_an_ignored_environment_but_not_from_ignored_sources() {
    let mut fixture = EngineFixture::new();
    fixture.sandbox.write_file(".gitignore", "venv/\nhidden.py\n");
    fixture.sandbox.write_file("venv/pyvenv.cfg", "");
    fixture.sandbox.write_file("venv/lib/python3.12/site-packages/winch.py", "def reel_inwards(turns):\n    pass\n");
    fixture.sandbox.write_file("hidden.py", "def reel_inwards(turns):\n    pass\n");
    fixture.rebuild_index();
    let mut complete_member =
        |module| fixture.complete(&format!("import {module}\n\n{module}.ree$0\n"), Trigger::Invoked);
    assert!(complete_member("winch").starts_with("l_inwards("));
    assert!(!complete_member("hidden").contains("inwards"));
}
