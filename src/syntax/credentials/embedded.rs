//! Credentials inside a longer text: connection strings, URLs, command lines, SQL, configuration text and comments.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};

use super::names::classify_name;
use super::strength::Strength;
use super::values::is_credential;

#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    /// A comment or a docstring, where an unquoted word is more likely to be natural language or code than a value.
    Comment,
    Literal,
}

const MAX_MATCH_BYTES: usize = 512;
/// A name that may denote a credential. [`classify_name`] decides.
const NAME: &str = r"(?<name>(?i:(?:api|access|secret|private|license|wpa|wifi) )?[\w.-]*(?i:pass|pwd?|psk|secret|token|key|auth|cred|sig|salt|session|appid|senha)[\w.-]*)";
/// Quotes may be escaped, since the text is a literal's source.
const QUOTED: &str = r#"\\?"(?<double>[[:^cntrl:]&&[^"\\]]*)|\\?'(?<single>[[:^cntrl:]&&[^'\\]]*)"#;
const UNQUOTED: &str = r#"(?<unquoted>[^\s"'\\]+)"#;

/// Words that follow an option's name in a message about that option.
const OPTION_DESCRIPTIONS: &[&str] = &[
    "and", "are", "argument", "arguments", "can", "cannot", "flag", "for", "instead", "must", "not", "option",
    "parameter", "required", "requires", "should", "was", "when", "will", "with",
];

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// `name=value` or `name: value`.
    Assignment,
    /// `--password value`, `<password>value` or `the password is value`. The strength is at most the given one.
    Named(Strength),
    /// The position alone makes the value a credential.
    Positional(Strength),
}

