//! Type inference for expressions, local variables, unqualified names and members.
//!
//! These four are mutually recursive: the type of a name comes from its declaration, which contains expressions with
//! further names. Every function returns `None` for a type that it cannot infer.

use std::ops::Range;
use std::sync::Arc;

use super::brackets::{split_group, split_top_level};
use super::query::{ExpressionContext, LookupKind, Query};
use super::symbol::{OutlinedFile, Symbol};
use super::types::{ClassHierarchy, Type};
use crate::graph::{Local, WriteSource};
use crate::syntax::ir::WriteKind;
use crate::syntax::outline::{ContainerMethodResult, GenericKind, ItemKind, WILDCARD};
use crate::syntax::tokens::{self, ALTERNATIVE_OPERATORS, Token, TokenKind};

/// An assigned expression is truncated to this many tokens.
const MAX_EXPRESSION_TOKENS: usize = 256;
const MAX_ANCESTORS: usize = 32;

/// Expressions.
impl Query<'_> {
    pub fn infer_type(&mut self, tokens: &[Token], context: ExpressionContext) -> Option<Type> {
        if tokens.is_empty() {
            return None;
        }
        self.with_recursion_limit(|this| match &split_top_level(tokens, &ALTERNATIVE_OPERATORS, false)[..] {
            [operand] => this.infer_operand_type(operand, context),
            // In `a if condition else b`, the second operand is not a possible value.
            [first, ..] if tokens[first.len()].text == "if" => {
                this.infer_operand_type(first, context).map(Type::into_inexact)
            }
            operands => {
                operands.iter().find_map(|operand| this.infer_operand_type(operand, context)).map(Type::into_inexact)
            }
        })
    }

    fn infer_text_type(&mut self, text: &str, scope: &Symbol) -> Option<Type> {
        let tokens: Vec<_> = tokens::tokenize_code(self.language, text).collect();
        self.infer_type(&tokens, ExpressionContext::Declaration(scope))
    }

    /// The type of a value that is declared with `annotation`.
    fn infer_annotated_type(&mut self, annotation: &str, scope: &Symbol) -> Option<Type> {
        // A quoted annotation is a forward reference.
        let annotation_type = self.infer_text_type(&annotation.replace(['"', '\''], ""), scope)?;
        Some(annotation_type.into_instance()?.restrict_exactness(self.spec.is_statically_typed))
    }

    fn infer_operand_type(&mut self, tokens: &[Token], context: ExpressionContext) -> Option<Type> {
        let (first, rest) = tokens.split_first()?;
        let generic = self.spec.generics.iter().find(|(_, names)| names.contains(&first.text));
        let type_argument_opener = if self.spec.is_statically_typed { "<" } else { "[" };
        let has_type_arguments = rest.first().is_some_and(|next| next.text == type_argument_opener);
        let (primary_type, postfix_tokens) = match first.text {
            "&" | "::" => return self.infer_type(rest, context),
            "*" => {
                let pointer = self.infer_type(rest, context)?;
                return self.dereference(pointer, self.spec.dereference_method);
            }
            "(" => {
                let (inner, rest) = split_group(tokens);
                (self.infer_type(inner, context)?, rest)
            }
            word if self.spec.transparent_words.contains(&word) && self.find_local(first, context).is_none() => {
                let operator_count = usize::from(rest.first().is_some_and(Token::is_member_access));
                return self.infer_type(&rest[operator_count..], context);
            }
            _ if has_type_arguments
                && let Some(&(kind, _)) = generic
                && self.find_local(first, context).is_none() =>
            {
                let (type_arguments, rest) = split_group(rest);
                (self.infer_generic_type(kind, type_arguments, context)?, rest)
            }
            _ if first.kind == TokenKind::Word => (self.infer_identifier_type(first, context)?, rest),
            _ => return None,
        };
        self.apply_postfix_operators(primary_type, postfix_tokens)
    }

    fn infer_identifier_type(&mut self, identifier: &Token, context: ExpressionContext) -> Option<Type> {
        match (self.find_local(identifier, context), context) {
            (Some(local), _) => self.infer_local_type(local),
            (None, ExpressionContext::Declaration(scope)) => self.resolve_name(identifier.text, scope),
            (None, _) => self.resolve_name(identifier.text, &self.line.scope),
        }
    }

    fn infer_generic_type(
        &mut self,
        kind: GenericKind,
        type_arguments: &[Token],
        context: ExpressionContext,
    ) -> Option<Type> {
        let argument_index = usize::from(kind == GenericKind::Map);
        let argument = *split_top_level(type_arguments, &[","], true).get(argument_index)?;
        let argument_type = self.infer_type(argument, context)?;
        let instance = match kind {
            GenericKind::Identity => return Some(argument_type),
            GenericKind::Class => argument_type,
            container => Type::Container(container, Box::new(argument_type.into_instance()?)),
        };
        Some(Type::Constructor(Box::new(instance)))
    }

    fn apply_postfix_operators(&mut self, mut operand: Type, mut tokens: &[Token]) -> Option<Type> {
        loop {
            (operand, tokens) = match tokens {
                [] => return Some(operand),
                [operator, name, rest @ ..] if operator.is_member_access() => {
                    let receiver = self.apply_access_operator(operand, operator)?;
                    (self.resolve_member(&receiver, name.text)?, rest)
                }
                [operator, rest @ ..] => match (operator.text, &operand) {
                    ("(" | "{", _) => (self.infer_call_type(operand)?, split_group(tokens).1),
                    // Type arguments are skipped, and not substituted into member types.
                    ("<" | "[", Type::Constructor(_)) | ("<", Type::Function(_)) => (operand, split_group(tokens).1),
                    ("[", _) => (self.infer_subscript_type(operand)?, split_group(tokens).1),
                    ("*" | "&" | "const", Type::Constructor(_)) => (operand, rest),
                    _ => return None,
                },
            };
        }
    }

    /// The type whose members may follow `operator`, which is `.`, `::` or `->`.
    pub fn apply_access_operator(&mut self, operand: Type, operator: &Token) -> Option<Type> {
        if operator.text == "->" { self.dereference(operand, self.spec.arrow_method) } else { Some(operand) }
    }

    fn dereference(&mut self, pointer: Type, operator_method: &str) -> Option<Type> {
        match pointer {
            Type::Container(GenericKind::Pointer, element) => Some(*element),
            // `T*` and `T` have the same `Type`, so the overloaded operator may not apply.
            Type::Instance { .. } if let Some(method) = self.resolve_member(&pointer, operator_method) => {
                self.infer_call_type(method).map(Type::into_inexact)
            }
            other => Some(other),
        }
    }

    fn infer_subscript_type(&mut self, operand: Type) -> Option<Type> {
        match operand {
            Type::Container(_, element) => Some(*element),
            _ if self.spec.is_statically_typed => self.dereference(operand, self.spec.index_method),
            _ => self.infer_method_call_type(&operand, self.spec.index_method),
        }
    }

    fn infer_method_call_type(&mut self, receiver: &Type, name: &str) -> Option<Type> {
        let method = self.resolve_member(receiver, name)?;
        self.infer_call_type(method)
    }

    fn infer_call_type(&mut self, callee: Type) -> Option<Type> {
        fn get_return_annotation(function: &Symbol) -> Option<&str> {
            if let ItemKind::Function { return_type, .. } = &function.item().kind { Some(return_type) } else { None }
        }
        let Type::Function(overloads) = callee else { return callee.into_instance() };
        let result = overloads.iter().find_map(|function| self.infer_declared_type(function))?;
        let first_annotation = get_return_annotation(&overloads[0]);
        let is_unambiguous = overloads.iter().all(|function| get_return_annotation(function) == first_annotation);
        Some(result.restrict_exactness(is_unambiguous))
    }
}

