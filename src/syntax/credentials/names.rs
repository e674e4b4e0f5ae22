//! Decides from a variable, key, option or function name whether its value is a credential.

use std::sync::LazyLock;

use regex::Regex;

use super::strength::Strength;

const PASSWORD_WORDS: &[&str] =
    &["password", "passwd", "pasword", "passphrase", "passcode", "passkey", "pswd", "pword", "secret"];
pub const TRANSLATED_PASSWORD_WORDS: &[&str] = &[
    "passwort", "kennwort", "senha", "contrasena", "motdepasse", "mdp", "wachtwoord", "haslo", "parol", "sifre", "mima",
];
const PASSWORD_ABBREVIATIONS: &[&str] = &["pass", "pw", "pwd", "psw", "psk", "userpwd", "userpass"];
const TOKEN_WORDS: &[&str] = &[
    "token", "auth", "authorization", "authentication", "credential", "cred", "salt", "pepper", "bearer", "cookie",
    "jwt", "pat", "otp", "totp", "hmac", "sas", "login",
];
const WEAK_WORDS: &[&str] = &["sig", "signature", "session", "sessionid", "appid"];
/// Before `key` or `token`, these words make it a credential rather than a lookup key or a lexer token.
const KEY_QUALIFIERS: &[&str] = &[
    "api", "secret", "access", "private", "priv", "auth", "signing", "encryption", "encrypt", "decryption", "crypto",
    "license", "licence", "master", "app", "application", "client", "consumer", "shared", "subscription", "account",
    "service", "admin", "bot", "bearer", "refresh", "oauth", "aes", "hmac", "jwt", "fernet", "ssh", "wifi", "wpa",
    "deploy", "webhook", "activation", "product",
];
/// `pass` after one of these words is a compiler, rendering or filter pass.
const PASS_QUALIFIERS: &[&str] = &[
    "render", "shadow", "depth", "compute", "sub", "low", "high", "band", "first", "second", "last", "single", "multi",
    "one", "two", "forward", "backward", "opt", "optimization", "compiler", "lowering", "add", "create", "begin",
    "run", "register", "current", "next", "by", "all", "com", "sur", "over", "under", "encom", "tres", "pre", "post",
    "no", "should", "must", "on", "to", "result", "status",
];
/// Trailing words that only describe the credential's encoding, variant or environment.
const VARIANT_WORDS: &[&str] = &[
    "value", "val", "str", "string", "plain", "plaintext", "cleartext", "raw", "bytes", "hex", "b", "base", "encoded",
    "default", "fallback", "prod", "production", "dev", "development", "test", "staging", "local", "live", "old",
    "new", "admin", "root", "db", "v",
];
/// Trailing words that make the name describe something about a credential, as in `password_field`.
const DESCRIPTOR_WORDS: &[&str] = &[
    "field", "name", "label", "url", "uri", "path", "file", "filename", "dir", "type", "kind", "class", "format",
    "regex", "pattern", "re", "prompt", "message", "msg", "text", "title", "error", "help", "hint", "template",
    "header", "param", "var", "env", "prefix", "suffix", "length", "len", "size", "char", "character", "alphabet",
    "charset", "algorithm", "method", "endpoint", "id", "input", "column", "attr", "mode", "version", "encoding",
    "scheme", "symbol", "selector", "hasher", "address", "validator", "backend", "model",
];
/// Leading words that make the name an action, a state or the name of a setting, as in `RESET_PASSWORD`.
const NON_VALUE_PREFIXES: &[&str] = &[
    "change", "reset", "forgot", "forgotten", "update", "show", "hide", "enter", "use", "has", "is", "no", "need",
    "require", "allow", "enable", "ask", "prompt", "missing", "invalid", "error", "err", "msg", "label", "field",
    "column", "col", "param", "attr", "conf", "option", "opt", "header", "type", "icon", "action", "event", "url",
];
/// Words whose value is a digest or a public identifier, which may look random.
const PUBLIC_WORDS: &[&str] = &[
    "id", "uid", "uuid", "guid", "hash", "sha", "md", "digest", "checksum", "integrity", "revision", "commit",
    "fingerprint", "etag", "public", "pub", "alphabet", "char", "charset", "url", "href", "src", "name", "title",
];

/// Splits at separators, digits and case changes. The words are in lower case.
pub fn split_words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let bytes = name.as_bytes();
    for (index, &byte) in bytes.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphabetic()) {
        let previous = index.checked_sub(1).map_or(b' ', |previous_index| bytes[previous_index]);
        let precedes_lower_case = bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase);
        let starts_word = !previous.is_ascii_alphabetic()
            || (byte.is_ascii_uppercase() && (previous.is_ascii_lowercase() || precedes_lower_case));
        match words.last_mut() {
            Some(word) if !starts_word => word.push(byte.to_ascii_lowercase().into()),
            _ => words.push(char::from(byte.to_ascii_lowercase()).into()),
        }
    }
    words
}

