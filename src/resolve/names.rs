//! Finds the members, parameters and variables that may come next in a statement.

use std::collections::VecDeque;

use super::brackets::find_trailing_chain;
use super::candidates::{NameCandidates, NameCollector, NamePosition, NameRole};
use super::query::Query;
use super::symbol::Symbol;
use super::types::Type;
use crate::syntax::lines;
use crate::syntax::tokens::{Token, TokenKind};

/// The number of modules that are visited by following `import *`.
const MAX_WILDCARD_MODULES: usize = 32;

impl Query<'_> {
    pub fn find_name_candidates(&mut self, statement: &str) -> NameCandidates {
        let Some((tokens, prefix)) = self.tokenize_statement(statement) else { return NameCandidates::default() };
        let mut result = NameCandidates { prefix_len: prefix.len(), ..NameCandidates::default() };
        let mut names = NameCollector::new(prefix);
        if tokens.last().is_some_and(Token::is_member_access) {
            result.kind = NamePosition::Member;
            if let Some(receiver) = self.infer_receiver_type(&tokens) {
                let has_all_members = self.add_members(&receiver, &mut names);
                result.is_exhaustive = has_all_members && !self.is_receiver_uncertain(&tokens);
            }
        } else {
            if let Some(argument_count) = self.add_parameters(&tokens, &mut names) {
                result.kind = NamePosition::Argument;
                result.argument_count = argument_count;
            }
            self.add_undefined_variables(&mut names);
            self.add_visible_names(&mut names);
        }
        result.names = names.finish();
        result
    }

    /// Whether the inferred type may be wrong, due to skipped files, type narrowing or shadowing in this statement.
    fn is_receiver_uncertain(&self, tokens: &[Token]) -> bool {
        let operator_index = tokens.len() - 1;
        let receiver_start = operator_index - find_trailing_chain(&tokens[..operator_index], true).len();
        let (preceding, receiver_name) = (&tokens[..receiver_start], tokens[receiver_start].text);
        let is_narrowed =
            self.line.narrows_types || preceding.iter().any(|token| self.spec.narrowing_words.contains(&token.text));
        let is_shadowed = preceding
            .array_windows()
            .any(|[previous, name]| name.text == receiver_name && can_precede_binding(previous));
        self.files.dependencies.is_partial || is_narrowed || is_shadowed
    }

    /// Returns whether `receiver` has no members other than those added.
    fn add_members(&mut self, receiver: &Type, names: &mut NameCollector) -> bool {
        match receiver {
            Type::Constructor(instance) => return self.add_members(instance, names),
            Type::Instance { class, is_exact } => {
                let is_hierarchy_complete = self.add_class_members(class, names);
                for name in self.spec.universal_members {
                    names.add(name, false, NameRole::Universal);
                }
                return is_hierarchy_complete && *is_exact;
            }
            Type::Namespace(blocks) => {
                for block in blocks {
                    names.add_children(block, NameRole::Member, false);
                }
            }
            Type::Module { file: Some(file), .. } => {
                self.add_module_members(Symbol::from_file_root(file), NameRole::Member, names);
            }
            _ => {}
        }
        false
    }

    /// Returns whether the hierarchy of `class` is complete.
    fn add_class_members(&mut self, class: &Symbol, names: &mut NameCollector) -> bool {
        let hierarchy = self.resolve_hierarchy(class);
        let has_private_access =
            self.find_enclosing_class(&self.line.scope).is_some_and(|enclosing| enclosing.id() == class.id());
        for (index, class) in hierarchy.classes.iter().enumerate() {
            // In C++, the name of a class is also one of its members.
            if self.spec.constructor_name.is_none() {
                names.add(&class.item().name, true, NameRole::Universal);
            }
            let role = if index == 0 { NameRole::Member } else { NameRole::Inherited };
            names.add_children(class, role, has_private_access);
        }
        hierarchy.is_complete
    }

    fn add_module_members(&mut self, root: Symbol, role: NameRole, names: &mut NameCollector) {
        let mut queue = VecDeque::from([root]);
        for _ in 0..MAX_WILDCARD_MODULES {
            let Some(root) = queue.pop_front() else { break };
            names.add_children(&root, role, role == NameRole::Global);
            for target in self.resolve_wildcard_imports(&root) {
                if let Type::Module { file: Some(file), .. } = target {
                    queue.push_back(Symbol::from_file_root(&file));
                }
            }
        }
    }

    /// Adds the variables that later code reads and nothing defines, since the current line may define them.
    fn add_undefined_variables(&mut self, names: &mut NameCollector) {
        let line = self.line;
        for (name, offset) in &line.locals.undefined {
            let is_called = line.text[*offset..].trim_start_matches(lines::is_word_char).starts_with('(');
            let is_variable = name.starts_with(char::is_lowercase) && !is_called && name != self.spec.this_keyword;
            if is_variable
                && name.starts_with(names.prefix)
                && !self.spec.builtins.contains(&name.as_str())
                && !self.is_declared(name)
            {
                names.add(name, false, NameRole::Undefined);
            }
        }
    }

    fn is_declared(&mut self, name: &str) -> bool {
        if let Some(&is_declared) = self.results.is_declared.get(name) {
            return is_declared;
        }
        let is_declared = !self.find_declarations(name, &self.line.scope).is_empty();
        self.results.is_declared.insert(name.to_owned(), is_declared);
        is_declared
    }

    fn add_visible_names(&mut self, names: &mut NameCollector) {
        let line = self.line;
        for local in &line.locals.visible {
            if self.spec.is_statically_typed || !local.reaching_writes.is_empty() {
                names.add(&local.name, false, if local.is_unread { NameRole::Unused } else { NameRole::Local });
            }
        }
        for scope in self.collect_scopes(&line.scope) {
            if scope.is_class() {
                self.add_class_members(&scope, names);
            } else if !scope.is_function() {
                self.add_module_members(scope, NameRole::Global, names);
            }
        }
    }
}

/// Whether `token` may end a type or be a binding keyword, as in `auto& name` or `lambda name`.
fn can_precede_binding(token: &Token) -> bool {
    token.kind == TokenKind::Word && token.text != "return" || matches!(token.text, "&" | "*" | ">")
}