/// Local variables.
impl Query<'_> {
    pub fn infer_local_type(&mut self, local: &Local) -> Option<Type> {
        if self.spec.is_statically_typed {
            return self.infer_assigned_type(&local.name, local.declaration.as_ref().or(local.reaching_writes.last())?);
        }
        let mut writes = local.reaching_writes.iter().chain(&local.declaration);
        let local_type = writes.find_map(|write| self.infer_assigned_type(&local.name, write))?;
        Some(local_type.restrict_exactness(local.reaching_writes.len() == 1 && !local.has_assigned_members))
    }

    fn infer_assigned_type(&mut self, name: &str, write: &WriteSource) -> Option<Type> {
        let line = self.line;
        let annotation = write.annotation.clone().map(|range| &line.text[range]);
        if let Some(annotation) = annotation.filter(|annotation| !self.spec.is_inferred_type(annotation)) {
            return self.infer_annotated_type(annotation, &line.scope);
        }
        match write.kind {
            WriteKind::Value => self.infer_span_type(&write.value),
            WriteKind::Element => match self.infer_span_type(&write.value)? {
                Type::Container(GenericKind::Sequence, element) => Some(*element),
                _ => None,
            },
            WriteKind::ContextManager => self.infer_with_target_type(&write.value),
            // The function's outline has its receiver parameter, imports and nested definitions.
            _ => {
                let mut declarations = self.find_declarations(name, &line.scope);
                declarations.retain(|declaration| declaration.parent().is_function());
                self.merge_declarations(declarations)
            }
        }
    }

    /// The type of `target` in `with manager as target`.
    fn infer_with_target_type(&mut self, manager_span: &Range<usize>) -> Option<Type> {
        let manager = self.infer_span_type(manager_span)?;
        let enter_result = self.spec.enter_methods.iter().find_map(|name| self.infer_method_call_type(&manager, name));
        match enter_result.unwrap_or(manager) {
            // A generator that is decorated with `@contextmanager` is annotated as an iterator.
            Type::Container(_, element) => Some(*element),
            target => Some(target.into_inexact()),
        }
    }

    fn infer_span_type(&mut self, span: &Range<usize>) -> Option<Type> {
        let text = &self.line.text[span.clone()];
        let tokens: Vec<_> = tokens::tokenize_code(self.language, text).take(MAX_EXPRESSION_TOKENS).collect();
        self.infer_type(&tokens, ExpressionContext::Function { base_offset: span.start })
    }
}

