//! Corpus BLEU-4 without smoothing, with the tokenization of CoNaLa's official evaluation script.

use rustc_hash::FxHashMap;

const MAX_ORDER: usize = 4;

/// Scores `(hypothesis, reference)` pairs from 0 to 100.
pub fn compute_bleu<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> f64 {
    let (mut match_counts, mut ngram_counts, mut reference_length) = ([0; MAX_ORDER], [0; MAX_ORDER], 0);
    for (hypothesis, reference) in pairs {
        let (hypothesis, reference) = (tokenize(hypothesis), tokenize(reference));
        reference_length += reference.len();
        for order in 0..MAX_ORDER {
            let mut unmatched: FxHashMap<&[&str], usize> = FxHashMap::default();
            for ngram in reference.windows(order + 1) {
                *unmatched.entry(ngram).or_default() += 1;
            }
            for ngram in hypothesis.windows(order + 1) {
                ngram_counts[order] += 1;
                if let Some(count) = unmatched.get_mut(ngram).filter(|count| **count > 0) {
                    *count -= 1;
                    match_counts[order] += 1;
                }
            }
        }
    }
    if match_counts.contains(&0) {
        return 0.0;
    }
    let log_precision_sum: f64 =
        match_counts.iter().zip(ngram_counts).map(|(&count, total)| (f64::from(count) / f64::from(total)).ln()).sum();
    let log_brevity_penalty = (1.0 - reference_length as f64 / f64::from(ngram_counts[0])).min(0.0);
    100.0 * (log_precision_sum / MAX_ORDER as f64 + log_brevity_penalty).exp()
}

/// Splits at punctuation, whitespace and camel-case boundaries, and replaces quotes with backticks.
fn tokenize(code: &str) -> Vec<&str> {
    let is_word_char = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let is_same_token = |&(_, left): &(usize, char), &(_, right): &(usize, char)| {
        is_word_char(left) && is_word_char(right) && !(left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    let to_token = |run: &[(usize, char)]| match run[0] {
        (_, '"' | '\'') => Some("`"),
        (_, first) if first.is_whitespace() => None,
        (start, first) => Some(&code[start..start + run.len() * first.len_utf8()]),
    };
    let characters: Vec<_> = code.char_indices().collect();
    characters.chunk_by(is_same_token).filter_map(to_token).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokenization_matches_the_official_script() {
        assert_eq!(
            tokenize("a_b.getX( \"é\", '1')"),
            ["a_b", ".", "get", "X", "(", "`", "é", "`", ",", "`", "1", "`", ")"]
        );
    }

    #[test]
    fn scores_match_the_official_script() {
        assert_eq!(compute_bleu([("f( 'a' )", "f(\"a\")")]), 100.0);
        assert_eq!(compute_bleu([("a b c", "a b c d")]), 0.0);
        // The n-gram precisions are 4/5, 3/4, 2/3 and 1/2, and the length ratio is 5/6.
        let expected = 100.0 * 0.2_f64.powf(0.25) * (-0.2_f64).exp();
        assert!((compute_bleu([("a b c d x", "a b c d e f")]) - expected).abs() < 1e-9);
    }
}
