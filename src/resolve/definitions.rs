//! Selects the definitions that are relevant at the cursor, and formats their outlines for the prompt.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::query::{ExpressionContext, Query};
use super::symbol::Symbol;
use super::types::Type;
use crate::syntax::outline::ItemKind;
use crate::syntax::tokens::{self, Token, TokenKind};

const MAX_DEFINITIONS: usize = 24;
const MAX_OUTLINE_MEMBERS: usize = 40;
/// The number of identifiers before the cursor that are resolved.
const MAX_RESOLVED_NAMES: usize = 200;
/// The number of included files whose classes are considered.
const MAX_HEADERS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub path: PathBuf,
    /// Zero-based.
    pub line: usize,
    pub name: String,
    /// The source text without bodies, comments and docstrings.
    pub outline: String,
}

impl Query<'_> {
    /// Selects definitions in descending order of relevance.
    pub fn find_definitions(&mut self, statement: &str) -> Vec<Definition> {
        let line = self.line;
        let mut selected = Vec::new();
        self.select_from_statement(statement, &mut selected);
        for local in &line.locals.visible {
            let local_type = self.infer_local_type(local);
            self.select_symbols(local_type, &mut selected);
        }
        let class = self.find_enclosing_class(&line.scope);
        let return_type = self.infer_declared_type(&line.scope);
        self.select_symbols(class.clone().map(|class| Type::from_class(class, false)), &mut selected);
        self.select_symbols(return_type, &mut selected);
        self.select_from_function_body(&mut selected);
        self.select_from_outer_scopes(class.as_ref(), &mut selected);
        selected.iter().take(MAX_DEFINITIONS).map(|symbol| self.build_definition(symbol, class.as_ref())).collect()
    }

    fn select_from_statement(&mut self, statement: &str, selected: &mut Vec<Symbol>) {
        let (tokens, _) = self.tokenize_statement(statement).unwrap_or_default();
        let receiver = self.infer_receiver_type(&tokens);
        let callee = self.infer_callee(&tokens).map(|(callee, _)| callee);
        self.select_symbols(receiver, selected);
        self.select_symbols(callee, selected);
        self.select_referenced_symbols(&tokens, ExpressionContext::Cursor, selected);
    }

    fn select_from_function_body(&mut self, selected: &mut Vec<Symbol>) {
        let line = self.line;
        let base_offset = line.function_range.start;
        let text_above = line.text.get(base_offset..line.offset.min(line.function_range.end)).unwrap_or_default();
        let tokens: Vec<_> = tokens::tokenize_code(self.language, text_above).collect();
        self.select_referenced_symbols(&tokens, ExpressionContext::Function { base_offset }, selected);
    }

    /// Selects from the fields of the enclosing class, the imported names and the classes of included files.
    fn select_from_outer_scopes(&mut self, enclosing_class: Option<&Symbol>, selected: &mut Vec<Symbol>) {
        let members = enclosing_class.into_iter().flat_map(Symbol::children);
        let fields = members.filter(|member| matches!(member.item().kind, ItemKind::Variable { .. }));
        let globals = Symbol::from_file_root(&self.line.scope.file).children().into_iter();
        let imports = globals.filter(|global| matches!(global.item().kind, ItemKind::Import { member: Some(_), .. }));
        for symbol in fields.chain(imports).chain(self.collect_included_classes()) {
            if selected.len() >= MAX_DEFINITIONS {
                break;
            }
            let symbol_type = self.merge_declarations(vec![symbol]);
            self.select_symbols(symbol_type, selected);
        }
    }

    /// Resolves the identifiers in `tokens`, from last to first.
    fn select_referenced_symbols(&mut self, tokens: &[Token], context: ExpressionContext, selected: &mut Vec<Symbol>) {
        let identifier_indices = (0..tokens.len()).rev().filter(|&index| tokens[index].kind == TokenKind::Word);
        for index in identifier_indices.take(MAX_RESOLVED_NAMES) {
            let chain_type = self.infer_trailing_chain_type(&tokens[..=index], context);
            self.select_symbols(chain_type, selected);
        }
    }

    /// Selects a class together with its bases. Skips a method whose class is already selected.
    fn select_symbols(&mut self, inferred: Option<Type>, selected: &mut Vec<Symbol>) {
        for root in inferred.into_iter().flat_map(Type::into_symbols) {
            for symbol in self.resolve_hierarchy(&root).classes {
                let covers_symbol = |other: &Symbol| {
                    other.id() == symbol.id() || symbol.is_function() && other.id() == symbol.parent().id()
                };
                if symbol.id() != self.line.scope.id() && !selected.iter().any(covers_symbol) {
                    selected.push(symbol);
                }
            }
        }
    }

    fn collect_included_classes(&mut self) -> Vec<Symbol> {
        let headers = self.collect_included_roots().iter().skip(1).take(MAX_HEADERS);
        let symbols = headers.flat_map(|root| (0..root.file.outline.items.len()).map(|index| root.with_index(index)));
        symbols.filter(|symbol| symbol.is_class() && !symbol.parent().is_class()).collect()
    }

    fn build_definition(&mut self, symbol: &Symbol, enclosing_class: Option<&Symbol>) -> Definition {
        let item = symbol.item();
        let mut lines = vec![item.signature.clone()];
        if symbol.is_class() {
            let has_private_access = enclosing_class.is_some_and(|enclosing| {
                self.resolve_hierarchy(enclosing).classes.iter().any(|class| class.id() == symbol.id())
            });
            lines.extend(format_members(symbol, has_private_access));
            lines.extend(self.spec.class_terminator.map(str::to_owned));
        }
        let is_below_stub = Arc::ptr_eq(&symbol.file, &self.line.scope.file) && item.range.start > self.line.offset;
        let line = item.line + if is_below_stub { self.line.removed_line_count } else { 0 };
        Definition { path: symbol.file.path.clone(), line, name: item.name.clone(), outline: lines.join("\n") }
    }
}

/// The indented signatures of the fields and methods of `class`. A field with several assignments appears once.
fn format_members(class: &Symbol, includes_private: bool) -> Vec<String> {
    let children = class.children();
    let mut field_names = FxHashSet::default();
    let members = children.iter().map(Symbol::item).filter(|member| {
        let is_distinct = match member.kind {
            ItemKind::Function { is_property: false, .. } => true,
            ItemKind::Function { .. } | ItemKind::Variable { .. } | ItemKind::Alias(_) => {
                field_names.insert(&member.name)
            }
            _ => false,
        };
        is_distinct && (includes_private || !member.is_private)
    });
    members
        .take(MAX_OUTLINE_MEMBERS)
        .flat_map(|member| member.signature.lines())
        .map(|line| format!("    {line}"))
        .collect()
}
