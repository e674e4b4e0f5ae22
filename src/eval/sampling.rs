//! Seeded sampling of line groups, for evaluation and for training data.

use std::sync::Arc;

use fastrand::Rng;

use super::masking::{LineGroup, iter_non_blank_lines};
use super::sample_kinds::{self, SampleKind};
use crate::index::Snapshot;
use crate::syntax::Document;

pub type LineGroups = Box<dyn Iterator<Item = LineGroup>>;

/// Partitions the project's files into groups of `line_count` lines, in random order.
pub fn sample_groups(index: &Snapshot, line_count: usize, rng: &mut Rng) -> LineGroups {
    let documents = read_project_documents(index);
    let find_group_starts = |document: &Arc<Document>| {
        let line_starts: Vec<usize> = iter_non_blank_lines(document, 0).skip(1).map(|line| line.start).collect();
        line_starts.chunks(line_count).filter(|group| 2 * group.len() >= line_count).map(|group| group[0]).collect()
    };
    shuffle_groups(documents.iter().map(find_group_starts).collect(), documents, line_count, rng)
}

/// The groups of `line_count` lines whose first line is of `kind`, in random order.
pub fn sample_groups_of_kind(index: &Snapshot, kind: SampleKind, line_count: usize, rng: &mut Rng) -> LineGroups {
    let documents = read_project_documents(index);
    shuffle_groups(sample_kinds::find_offsets(&documents, kind), documents, line_count, rng)
}

/// Alternates arbitrary groups with those of each [`SampleKind`], and keeps the groups that are mostly code.
pub fn sample_training_groups(index: &Snapshot, line_count: usize) -> LineGroups {
    let rng = &mut Rng::with_seed(0);
    let mut groups_by_kind = [SampleKind::AfterComment, SampleKind::DocumentedBody, SampleKind::SingleUseMember]
        .map(|kind| sample_groups_of_kind(index, kind, line_count, rng));
    let mut arbitrary_groups = sample_groups(index, line_count, rng);
    let cycle_length = 2 * groups_by_kind.len();
    let mut steps = (0..cycle_length).cycle();
    let interleaved = std::iter::from_fn(move || {
        // Exhausted iterators are skipped. A whole cycle without a group ends the sequence.
        steps.by_ref().take(cycle_length).find_map(|step| match step % 2 {
            0 => arbitrary_groups.next(),
            _ => groups_by_kind[step / 2].next(),
        })
    });
    Box::new(interleaved.filter(is_mostly_code))
}

fn is_mostly_code(group: &LineGroup) -> bool {
    let code_line_count = group.lines.iter().filter(|line| group.is_code(line)).count();
    3 * code_line_count >= 2 * group.lines.len()
}

/// Reads the indexed files under the project root, in path order.
fn read_project_documents(index: &Snapshot) -> Vec<Arc<Document>> {
    let mut files: Vec<_> =
        index.files().filter(|file| file.skip_reason.is_none() && index.is_in_primary_root(&file.path)).collect();
    files.sort_by_key(|file| &file.path);
    files.iter().filter_map(|file| Document::read(&file.path, file.language).ok()).map(Arc::new).collect()
}

/// A weighted shuffle: a file's total weight is the square root of its offset count, so long files do not dominate.
fn shuffle_groups(
    offsets_by_document: Vec<Vec<usize>>,
    documents: Vec<Arc<Document>>,
    line_count: usize,
    rng: &mut Rng,
) -> LineGroups {
    let mut samples = Vec::new();
    for (document, offsets) in documents.iter().zip(offsets_by_document) {
        let inverse_weight = (offsets.len() as f32).sqrt();
        // The prompt is built on the preceding line, so a group cannot start on the first line.
        for offset in offsets.into_iter().filter(|&offset| document.get_line_range(offset).start > 0) {
            let sort_key = -rng.f32().ln() * inverse_weight;
            samples.push((sort_key, Arc::clone(document), offset));
        }
    }
    samples.sort_by(|(left_key, ..), (right_key, ..)| left_key.total_cmp(right_key));
    Box::new(samples.into_iter().map(move |(_, document, offset)| {
        // Each group owns a copy of the document, so that the syntax tree is freed with the group.
        LineGroup::new(Arc::new(document.apply_edit(0..0, "")), offset, line_count)
    }))
}