/// Unqualified names other than local variables.
impl Query<'_> {
    fn resolve_name(&mut self, name: &str, scope: &Symbol) -> Option<Type> {
        self.get_or_compute(scope, LookupKind::Name, name, |this| {
            if [this.spec.self_type_name, this.spec.this_keyword, this.spec.super_name].contains(&name) {
                return this.resolve_class_keyword(name, scope);
            }
            let declarations = this.find_declarations(name, scope);
            if declarations.is_empty() {
                return scope.ancestors().find_map(|ancestor| this.resolve_through_wildcards(&ancestor, name));
            }
            this.merge_declarations(declarations)
        })
    }

    /// Resolves `Self`, `this` or `super`.
    fn resolve_class_keyword(&mut self, keyword: &str, scope: &Symbol) -> Option<Type> {
        let class = self.find_enclosing_class(scope)?;
        if keyword == self.spec.super_name {
            let first_base = self.resolve_hierarchy(&class).classes.into_iter().nth(1)?;
            Some(Type::from_class(first_base, false))
        } else if keyword == self.spec.self_type_name {
            Some(Type::from_class(class, false))
        } else {
            Some(Type::Instance { class, is_exact: true })
        }
    }

    /// The declarations of `name` in the innermost visible scope that has any.
    pub fn find_declarations(&mut self, name: &str, scope: &Symbol) -> Vec<Symbol> {
        for scope in self.collect_scopes(scope) {
            let declarations = match scope.item().kind {
                ItemKind::Class { .. } => self.find_class_members(&scope, name),
                ItemKind::Namespace => {
                    self.collect_namespace_blocks(&scope).iter().flat_map(|block| block.children_named(name)).collect()
                }
                _ => scope.children_named(name).collect(),
            };
            if !declarations.is_empty() {
                return declarations;
            }
        }
        Vec::new()
    }

    /// The scopes whose names are visible in `scope` without a qualifier, innermost first.
    pub fn collect_scopes(&mut self, scope: &Symbol) -> Vec<Symbol> {
        let mut scopes = Vec::new();
        for ancestor in scope.ancestors() {
            if !ancestor.is_class() || self.spec.has_implicit_member_access || scopes.is_empty() {
                scopes.push(ancestor.clone());
            }
            if let Some(owner) = self.resolve_owner(&ancestor) {
                scopes.extend(owner.ancestors().filter(|outer| !outer.is_file_root()));
            }
        }
        scopes
    }

    pub fn find_enclosing_class(&mut self, scope: &Symbol) -> Option<Symbol> {
        scope.ancestors().find_map(|ancestor| {
            if ancestor.is_class() { Some(ancestor) } else { self.resolve_owner(&ancestor).filter(Symbol::is_class) }
        })
    }

    /// The class or namespace `A` of an out-of-line definition such as `void A::f() {}`.
    fn resolve_owner(&mut self, function: &Symbol) -> Option<Symbol> {
        let ItemKind::Function { owner, .. } = &function.item().kind else { return None };
        match self.infer_text_type(owner, &function.parent())? {
            Type::Namespace(blocks) => blocks.into_iter().next(),
            class => class.into_symbols().pop().filter(Symbol::is_class),
        }
    }

    /// The blocks that declare `namespace` in the document and its transitive includes.
    fn collect_namespace_blocks(&mut self, namespace: &Symbol) -> Vec<Symbol> {
        let merged = self.get_or_compute(namespace, LookupKind::NamespaceBlocks, "", |this| {
            let mut blocks = if !namespace.is_file_root() {
                let parent_blocks = this.collect_namespace_blocks(&namespace.parent());
                parent_blocks.iter().flat_map(|parent| parent.children_named(&namespace.item().name)).collect()
            } else if this.spec.package_marker.is_none() {
                // In a language without packages, all included files share the global namespace.
                this.collect_included_roots().to_vec()
            } else {
                Vec::new()
            };
            if blocks.is_empty() {
                blocks.push(namespace.clone());
            }
            Some(Type::Namespace(blocks))
        });
        if let Some(Type::Namespace(blocks)) = merged { blocks } else { Vec::new() }
    }

    /// The targets of `import *` and `using namespace` in `scope`.
    pub fn resolve_wildcard_imports(&mut self, scope: &Symbol) -> Vec<Type> {
        scope.children_named(WILDCARD).filter_map(|import| self.infer_declared_type(&import)).collect()
    }

    fn resolve_through_wildcards(&mut self, scope: &Symbol, name: &str) -> Option<Type> {
        self.resolve_wildcard_imports(scope).into_iter().find_map(|target| self.resolve_member(&target, name))
    }
}

