//! Credentials that are recognizable without any context: vendor tokens, generated keys and private keys.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::values::{compute_class_change_rate, is_camel_case_name};

const VENDOR_PATTERNS: &[&str] = &[
    r"(AKIA|ASIA|ABIA|ACCA|LTAI)[A-Za-z0-9]{12,}",
    r"(AIza|GOCSPX-|ya29\.|1//0)[\w.-]{16,}",
    r"(gh[pousr]_|github_pat_|gl[a-z]{2,4}-|ATATT|ATBB|dckr_pat_|npm_|pypi-|rubygems_|hf_|r8_|gsk_|pplx-|xai-)[\w=-]{16,}",
    r"(xox[a-z]|xapp)-[\w-]{12,}",
    r"([sr]k|whsec|pcsk|re|nvapi|tvly|lsv2|sbp|sntry[su]|phx|ntn|secret|pat|pul|glsa|glc|dp\.pt)[-_][\w-]{16,}",
    r"(shp(at|ca|pa|ss)_|do[opr]_v1_|dapi|sq0(atp|csp)-|lin_api_|PMAK-|NRAK-|key-|xkeysib-|hv[sb]\.|EAA|cio)[\w-]{24,}",
    r"SK[0-9a-f]{32}",
    r"[0-9a-f]{32}-us\d{1,2}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    // Telegram and Discord bots, JSON Web Tokens, and password hashes in crypt's format.
    r"\d{8,10}:AA[\w-]{30,}",
    r"[MNO][\w-]{22,26}\.[\w-]{6}\.[\w-]{26,}",
    r"eyJ[\w-]{16,}\.[\w.-]*",
];
const WEBHOOK_PATTERN: &str = r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/\w+|api\.telegram\.org)/([\w/@:-]{20,})";
const PASSWORD_HASH_PATTERN: &str = r"(?:\$(?:2[aby]|[156y]|apr1|argon2id?)|pbkdf2_sha\d+)\$([\w$=,./+]{24,})";
/// Longer runs of Base64 are embedded data.
const GENERATED_KEY_LENGTHS: Range<usize> = 24..129;

static VENDOR_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?-u)\b(?:{})", VENDOR_PATTERNS.join("|"))).expect("the patterns are valid")
});

pub fn is_vendor_token(word: &str) -> bool {
    VENDOR_TOKEN.find(word).is_some_and(|found| has_generated_part(found.as_str()))
}

/// With `includes_generated_keys`, also any Base64 string that looks random.
pub(super) fn find_tokens(text: &str, includes_generated_keys: bool) -> Vec<Range<usize>> {
    static CAPTURING: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [WEBHOOK_PATTERN, PASSWORD_HASH_PATTERN]
            .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid"))
    });
    if !text.split(' ').any(|word| word.len() >= 16) {
        return Vec::new();
    }
    let captured = CAPTURING.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1));
    let tokens = VENDOR_TOKEN.find_iter(text).chain(captured).filter(|found| has_generated_part(found.as_str()));
    let mut spans: Vec<_> = tokens.map(|found| found.range()).collect();
    if includes_generated_keys {
        let words = text.split(|character: char| character.is_whitespace() || "\"'`,;:".contains(character));
        spans.extend(
            words.filter(|word| is_generated_key(word)).filter_map(|word| text.substr_range(word)).map(Range::from),
        );
    }
    spans
}

/// Distinguishes a token from an identifier with the same prefix, such as `secret_key_for_signing_v2`.
fn has_generated_part(token: &str) -> bool {
    let is_generated = |part: &str| {
        let has_digit = part.contains(|character: char| character.is_ascii_digit());
        part.len() >= 10 && (compute_class_change_rate(part) >= 0.2 || (has_digit && part.len() >= 16))
    };
    token.split(['_', '-', '.']).any(is_generated) || compute_class_change_rate(token) >= 0.3
}

/// Hexadecimal strings are excluded, since nearly all of them are digests.
fn is_generated_key(word: &str) -> bool {
    let key = word.trim_end_matches('=');
    let classes = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    // Identifiers such as `R8G8B8A8ToR16G16` alternate classes too, but repeat few characters.
    let count_distinct = || key.bytes().fold(0_u128, |set, byte| set | 1 << byte).count_ones() as usize;
    let count_consecutive = || key.as_bytes().array_windows().filter(|&&[a, b]| a + 1 == b).count();
    GENERATED_KEY_LENGTHS.contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/_-".contains(&byte))
        && classes.iter().all(|is_in_class| key.bytes().any(|byte| is_in_class(&byte)))
        && key.bytes().filter(u8::is_ascii_lowercase).count() * 6 >= key.len()
        && key.bytes().filter(|byte| !byte.is_ascii_alphanumeric()).count() * 8 <= key.len()
        && compute_class_change_rate(key) >= 0.28
        && !is_camel_case_name(key)
        && count_distinct() * 10 >= key.len().min(40) * 6
        && count_consecutive() * 3 < key.len()
}

/// Finds the Base64 lines that directly follow a PEM header, which may span several literals or comments.
#[derive(Default)]
pub(super) struct PrivateKeyScanner {
    is_inside_key: bool,
    /// Whether a full line of the current key was found, after which a shorter one may be its last.
    has_body: bool,
}

impl PrivateKeyScanner {
    pub(super) fn scan(&mut self, text: &str) -> Vec<Range<usize>> {
        static HEADER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----").expect("the pattern is valid"));
        let mut spans = if self.is_inside_key { self.scan_body(text, 0) } else { Vec::new() };
        for header in HEADER.find_iter(text) {
            self.has_body = false;
            spans.extend(self.scan_body(text, header.end()));
        }
        spans
    }

    fn scan_body(&mut self, text: &str, mut offset: usize) -> Vec<Range<usize>> {
        static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
            let separator = r"(?:\s|\\+[rn]|\\|[#*]|//\s|(?:Proc-Type|DEK-Info|Version): [\w,. -]+)*";
            Regex::new(&format!(r"^{separator}([A-Za-z0-9+/=]*)")).expect("the pattern is valid")
        });
        let mut spans = Vec::new();
        while let Some(line) = ELEMENT.captures(&text[offset..]).and_then(|element| element.get(1)) {
            let (range, rest) = (offset + line.start()..offset + line.end(), &text[offset + line.end()..]);
            self.is_inside_key = line.len() >= 16 || (line.is_empty() && rest.is_empty());
            let is_last_line = || {
                self.has_body
                    && (rest.contains("-----END")
                        || rest.starts_with(['\\', '\r', '\n'])
                        || line.as_str().ends_with('='))
            };
            if line.is_empty() || !(self.is_inside_key || is_last_line()) {
                break;
            }
            (offset, self.has_body) = (range.end, true);
            spans.push(range);
        }
        spans
    }
}
