//! How latency scales with the size of the buffer.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use retrograph::syntax::{Document, Language};

use crate::corpus::{count_lines, iter_documents};
use crate::masking::{MaskedSpan, create_masked_project, sample_bodies};
use crate::statistics::format_latencies;
use crate::support::TestClient;
use crate::typing::{TypingMode, TypingSimulation};

const SHORT_FILE_LINES: RangeInclusive<usize> = 150..=250;
const BUFFER_LINE_COUNTS: [usize; 2] = [200, 20_000];

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true)]
    projects: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) {
    for project in &arguments.projects {
        let documents: Vec<_> = iter_documents(project).collect();
        let short_documents: Vec<_> =
            iter_documents(project).filter(|document| SHORT_FILE_LINES.contains(&count_lines(document))).collect();
        let bodies = sample_bodies(&short_documents, 2, 0);
        println!("{}", project.display());
        // The padding must not contain a masked body.
        let is_masked = |document: &Document| bodies.iter().any(|body| document.path == Path::new(&body.path));
        let padding: Vec<_> = documents.iter().filter(|document| !is_masked(document)).collect();
        for line_count in BUFFER_LINE_COUNTS {
            let bodies: Vec<_> = bodies.iter().map(|body| pad_span(body.clone(), &padding, line_count)).collect();
            let sandbox = create_masked_project(&documents, &bodies);
            let mut client = TestClient::start(&sandbox);
            client.wait_for_index();
            let mut simulation = TypingSimulation::new(TypingMode::Manual);
            bodies.iter().for_each(|body| simulation.type_span(&mut client, body));
            let latencies = simulation.latencies_ms;
            println!("  {line_count} lines, {} requests: {}", latencies.len(), format_latencies(&latencies));
        }
    }
}

/// Alternately prepends and appends files of the same language until the buffer has about `target_line_count` lines.
fn pad_span(mut span: MaskedSpan, padding: &[&Document], target_line_count: usize) -> MaskedSpan {
    let language = Language::from_path(span.path.as_ref());
    let mut line_count = *SHORT_FILE_LINES.end();
    for (index, document) in padding.iter().filter(|document| Some(document.language) == language).cycle().enumerate() {
        if line_count >= target_line_count {
            break;
        }
        if index % 2 == 0 {
            span.text_above.insert_str(0, &format!("{}\n", document.text));
        } else {
            span.text_below.push_str(&format!("\n{}", document.text));
        }
        line_count += count_lines(document);
    }
    span
}
