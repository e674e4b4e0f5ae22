//! Matches the arguments of the call at the cursor against the callee's parameters.

use super::brackets::split_top_level;
use super::candidates::{ArgumentCount, NameCollector, NameRole};
use super::query::Query;
use super::symbol::Symbol;
use super::types::Type;
use crate::syntax::outline::{Item, ItemKind, PassingMode};
use crate::syntax::tokens::Token;

/// The parameters of one overload, without the receiver.
type Signature = Vec<(Symbol, PassingMode)>;

impl Query<'_> {
    /// Adds the parameters that have no argument yet, if an argument of a known function starts after `tokens`.
    pub fn add_parameters(&mut self, tokens: &[Token], names: &mut NameCollector) -> Option<ArgumentCount> {
        if !matches!(tokens.last()?.text, "(" | ",") {
            return None;
        }
        let (callee, parenthesis) = self.infer_callee(tokens)?;
        let mut arguments = split_top_level(&tokens[parenthesis + 1..], &[","], false);
        // The last entry is the empty argument at the cursor.
        arguments.pop();
        let positional_count = arguments.iter().take_while(|argument| get_keyword(argument).is_none()).count();
        let is_countable = has_fixed_arity(&callee) && !arguments.iter().any(|argument| self.is_unpacking(argument));

        let (mut can_end, mut can_continue) = (false, false);
        for signature in self.collect_signatures(callee)? {
            let mut role = NameRole::NextParameter;
            let mut lacks_required_argument = false;
            for (position, (parameter, mode)) in signature.iter().enumerate() {
                let Item { name, kind, .. } = parameter.item();
                let has_argument = position < positional_count && *mode != PassingMode::KeywordOnly
                    || arguments.iter().any(|argument| get_keyword(argument) == Some(name));
                if !has_argument && *mode != PassingMode::Variadic {
                    names.add(name, false, role);
                    role = NameRole::Parameter;
                }
                lacks_required_argument |=
                    !has_argument && matches!(kind, ItemKind::Parameter { is_required: true, .. });
                can_continue |= !has_argument || *mode == PassingMode::Variadic;
            }
            can_end |= !lacks_required_argument;
        }
        Some(match (can_end, can_continue) {
            (false, true) if is_countable => ArgumentCount::TooFew,
            (true, false) if is_countable => ArgumentCount::Complete,
            _ => ArgumentCount::Unconstrained,
        })
    }

    /// Whether `argument` is a pack expansion (`values...`) or an unpacked iterable (`*values`).
    fn is_unpacking(&self, argument: &[Token]) -> bool {
        if self.spec.is_statically_typed {
            argument.last().is_some_and(|last| last.text == "...")
        } else {
            argument.first().is_some_and(|first| first.text == "*")
        }
    }

    fn collect_signatures(&mut self, callee: Type) -> Option<Vec<Signature>> {
        let overloads = match callee {
            Type::Function(overloads) => overloads,
            Type::Constructor(_) => {
                let class = callee.into_symbols().pop()?;
                let constructors = match self.spec.constructor_name {
                    Some(name) => self.find_class_members(&class, name),
                    None => class.children_named(&class.item().name).collect(),
                };
                if constructors.is_empty() {
                    return Some(vec![self.collect_field_parameters(&class)]);
                }
                constructors
            }
            _ => return None,
        };
        Some(overloads.iter().map(collect_parameters).collect())
    }

    /// The implicit constructor of a dataclass or aggregate takes the annotated fields, starting with inherited ones.
    fn collect_field_parameters(&mut self, class: &Symbol) -> Signature {
        let is_field = |child: &Symbol| match &child.item().kind {
            ItemKind::Variable { annotation, context, .. } => !annotation.is_empty() && *context == child.item().parent,
            _ => false,
        };
        let children = self.resolve_hierarchy(class).classes.into_iter().rev().flat_map(|class| class.children());
        children.filter(is_field).map(|field| (field, PassingMode::PositionalOrKeyword)).collect()
    }
}

fn collect_parameters(function: &Symbol) -> Signature {
    let to_parameter = |child: Symbol| match child.item().kind {
        ItemKind::Parameter { passing, .. } if passing != PassingMode::Receiver => Some((child, passing)),
        _ => None,
    };
    function.children().into_iter().filter_map(to_parameter).collect()
}

/// The `name` of an argument of the form `name=value`.
fn get_keyword<'t>(argument: &[Token<'t>]) -> Option<&'t str> {
    match argument {
        [name, operator, ..] if operator.text == "=" => Some(name.text),
        _ => None,
    }
}

/// Whether `callee` is a function with no `...` in its parameters. A trailing `...` is only the placeholder body.
fn has_fixed_arity(callee: &Type) -> bool {
    let Type::Function(overloads) = callee else { return false };
    overloads.iter().all(|function| !function.item().signature.trim_end_matches('.').contains("..."))
}
