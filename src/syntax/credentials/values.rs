//! Decides from a value's content whether it is a credential.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{self, split_words};
use super::redaction::GAP;
use super::strength::Strength;

const MIN_VALUE_LENGTH: usize = 3;
const MIN_PASSWORD_LENGTH: usize = 6;
const MIN_RANDOM_LENGTH: usize = 10;
/// Schemas, options and examples assign these words to credential names.
const NON_SECRET_WORDS: &[&str] = &[
    "str", "string", "text", "varchar", "char", "bytes", "bool", "boolean", "int", "integer", "none", "null", "nil",
    "true", "false", "yes", "off", "required", "optional", "hidden", "redacted", "masked", "filtered", "empty",
    "unset", "unknown", "todo", "auto", "value", "disabled", "enabled", "passed", "ok", "success", "basic", "bearer",
    "ascii", "utf-8", "utf8", "latin1", "latin-1",
];
/// Tests use values made of these words, such as `testpass`.
const DUMMY_WORDS: &str =
    "test|testing|dummy|fake|mock|example|sample|wrong|invalid|incorrect|bad|foo|bar|baz|placeholder";
/// Names that end in digits, as passwords do.
const NUMBERED_TERMS: &[&str] = &[
    "sha", "md", "base", "utf", "int", "uint", "float", "bytes", "oauth", "argon", "pbkdf", "blake", "aes", "rsa", "x",
    "ed", "hs", "rs", "es", "ps", "latin", "crc", "auth", "ipv", "http", "tls", "sigv", "krb", "ntlmv", "pkcs", "saml",
];
const AUTHORIZATION_SCHEMES: [&str; 6] = ["Bearer ", "Basic ", "Token ", "token ", "Bot ", "ApiKey "];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)\$?\{\{? ?[\w.,()\[\]!:'"| -]*\}?\}|%(\(\w+\))?[sdrq]([[:punct:] ]|$)|%0\dx|^%\w+%$|%\d\b|^\$\(?([A-Z_0-9]+|[a-zA-Z_]+)\)?$|^[:@][a-zA-Z_]+$|<[\w /|-]+>"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether `value` is a credential, given the `name` that it is bound to and the `strength` of that binding.
pub fn is_credential(value: &str, name: &str, strength: Strength) -> bool {
    let value = value[get_secret_range(value)].trim();
    if value.chars().count() < MIN_VALUE_LENGTH || value.contains(GAP) || is_location(value) {
        return false;
    }
    if PLACEHOLDER.is_match(value) {
        // ODBC quotes a password with braces, and a generated key can happen to contain `%s`.
        let is_quoted = |inner: &str| is_mixed_case(inner) && resembles_password(inner);
        return value.strip_circumfix('{', '}').is_some_and(is_quoted)
            || PLACEHOLDER.split(value).any(resembles_random);
    }
    match strength {
        Strength::Weak => resembles_random(value),
        Strength::Moderate => resembles_random(value) || (resembles_password(value) && !is_field_name(value, name)),
        Strength::Strong => !(is_dummy_value(value) || is_field_name(value, name) || is_message(value, name)),
    }
}

/// Returns the range of `value` without an HTTP authorization scheme.
pub fn get_secret_range(value: &str) -> Range<usize> {
    AUTHORIZATION_SCHEMES.iter().find(|scheme| value.starts_with(**scheme)).map_or(0, |scheme| scheme.len())
        ..value.len()
}

/// Generated keys change between digits, upper case and lower case at about every second character. Identifiers
/// rarely do, except to start a word.
pub fn compute_class_change_rate(value: &str) -> f32 {
    let classes: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte >> 5).collect();
    let word_start = [b'A' >> 5, b'a' >> 5];
    let change_count = classes.array_windows().filter(|&&[a, b]| a != b && [a, b] != word_start).count();
    if change_count < 3 { 0.0 } else { change_count as f32 / classes.len() as f32 }
}

/// Whether capitalized words make up half of `value`, as in `clCreateFromD3D11Texture2D`.
pub fn is_camel_case_name(value: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z][a-z]{3,}").expect("the pattern is valid"));
    2 * WORD.find_iter(value).map(|word| word.len()).sum::<usize>() >= value.len()
}

fn resembles_random(value: &str) -> bool {
    let is_hexadecimal = value.len() >= 16 && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let threshold = if value.contains(|character: char| character.is_ascii_digit()) { 0.2 } else { 0.3 };
    let is_single_value = value.len() >= MIN_RANDOM_LENGTH && !value.contains([' ', '\n', '\\', '[']);
    let is_name = !is_hexadecimal && (is_compound_name(value) || is_camel_case_name(value));
    is_single_value && !is_name && compute_class_change_rate(value) >= threshold
}

/// Whether `value` mixes letters with digits or symbols in a way that is unusual for identifiers.
fn resembles_password(value: &str) -> bool {
    let has_letters = value.chars().filter(|character| character.is_alphabetic()).count() >= 2;
    let has_digit_or_symbol = value.contains(|character: char| character.is_ascii_digit())
        || value
            .trim_matches(|character: char| character.is_ascii_punctuation())
            .contains(['!', '@', '#', '$', '%', '&']);
    let is_expression = value.contains([' ', '\n', '\\', '(', '[', '<', '{', '=', ',', '`', '*']);
    let is_email = value.split_once('@').is_some_and(|(_, domain)| domain.contains('.') && is_compound_name(domain));
    let is_numbered =
        |term: &&str| value.to_ascii_lowercase().split(term).skip(1).any(|rest| rest.starts_with(char::is_numeric));
    let is_term = value.len() < 16
        && split_words(value)
            .iter()
            .filter_map(|word| NUMBERED_TERMS.iter().find(|term| *term == word))
            .any(is_numbered);
    let is_numbered_phrase = value.len() > 10
        && value.rsplit_once('-').is_some_and(|(_, last)| last.len() > 1 && last.parse::<u16>().is_ok());
    let is_name =
        is_compound_name(value) && !is_numbered_phrase && (!is_mixed_case(value) || value.contains(['.', '/', ':']));
    value.len() >= MIN_PASSWORD_LENGTH
        && has_letters
        && has_digit_or_symbol
        && !(is_expression || is_email || is_term || is_name)
}

/// Whether `value` is a name such as `layer1.0.conv1.weight` or `user_profile_v2`.
fn is_compound_name(value: &str) -> bool {
    const SEPARATORS: [char; 5] = ['_', '-', '.', '/', ':'];
    let is_name_part = |part: &str| {
        let letters = part.trim_end_matches(|character: char| character.is_ascii_digit());
        let is_term = NUMBERED_TERMS.contains(&letters.to_ascii_lowercase().as_str());
        let max_digit_count = if letters.is_empty() { 2 } else { 1 };
        letters.chars().all(char::is_alphabetic)
            && compute_class_change_rate(letters) < 0.3
            && (is_term || part.len() - letters.len() <= max_digit_count)
    };
    value.contains(SEPARATORS) && value.split(SEPARATORS).all(is_name_part)
}

/// Whether `value` is a URL or a file path. A credential inside a URL is found by [`super::embedded`].
fn is_location(value: &str) -> bool {
    static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)^([a-zA-Z][\w+.-]*://|(/|\.\.?/|~/|[A-Z]:[\\/])[\w./\\ -]*$|[\w./-]+\.(pem|key|crt|p12|json|txt|ya?ml|env|html|py)$|[a-z_]+(\.[a-z_]+)+\.\w*([A-Z_]|password|secret|token|key)\w*$|[a-z_]+\.([A-Z][a-z]+){2,}\w*$)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    LOCATION.is_match(value) && compute_class_change_rate(value) < 0.25
}

/// Whether `value` is a mask, a type name, a test value or an instruction such as `your-key`.
fn is_dummy_value(value: &str) -> bool {
    static DUMMY: LazyLock<Regex> = LazyLock::new(|| {
        let other = "api|access|client|user|password|pass|pwd?|secret|token|key|[-_ ]";
        Regex::new(&format!("^({other})*({DUMMY_WORDS})({DUMMY_WORDS}|{other})*$")).expect("the pattern is valid")
    });
    let lower_case = value.to_ascii_lowercase();
    let is_mask = lower_case.chars().all(|character| character == 'x' || !character.is_alphanumeric());
    let is_instruction = split_words(value).first().is_some_and(|word| word == "your") || value.ends_with("...");
    is_mask
        || is_instruction
        || DUMMY.is_match(&lower_case)
        || NON_SECRET_WORDS.contains(&lower_case.trim_matches(['[', ']', '(', ')', '*', '_']))
}

/// Whether `value` names a field, as in `CLIENT_SECRET = "client_secret"` or `password_env = "DB_PASSWORD"`.
fn is_field_name(value: &str, name: &str) -> bool {
    let is_identifier = value.chars().all(|character| character.is_ascii_alphanumeric() || "_-.: ".contains(character));
    if !is_identifier || value.bytes().filter(u8::is_ascii_digit).count() > 1 {
        return false;
    }
    let (value_words, name_words) = (split_words(value), split_words(name));
    let is_environment_variable = value.contains('_') && !value.contains(|character: char| character.is_lowercase());
    let is_option = value.starts_with("--");
    let repeats_name = name_words.concat().contains(&value_words.concat())
        || value_words.iter().all(|word| name_words.contains(word) || names::is_field_word(word));
    let is_translation = value.starts_with(char::is_uppercase)
        && names::TRANSLATED_PASSWORD_WORDS.contains(&value.to_lowercase().as_str());
    is_translation
        || (repeats_name && !value_words.is_empty())
        || ((is_environment_variable || is_option) && value_words.iter().any(|word| names::is_credential_word(word)))
}

/// Whether `value` is a user-facing message rather than a passphrase.
fn is_message(value: &str, name: &str) -> bool {
    const FUNCTION_WORDS: &[&str] = &["the", "a", "an", "to", "of", "for", "is", "be", "must", "not", "please", "with"];
    let words = split_words(value);
    let is_capitalized = value.starts_with(char::is_uppercase);
    // "Secret" is also a common word in passphrases.
    let is_secret_name = name.to_ascii_lowercase().contains("secret");
    let topic = if is_secret_name { value.to_owned() } else { value.to_ascii_lowercase().replace("secret", "") };
    let mentions_credential = names::mentions_credential(&topic);
    let has_function_word = words.iter().any(|word| FUNCTION_WORDS.contains(&word.as_str()));
    value.ends_with(':')
        || value.contains(' ')
            && (value.ends_with(['.', '?']) || (mentions_credential && (is_capitalized || has_function_word)))
}

fn is_mixed_case(value: &str) -> bool {
    value.contains(char::is_uppercase) && value.contains(char::is_lowercase)
}
