//! The syntactic role of a string literal: what it is assigned to, keyed by, compared with or passed to.

use super::callees::{
    ACCESSOR_NAMES, AUTHENTICATING_WORDS, DEFAULT_METHODS, DEFAULT_PARAMETERS, KEY_VALUE_WORDS, POSITIONAL_PARAMETERS,
    READER_WORDS, WRAPPER_WORDS,
};
use super::names::{self, classify_name, is_listed, split_words};
use super::strength::Strength;
use super::values;
use crate::syntax::spec::LanguageSpec;
use crate::syntax::tokens::{Token, TokenKind};

/// Limits the backward search for a name, so that the cost per literal is constant.
const MAX_LOOK_BEHIND: usize = 24;
const MAX_NESTING_DEPTH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The whole literal is a credential.
    Credential,
    /// It is bound to a name such as `sha256` or `id`, so looking random is not evidence.
    PublicValue,
    IncludePath,
    Docstring,
    Unknown,
}

/// A name that an expression is bound to, and how strongly the binding indicates a credential.
#[derive(Clone, Copy)]
struct Binding<'a> {
    name: &'a str,
    strength: Option<Strength>,
}

impl<'a> Binding<'a> {
    fn new(name: &'a str) -> Self {
        Self { name, strength: classify_name(name) }
    }
}

/// An open bracket. `opener` and `argument_start` are token indices.
#[derive(Clone, Copy)]
struct Frame {
    opener: usize,
    argument_index: usize,
    argument_start: usize,
}

/// Tracks the bracket nesting in a token list without comments.
pub struct RoleTracker<'a> {
    spec: &'static LanguageSpec,
    tokens: &'a [Token<'a>],
    frames: Vec<Frame>,
    last_credential_index: Option<usize>,
}

impl<'a> RoleTracker<'a> {
    pub fn new(spec: &'static LanguageSpec, tokens: &'a [Token<'a>]) -> Self {
        Self { spec, tokens, frames: Vec::new(), last_credential_index: None }
    }

    /// Must be called for each token in order, after [`Self::classify_literal`].
    pub fn advance(&mut self, index: usize) {
        let token = &self.tokens[index];
        if token.is_opening_bracket() {
            self.frames.push(Frame { opener: index, argument_index: 0, argument_start: index + 1 });
        } else if token.is_closing_bracket() {
            self.frames.pop();
        } else if let (",", Some(frame)) = (token.text, self.frames.last_mut()) {
            (frame.argument_index, frame.argument_start) = (frame.argument_index + 1, index + 1);
        }
    }

    pub fn classify_literal(&mut self, index: usize) -> Role {
        let literal = &self.tokens[index];
        let has_prefix =
            self.get_token_before(index, 1).is_some_and(|word| is_word(word) && word.end() == literal.start);
        let start = index - usize::from(has_prefix);
        let previous = self.get_text_before(start, 1);
        if matches!(previous, "include" | "import") {
            return Role::IncludePath;
        }
        if self.is_statement_start(start) {
            return Role::Docstring;
        }
        let value = get_content(literal);
        let is_continuation =
            self.last_credential_index.is_some_and(|last| last + 1 + usize::from(previous == "+") == start);
        let binding = self.find_comparison_operand(index).or_else(|| self.find_binding(start, index, &self.frames));
        let is_credential = |Binding { name, strength }| {
            strength.is_some_and(|strength| values::is_credential(value, name, strength))
                || names::is_access_code(name, value)
        };
        // A JSON Web Token is often split into adjacent literals at its dots.
        let starts_split_token = value.starts_with("eyJ") && value.ends_with('.');
        if is_continuation || starts_split_token || binding.is_some_and(is_credential) {
            self.last_credential_index = Some(index);
            return Role::Credential;
        }
        let is_public = value.len() >= 16 && binding.is_some_and(|binding| names::is_public_name(binding.name));
        if is_public { Role::PublicValue } else { Role::Unknown }
    }

    /// For `"…" == name`.
    fn find_comparison_operand(&self, index: usize) -> Option<Binding<'a>> {
        let [operator, operand @ ..] = &self.tokens[index + 1..] else { return None };
        let chain = operand.iter().take(MAX_LOOK_BEHIND).zip(0..).take_while(|&(token, position)| {
            if position % 2 == 0 { is_word(token) } else { matches!(token.text, "." | "->") }
        });
        matches!(operator.text, "==" | "!=").then(|| chain.last()).flatten().map(|(token, _)| Binding::new(token.text))
    }