pub fn classify_name(name: &str) -> Option<Strength> {
    static STEMS: LazyLock<Regex> = LazyLock::new(|| {
        let stems = [
            PASSWORD_WORDS,
            TRANSLATED_PASSWORD_WORDS,
            PASSWORD_ABBREVIATIONS,
            TOKEN_WORDS,
            WEAK_WORDS,
            &["key", "phrase"],
        ]
        .concat();
        Regex::new(&format!("(?i-u){}", stems.join("|"))).expect("the stems are plain words")
    });
    if name.len() > 80 || !STEMS.is_match(name) {
        return None;
    }
    let words = split_words(name);
    let last_index = words.iter().rposition(|word| !is_listed(word, VARIANT_WORDS))?;
    let classify_at = |index: usize| classify_word(&words[index], words[..index].last().map_or("", String::as_str));
    let describes_something_else = words[..last_index].iter().take(2).any(|word| is_listed(word, NON_VALUE_PREFIXES));
    match classify_at(last_index) {
        Some(strength) if describes_something_else => Some(strength.min(Strength::Moderate)),
        Some(strength) => Some(strength),
        None if is_listed(&words[last_index], DESCRIPTOR_WORDS) => None,
        // As in `PASSWORD_FOR_BACKUPS`.
        None => match (0..last_index).filter_map(classify_at).max()? {
            Strength::Strong => Some(Strength::Moderate),
            _ => Some(Strength::Weak),
        },
    }
}

/// Whether `value` is a PIN or a wallet's recovery phrase. Their names also denote hardware pins and opcodes.
pub fn is_access_code(name: &str, value: &str) -> bool {
    let has_word = |expected: &[&str]| split_words(name).iter().any(|word| expected.contains(&word.as_str()));
    let is_pin = (4..=8).contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_phrase =
        value.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b' ') && value.split(' ').count() >= 12;
    (is_pin && has_word(&["pin", "pincode", "unlock"])) || (is_phrase && has_word(&["mnemonic", "seed"]))
}

pub fn is_public_name(name: &str) -> bool {
    split_words(name).iter().any(|word| is_listed(word, PUBLIC_WORDS))
}

/// Whether `word` is one that field names combine with a credential word, as in `new_password_input`.
pub fn is_field_word(word: &str) -> bool {
    let others = &[
        "x", "email", "username", "user", "account", "current", "confirm", "confirmation", "repeat", "http", "key",
        "hash",
    ];
    [DESCRIPTOR_WORDS, NON_VALUE_PREFIXES, &["old", "new"], others].iter().any(|list| is_listed(word, list))
}

/// Whether `text` has a word such as "password", "token" or "API key".
pub fn mentions_credential(text: &str) -> bool {
    let words = split_words(text);
    let previous_words = [""].into_iter().chain(words.iter().map(String::as_str));
    words.iter().zip(previous_words).any(|(word, previous)| classify_word(word, previous) >= Some(Strength::Moderate))
}

pub fn is_credential_word(word: &str) -> bool {
    classify_word(word, "").is_some()
}

/// Ignores a plural `s`.
pub fn is_listed(word: &str, list: &[&str]) -> bool {
    list.contains(&word) || word.strip_suffix('s').is_some_and(|singular| list.contains(&singular))
}

/// A qualifier may be the previous word or be joined to this one, as in `API_KEY` and `APIKEY`.
fn classify_word(word: &str, previous_word: &str) -> Option<Strength> {
    let find_qualifier = |suffix: &str| {
        let joined = word.strip_suffix(suffix).or_else(|| word.strip_suffix('s')?.strip_suffix(suffix))?;
        Some(if joined.is_empty() { previous_word } else { joined })
    };
    if PASSWORD_WORDS.iter().any(|suffix| find_qualifier(suffix).is_some())
        || TRANSLATED_PASSWORD_WORDS.contains(&word)
        || (word == "phrase" && ["pass", "seed", "recovery", "secret"].contains(&previous_word))
    {
        return Some(Strength::Strong);
    }
    if let Some(qualifier) = PASSWORD_ABBREVIATIONS.iter().find_map(|suffix| find_qualifier(suffix)) {
        return (!PASS_QUALIFIERS.contains(&qualifier)).then_some(Strength::Strong);
    }
    for (suffix, unqualified_strength) in [("key", Strength::Weak), ("token", Strength::Moderate)] {
        if let Some(qualifier) = find_qualifier(suffix) {
            return Some(if KEY_QUALIFIERS.contains(&qualifier) { Strength::Strong } else { unqualified_strength });
        }
    }
    if is_listed(word, TOKEN_WORDS) {
        return Some(Strength::Moderate);
    }
    WEAK_WORDS.contains(&word).then_some(Strength::Weak)
}