static RULES: LazyLock<(RegexSet, Vec<(Regex, Syntax)>)> = LazyLock::new(|| {
    use Strength::{Moderate, Strong};
    use Syntax::{Assignment, Named, Positional};
    let value = format!("(?:{QUOTED}|{UNQUOTED})");
    let rules = [
        (format!(r#"{NAME}(?:\\?["'])?\]?(?<separator>[ \t]*(?:=>|:=|[=:])[ \t]*)(?:[bruL]?(?:{QUOTED})|{UNQUOTED})"#), Assignment),
        (format!(r"(?:^|\s)--?{NAME} +{value}"), Named(Strong)),
        (format!(r"<{NAME}>(?<unquoted>[^<\n]+)</"), Named(Strong)),
        (format!(r#"(?:#define +|(?:key|name)=\\?["']){NAME}(?:\\?["'] +value=|\s+)(?:{QUOTED})"#), Named(Strong)),
        (format!(r"{NAME}(?: is now| is| was| set to| -) {value}"), Named(Moderate)),
        (format!(r"(?i:\b(?<name>password|passwd|passphrase|pwd))(?: to)? {value}"), Named(Moderate)),
        (format!(r"{NAME} (?:for|of|on) [\w. -]{{1,40}}?(?: is| was|:| =) {value}"), Named(Moderate)),
        (format!(r"(?:IDENTIFIED (?:WITH \w+ )?BY|(?:create|alter|grant) [^\n]*identified by|PASSWORD|with password)[ (]+(?:{QUOTED})"), Positional(Strong)),
        (format!(r"(?:\blogin \S+\s+password|\brequirepass|\bmasterauth) +{value}"), Positional(Strong)),
        (format!(r"\b(?:mysql|mariadb)\w*(?: [^\n|;]*?)? -p{value}"), Positional(Strong)),
        (format!(r"\b(?:sshpass|login|mongo\w*|7z|mosquitto_\w+)(?: [^\n|;]*?)? -[pP] ?{value}"), Positional(Moderate)),
        (format!(r"\b(?:sshpass -p|redis-cli(?: [^\n|;]*?)? -a|(?:sqlcmd|ipmitool)(?: [^\n|;]*?)? -P|ldap\w+(?: [^\n|;]*?)? -w) ?{value}"), Positional(Strong)),
        (format!(r#"(?:^|\s)(?:-u|-U|--user|--proxy-user|--auth)[ =](?:\\?["'])?[\w.@-]+[:%]{UNQUOTED}"#), Positional(Strong)),
        (format!(r"(?:\b(?:Bearer|Basic|Token|AUTH|PASS|authtoken)|/user:\S+) {UNQUOTED}"), Positional(Moderate)),
        (format!(r#"(?:AT\+(?:CW[JS]AP\w*=[^,]*,|CPIN=)|(?i:pragma (?:re)?key) ?= ?)(?:{QUOTED})"#), Positional(Strong)),
        (r#"\becho (?:-\w )?(?:\\?["'])?(?:\w+:)?(?<unquoted>[^\s"'\\|]+)(?:\\?["'])? ?\| ?(?:sudo -S|(?:sudo )?(?:ch)?passwd|[^|]*-stdin)"#.to_owned(), Positional(Strong)),
        (r"(?i:\b(?:login|cred\w*|account|user\w*|admin)\b)[^\n:]{0,30}: +[\w.@-]+ ?[/:] ?(?<unquoted>[^\s/\\]+)".to_owned(), Positional(Moderate)),
        // A password in a URL may contain `@` and `/`, so it extends to the last `@`. Digits and `/` are a port.
        (r#"://[^\s/:"'?]*:(?<unquoted>(?:\d*[^\s\d/"'?][^\s"']*|\d+))@[\w\[{$%<]"#.to_owned(), Positional(Strong)),
        (r#"://(?<unquoted>[\w-]{16,})@[\w\[{]"#.to_owned(), Positional(Strength::Weak)),
        (r#"(?:^|thin:|sqlplus )\w+[:/](?<unquoted>[^\s/"'][^\s"']*)@(?:tcp\(|//|[\w.-]+[:/]\w)"#.to_owned(), Positional(Moderate)),
    ];
    // ASCII classes keep the automata small. Negated classes need Unicode mode to match whole characters.
    let compile =
        |pattern: &str| pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[0-9A-Za-z_]").replace("(?i:", "(?i-u:");
    let rules = rules.map(|(pattern, syntax)| (compile(&pattern), syntax));
    let set = RegexSet::new(rules.iter().map(|(pattern, _)| pattern)).expect("the patterns are valid");
    (set, rules.iter().map(|(pattern, syntax)| (Regex::new(pattern).expect("the pattern is valid"), *syntax)).collect())
});

pub fn find_values(text: &str, kind: TextKind) -> Vec<Range<usize>> {
    let (set, rules) = &*RULES;
    let mut spans = Vec::new();
    // The replacement has the same length, so offsets stay valid.
    let unescaped = text.contains('\\').then(|| text.replace(r"\n", "\n\n").replace(r"\r", "\n\n"));
    let text = unescaped.as_deref().unwrap_or(text);
    if !set.is_match(text) {
        return spans;
    }
    for (pattern, syntax) in set.matches(text).iter().map(|index| &rules[index]) {
        let mut offset = 0;
        while let Some(captures) = find_next_match(pattern, text, offset) {
            let span = confirm_value(text, &captures, *syntax, kind);
            // A rejected value may contain the next name, as in `auth=basic&password=…`.
            let matched_end = captures.name("name").unwrap_or(captures.get_match()).end();
            offset = span.as_ref().map_or(matched_end, |span| span.end);
            spans.extend(span);
        }
    }
    spans
}

/// Searches in overlapping windows. Otherwise each match in a long text without spaces would extend to its end.
fn find_next_match<'a>(pattern: &Regex, text: &'a str, offset: usize) -> Option<Captures<'a>> {
    (offset..text.len()).step_by(MAX_MATCH_BYTES).find_map(|start| {
        let window = &text[..text.floor_char_boundary(start + 2 * MAX_MATCH_BYTES)];
        let captures = pattern.captures_at(window, text.floor_char_boundary(start))?;
        (captures.get_match().start() < start + MAX_MATCH_BYTES).then_some(captures)
    })
}

fn confirm_value(text: &str, captures: &Captures, syntax: Syntax, kind: TextKind) -> Option<Range<usize>> {
    let name = captures.name("name").map_or("password", |name| name.as_str());
    let quoted = captures.name("double").or(captures.name("single"));
    let mut range = quoted.or(captures.name("unquoted"))?.range();
    let mut strength = match syntax {
        Syntax::Assignment => classify_name(name)?,
        Syntax::Named(max_strength) => classify_name(name)?.min(max_strength),
        Syntax::Positional(strength) => strength,
    };
    if quoted.is_none() {
        let is_data;
        (range, is_data) = delimit_unquoted_value(text, captures, range);
        let is_url = captures.get_match().as_str().starts_with("://");
        if !is_data || (kind == TextKind::Comment && !is_url) {
            strength = strength.min(Strength::Moderate);
        }
    }
    is_credential(&text[range.clone()], name, strength).then_some(range)
}

/// Returns the value's range, and whether its context is data rather than a sentence or code.
fn delimit_unquoted_value(text: &str, captures: &Captures, range: Range<usize>) -> (Range<usize>, bool) {
    static NEXT_PARAMETER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)[;&,][\w.-]+(=|$)|[;,.)]+$|\*/").expect("the pattern is valid"));
    let word = &text[range.clone()];
    let is_positional = captures.name("name").is_none();
    let length = NEXT_PARAMETER.find(word).filter(|_| !is_positional).map_or(word.len(), |next| next.start());
    let value = range.start..range.start + length;
    let Some(separator) = captures.name("separator") else {
        let is_option = captures.get_match().as_str().trim_start().starts_with('-');
        return (value, !word.starts_with('-') && !(is_option && OPTION_DESCRIPTIONS.contains(&word)));
    };
    let is_code = word.contains(['(', '[']) || word.starts_with('=') || word.ends_with([',', ')']);
    let before = text[..captures.get_match().start()].trim_end_matches([' ', '\t']);
    let limit = text.floor_char_boundary(range.start + 2 * MAX_MATCH_BYTES);
    let line_end = text[range.start..limit].find(['\r', '\n', ';']).map_or(limit, |length| range.start + length);
    let line_value = range.start..range.start + text[range.start..line_end].trim_end().len();
    if separator.as_str() == "=" {
        // In a connection string with semicolons, a value may contain spaces.
        return if before.ends_with(';') && !is_code { (line_value, true) } else { (value, !is_code) };
    }
    // With a colon or spaces, only a whole line of INI or YAML text is data.
    let starts_line = before.ends_with(['\n', '\r']) || before.is_empty();
    let is_ini = separator.as_str().contains('=') && !text[line_value.clone()].contains(['(', '[', ',', '?']);
    if starts_line && !is_code && (is_ini || line_value.end <= range.end) { (line_value, true) } else { (value, false) }
}