/// Members and declarations.
impl Query<'_> {
    fn resolve_member(&mut self, receiver: &Type, name: &str) -> Option<Type> {
        match receiver {
            Type::Constructor(instance) => self.resolve_member(instance, name),
            Type::Instance { class, .. } => self.get_or_compute(class, LookupKind::Member, name, |this| {
                let declarations = this.find_class_members(class, name);
                this.merge_declarations(declarations)
            }),
            Type::Namespace(blocks) => self.get_or_compute(blocks.first()?, LookupKind::Member, name, |this| {
                this.merge_declarations(blocks.iter().flat_map(|block| block.children_named(name)).collect())
            }),
            Type::Module { importer, name: module, file } => {
                let attribute = file.as_ref().and_then(|file| self.resolve_name(name, &Symbol::from_file_root(file)));
                attribute.or_else(|| self.resolve_submodule(importer, module, name))
            }
            Type::Container(kind, element) => {
                let result = match self.spec.get_container_method_result(*kind, name)? {
                    ContainerMethodResult::Element => element.clone(),
                    ContainerMethodResult::Container(kind) => Box::new(Type::Container(kind, element.clone())),
                };
                Some(Type::Constructor(result))
            }
            Type::Function(_) => None,
        }
    }

    fn resolve_submodule(&mut self, importer: &Arc<OutlinedFile>, package: &str, name: &str) -> Option<Type> {
        let separator = if package.ends_with('.') { "" } else { "." };
        self.resolve_module(importer, &format!("{package}{separator}{name}"))
            .filter(|module| matches!(module, Type::Module { file: Some(_), .. }))
    }

    fn resolve_module(&mut self, importer: &Arc<OutlinedFile>, name: &str) -> Option<Type> {
        self.get_or_compute(&Symbol::from_file_root(importer), LookupKind::Module, name, |this| {
            let file = this.files.resolve_module(importer, name);
            Some(Type::Module { importer: importer.clone(), name: name.to_owned(), file })
        })
    }

    /// The declarations of `name` in `class`, or else in its nearest base that has any.
    pub fn find_class_members(&mut self, class: &Symbol, name: &str) -> Vec<Symbol> {
        if self.spec.constructor_name.is_none() && name == class.item().name {
            return vec![class.clone()];
        }
        let classes = self.resolve_hierarchy(class).classes;
        let mut declarations_by_class = classes.iter().map(|class| class.children_named(name).collect::<Vec<_>>());
        declarations_by_class.find(|declarations| !declarations.is_empty()).unwrap_or_default()
    }

    pub fn resolve_hierarchy(&mut self, class: &Symbol) -> ClassHierarchy {
        let mut hierarchy = ClassHierarchy { classes: vec![class.clone()], is_complete: true };
        let mut visited_count = 0;
        while let Some(class) = hierarchy.classes.get(visited_count).cloned() {
            visited_count += 1;
            let ItemKind::Class { bases } = &class.item().kind else { continue };
            hierarchy.is_complete &= !class.item().is_incomplete;
            for base_text in bases {
                if let Some(Type::Instance { class: base, is_exact }) = self.resolve_base(&class, base_text)
                    && visited_count < MAX_ANCESTORS
                    && base.id() != class.id()
                {
                    hierarchy.is_complete &= is_exact;
                    if hierarchy.classes.iter().all(|other| other.id() != base.id()) {
                        hierarchy.classes.push(base);
                    }
                } else {
                    hierarchy.is_complete = false;
                }
            }
        }
        hierarchy
    }

    fn resolve_base(&mut self, class: &Symbol, base_text: &str) -> Option<Type> {
        let base = self.infer_text_type(base_text, &class.parent())?;
        let first_name = base_text.split(['<', ':']).next().unwrap_or(base_text);
        let is_template_parameter =
            class.children_named(first_name).any(|child| matches!(child.item().kind, ItemKind::Opaque));
        if is_template_parameter { None } else { base.into_instance() }
    }

    /// The type of a name, given all of its declarations in one scope.
    pub fn merge_declarations(&mut self, mut declarations: Vec<Symbol>) -> Option<Type> {
        if let Some(class) = declarations.iter().find(|declaration| declaration.is_class()) {
            // Template specializations and conditional definitions share a name, but may have different members.
            let is_unique = declarations.iter().filter(|declaration| !declaration.is_function()).count() == 1;
            return Some(Type::from_class(class.clone(), is_unique));
        }
        match declarations.first()?.item().kind {
            ItemKind::Namespace => Some(Type::Namespace(declarations)),
            ItemKind::Function { is_property: false, .. } => {
                declarations.retain(Symbol::is_function);
                Some(Type::Function(declarations))
            }
            _ => {
                declarations.sort_by_key(is_unannotated_variable);
                let declared_type =
                    declarations.iter().find_map(|declaration| self.infer_declared_type(declaration))?;
                let first_signature = &declarations[0].item().signature;
                let is_unambiguous = declarations.iter().all(|other| other.item().signature == *first_signature);
                Some(declared_type.restrict_exactness(is_unambiguous))
            }
        }
    }

    /// For a function, this is its return type.
    pub fn infer_declared_type(&mut self, symbol: &Symbol) -> Option<Type> {
        self.get_or_compute(symbol, LookupKind::DeclaredType, "", |this| match &symbol.item().kind {
            ItemKind::Function { return_type, .. } => this.infer_annotated_type(return_type, symbol),
            ItemKind::Parameter { annotation, .. } => this.infer_annotated_type(annotation, &symbol.parent()),
            ItemKind::Variable { annotation, value, context } => {
                let scope = symbol.with_index(*context);
                this.infer_annotated_type(annotation, &scope)
                    .or_else(|| this.infer_text_type(value, &scope).map(Type::into_inexact))
            }
            ItemKind::Alias(target) => this.infer_text_type(target, symbol),
            ItemKind::Import { module, member } => {
                let module = this.resolve_module(&symbol.file, module)?;
                match member {
                    Some(member) => this.resolve_member(&module, member),
                    None => Some(module),
                }
            }
            ItemKind::Namespace | ItemKind::Class { .. } | ItemKind::Opaque => None,
        })
    }
}

fn is_unannotated_variable(symbol: &Symbol) -> bool {
    matches!(&symbol.item().kind, ItemKind::Variable { annotation, .. } if annotation.is_empty())
}