    /// The binding of the expression whose tokens are `start..=end`, inside `frames`.
    fn find_binding(&self, start: usize, end: usize, frames: &[Frame]) -> Option<Binding<'a>> {
        let next = self.get_text(end + 1);
        if self.frames.len() - frames.len() > MAX_NESTING_DEPTH || (next == "." && self.get_text(end + 2) == "join") {
            return None;
        }
        let previous = self.get_token_before(start, 1)?;
        if let Some(target) = self.find_unpacking_target(start).filter(|_| frames.is_empty()) {
            return Some(target);
        }
        match previous.text {
            "=" | ":=" | "==" | "!=" => {
                let target = self.find_target(start - 1)?;
                let default =
                    DEFAULT_PARAMETERS.contains(&target.name).then(|| self.find_option_name(frames)).flatten();
                default.or(Some(target))
            }
            ":" if !self.follows_question_mark(start)
                && frames.last().is_some_and(|frame| start - frame.argument_start <= 4) =>
            {
                // In parentheses, the literal is a type annotation.
                let is_dictionary = self.get_text(frames.last()?.opener) == "{";
                let key =
                    self.get_token_before(start, 2).filter(|_| is_dictionary).map(|key| Binding::new(get_content(key)));
                pick_strongest(key, key.and_then(|key| self.find_table_binding(key.name, frames)))
            }
            ":" | "?" | "or" | "else" => self.find_alternative(start),
            "return" => self.find_function_name(start),
            // A dictionary key or a subscript.
            "{" | "," if next == ":" => None,
            "[" if next == "]" && self.get_token_before(start, 2).is_some_and(ends_operand) => None,
            "(" | "[" | "{" | "," => self.find_argument_binding(start, end, frames),
            _ if self.get_text_before(start, 2) == "define" => Some(Binding::new(previous.text)),
            _ => None,
        }
    }

    /// The name on the left of the operator at `index`, past subscripts, calls and a type annotation.
    fn find_target(&self, index: usize) -> Option<Binding<'a>> {
        let (mut target, mut depth) = (None, 0);
        let mut position = index;
        while position > index.saturating_sub(MAX_LOOK_BEHIND) && !self.is_statement_start(position) {
            position -= 1;
            let token = &self.tokens[position];
            let is_annotated = depth == 0 && self.get_text(position + 1) == ":" && self.spec.has_postfix_annotations;
            depth += i32::from(token.is_closing_bracket()) - i32::from(token.is_opening_bracket());
            if depth < 0 || (depth == 0 && matches!(token.text, "," | ";" | "=")) {
                break;
            }
            let is_key = depth == 1 && self.tokens[position + 1].is_closing_bracket() && position + 2 == index;
            let is_variable = depth == 0
                && is_word(token)
                && token.text != "PROGMEM"
                && !(ACCESSOR_NAMES.contains(&token.text) && self.get_text(position + 1) == "(");
            let candidate = Binding::new(get_content(token));
            if is_annotated && is_word(token) {
                return pick_strongest(Some(candidate), target);
            } else if is_key && token.is_string() {
                let is_prompt = token.text.contains(' ') && names::mentions_credential(token.text);
                return Some(if is_prompt { Binding::new("password") } else { candidate });
            } else if target.is_none() && (is_variable || (is_key && candidate.strength.is_some())) {
                target = Some(candidate);
            }
        }
        target
    }

    /// For a dictionary from user names to credentials, or one of the form `{"name": "DB_PASSWORD", "value": "…"}`.
    fn find_table_binding(&self, key: &str, frames: &[Frame]) -> Option<Binding<'a>> {
        let (frame, outer_frames) = frames.split_last()?;
        if key == "value" && self.get_text_before(frame.argument_start, 3) == ":" {
            return self.find_preceding_key(frame.argument_start, frame);
        }
        let table = self.find_outer_binding(frame, outer_frames).filter(|table| table.name.ends_with(['s', 'S']))?;
        let maps_users =
            split_words(table.name).last().is_some_and(|word| is_listed(word, &["user", "account", "admin"]));
        let is_field = || split_words(key).last().is_some_and(|word| names::is_field_word(word) || word == "host");
        let strength = if maps_users { Some(Strength::Moderate) } else { table.strength.min(Some(Strength::Moderate)) };
        (strength.is_some() && !is_field()).then_some(Binding { strength, ..table })
    }

    /// For `user, password = "…", "…"`.
    fn find_unpacking_target(&self, start: usize) -> Option<Binding<'a>> {
        let first_index =
            (start.saturating_sub(MAX_LOOK_BEHIND)..start).rfind(|&index| self.is_statement_start(index))?;
        let mut sides = self.tokens[first_index..start].split(|token| token.text == "=");
        let (targets, preceding_values) = (sides.next()?, sides.next()?);
        let is_comma = |token: &Token| token.text == ",";
        let target = targets.split(is_comma).nth(preceding_values.split(is_comma).count() - 1)?.last()?;
        (targets.iter().any(is_comma) && !targets.iter().any(Token::is_bracket)).then(|| Binding::new(target.text))
    }

    /// For `name = lookup("NAME") or "…"` and conditional expressions: the target, or the name that is looked up.
    fn find_alternative(&self, start: usize) -> Option<Binding<'a>> {
        let mut binding = None;
        for position in (start.saturating_sub(MAX_LOOK_BEHIND)..start).rev() {
            let token = &self.tokens[position];
            if token.is_string() && self.get_text_before(position, 1) == "(" && self.get_text(start - 1) == "or" {
                binding = pick_strongest(binding, Some(Binding::new(get_content(token))));
            } else if token.text == "=" {
                return pick_strongest(binding, self.find_target(position));
            }
            if token.text == ";" || self.is_statement_start(position) {
                break;
            }
        }
        binding
    }

    /// The function whose body consists of the `return` before `start`.
    fn find_function_name(&self, start: usize) -> Option<Binding<'a>> {
        let header = &self.tokens[start.saturating_sub(MAX_LOOK_BEHIND)..start - 1];
        let [name, _] = header.array_windows().rfind(|[name, opener]| is_word(name) && opener.text == "(")?;
        matches!(header.last()?.text, ":" | "{").then(|| limit_strength(Binding::new(name.text), Strength::Moderate))
    }

    /// For a default value: the option that the call declares, or else what the call is bound to.
    fn find_option_name(&self, frames: &[Frame]) -> Option<Binding<'a>> {
        let (frame, outer_frames) = frames.split_last()?;
        let arguments = self.tokens[frame.opener + 1..].iter().take(MAX_LOOK_BEHIND);
        let option_names = arguments.take_while(|token| token.is_string() || token.text == ",");
        let declared = option_names.map(|token| Some(Binding::new(get_content(token)))).fold(None, pick_strongest);
        pick_strongest(declared, self.find_outer_binding(frame, outer_frames))
    }

    fn find_argument_binding(&self, start: usize, end: usize, frames: &[Frame]) -> Option<Binding<'a>> {
        let (frame, outer_frames) = frames.split_last()?;
        let callee = self.get_token_before(frame.opener, 1).filter(|token| is_word(token) && !self.is_keyword(token));
        let find_outer = || self.find_outer_binding(frame, outer_frames);
        let is_last =
            self.tokens[end + 1..].iter().find(|token| token.text != ",").is_none_or(Token::is_closing_bracket);
        let key = self.find_preceding_key(start, frame);
        let Some(callee) = callee else {
            let is_group =
                self.tokens[frame.opener].text == "(" && frame.argument_index == 0 && self.get_text(end + 1) != ",";
            return if is_group { find_outer() } else { self.find_element_binding(frame, key, is_last, find_outer()) };
        };

        let words = split_words(callee.text);
        let (first_word, last_word) = (words.first()?.as_str(), words.last()?.as_str());
        let is_reader = READER_WORDS.contains(&first_word);
        if frame.argument_index == 0 && DEFAULT_METHODS.contains(&callee.text) {
            return self.find_chained_option_name(frame.opener);
        }
        if frame.argument_index == 0
            && !is_reader
            && is_listed(last_word, WRAPPER_WORDS)
            && !matches!(callee.text, "encode" | "decode")
        {
            // A form field's first argument is its label.
            let outer = find_outer()
                .map(|outer| if last_word == "field" { limit_strength(outer, Strength::Moderate) } else { outer });
            if outer.is_some_and(|outer| outer.strength.is_some()) {
                return outer;
            }
        }
        let takes_key =
            is_listed(last_word, KEY_VALUE_WORDS) || matches!(first_word, "get" | "strcmp" | "define" | "absl");
        let keyed = key.map(|key| if takes_key { key } else { limit_strength(key, Strength::Moderate) });
        let default = (is_reader && frame.argument_index == 1 && is_last).then(find_outer).flatten();
        // A setter, a constructor call or a C++ variable with an initializer.
        let is_setter = matches!(first_word, "set" | "check" | "verify" | "make" | "hash") || frame.argument_index == 0;
        let named = (is_last && !is_reader).then(|| Binding::new(callee.text));
        let named = named.map(|named| {
            if is_setter && callee.text != "Pass" { named } else { limit_strength(named, Strength::Moderate) }
        });
        [keyed, default.map(|outer| limit_strength(outer, Strength::Moderate)), named, self.find_parameter(frame)]
            .into_iter()
            .fold(None, pick_strongest)
    }

    /// An element of a list, a tuple or an initializer list that is bound to `outer`.
    fn find_element_binding(
        &self,
        frame: &Frame,
        key: Option<Binding<'a>>,
        is_last: bool,
        outer: Option<Binding<'a>>,
    ) -> Option<Binding<'a>> {
        let is_pair = frame.argument_index == 1 && is_last;
        let is_login_pair = |outer: &Binding| {
            split_words(outer.name).last().is_some_and(|word| is_listed(word, &["auth", "credential", "cred", "login"]))
        };
        let inherited = match outer {
            Some(outer) if is_login_pair(&outer) => {
                is_pair.then_some(Binding { strength: Some(Strength::Strong), ..outer })
            }
            _ => outer.map(|outer| limit_strength(outer, Strength::Moderate)),
        };
        let is_map_entry = is_pair && self.spec.has_pair_map_entries;
        let keyed = key.map(|key| {
            if is_map_entry || key.name.starts_with("--") { key } else { limit_strength(key, Strength::Moderate) }
        });
        pick_strongest(keyed, inherited)
    }

    /// The previous argument, if it is a single string or name, as in `setenv("DB_PASSWORD", "…")`.
    fn find_preceding_key(&self, start: usize, frame: &Frame) -> Option<Binding<'a>> {
        let key = self.get_token_before(start, 2).filter(|_| frame.argument_index > 0)?;
        let name = get_content(key);
        match name {
            "-p" | "-P" => Some(Binding { name, strength: Some(Strength::Moderate) }),
            _ => (!name.contains(' ') && (key.is_string() || is_word(key))).then(|| Binding::new(name)),
        }
    }

    /// For `("password", value<string>()->default_value("…"))` and `password = option.value_or("…")`.
    fn find_chained_option_name(&self, opener: usize) -> Option<Binding<'a>> {
        let preceding = self.tokens[..opener].iter().rev().take(MAX_LOOK_BEHIND).take_while(|token| token.text != ";");
        let declared = preceding.filter(|token| token.is_string()).map(|token| Binding::new(get_content(token))).next();
        pick_strongest(declared, self.find_alternative(opener))
    }

    fn find_parameter(&self, frame: &Frame) -> Option<Binding<'a>> {
        let callee = &self.tokens[self.find_callee_start(frame.opener)..frame.opener];
        let characters = callee.iter().flat_map(|token| token.text.chars()).filter(char::is_ascii_alphabetic);
        let name = characters.collect::<String>().to_ascii_lowercase();
        if POSITIONAL_PARAMETERS
            .iter()
            .any(|(suffix, indices)| indices.contains(&frame.argument_index) && name.ends_with(suffix))
        {
            return Some(Binding { name: "password", strength: Some(Strength::Strong) });
        }
        let name = callee.last()?.text;
        let words = split_words(name);
        let is_authenticating = words.iter().any(|word| is_listed(word, AUTHENTICATING_WORDS) || word == "password");
        // As in `page.fill("#password", "…")`.
        let selector =
            Some(&self.tokens[frame.opener + 1]).filter(|first| first.is_string() && frame.argument_index == 1);
        let selects_field =
            selector.is_some_and(|selector| !selector.text.contains(' ') && names::mentions_credential(selector.text));
        let strength = if is_authenticating || selects_field || name == "send_keys" {
            Some(Strength::Moderate)
        } else {
            words.last().is_some_and(|word| word == "client").then_some(Strength::Weak)
        };
        Some(Binding { name, strength })
    }

    /// The binding of the whole call or collection that `frame` belongs to.
    fn find_outer_binding(&self, frame: &Frame, outer_frames: &[Frame]) -> Option<Binding<'a>> {
        let mut depth = 0;
        let closer_distance = self.tokens[frame.opener..].iter().take(MAX_LOOK_BEHIND).position(|token| {
            depth += i32::from(token.is_opening_bracket()) - i32::from(token.is_closing_bracket());
            depth == 0
        });
        self.find_binding(
            self.find_callee_start(frame.opener),
            frame.opener + closer_distance.unwrap_or(0),
            outer_frames,
        )
    }

    /// The start of the dotted name before the bracket at `opener`, or `opener` if there is none.
    fn find_callee_start(&self, opener: usize) -> usize {
        let mut start = opener;
        while opener - start < MAX_LOOK_BEHIND
            && self.get_token_before(start, 1).is_some_and(|token| is_word(token) && !self.is_keyword(token))
        {
            if !matches!(self.get_text_before(start, 2), "." | "::" | "->") {
                return start - 1;
            }
            start -= 2;
        }
        start
    }

    fn is_statement_start(&self, index: usize) -> bool {
        self.spec.lexer.is_indentation_sensitive
            && self.tokens[index].indentation.is_some()
            && self.frames.first().is_none_or(|outermost| index <= outermost.opener)
    }

    fn follows_question_mark(&self, start: usize) -> bool {
        (2..=4).any(|distance| self.get_text_before(start, distance) == "?")
    }

    fn is_keyword(&self, token: &Token) -> bool {
        self.spec.keywords.contains(&token.text)
    }

    fn get_token_before(&self, index: usize, distance: usize) -> Option<&'a Token<'a>> {
        self.tokens.get(index.checked_sub(distance)?)
    }

    fn get_text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    fn get_text_before(&self, index: usize, distance: usize) -> &'a str {
        self.get_token_before(index, distance).map_or("", |token| token.text)
    }
}

fn limit_strength(binding: Binding, max_strength: Strength) -> Binding {
    Binding { strength: binding.strength.min(Some(max_strength)), ..binding }
}

/// Returns `first` if the strengths are equal.
fn pick_strongest<'a>(first: Option<Binding<'a>>, second: Option<Binding<'a>>) -> Option<Binding<'a>> {
    second.into_iter().chain(first).max_by_key(|binding| binding.strength)
}

fn get_content<'a>(token: &Token<'a>) -> &'a str {
    let range = token.get_content_range();
    &token.text[range.start - token.start..range.end - token.start]
}

fn is_word(token: &Token) -> bool {
    token.kind == TokenKind::Word
}

fn ends_operand(token: &Token) -> bool {
    is_word(token) || token.is_closing_bracket()
}
