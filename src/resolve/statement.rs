//! Analyzes the incomplete statement that ends at the cursor.

use super::brackets::{find_trailing_chain, find_unclosed_bracket};
use super::query::{ExpressionContext, Query};
use super::types::Type;
use crate::syntax::tokens::{self, Token, TokenKind};

impl Query<'_> {
    /// Splits `statement` into the partial name at its end and the preceding tokens.
    ///
    /// Returns `None` if it ends in a comment or a literal, except inside a replacement field of a format string.
    pub fn tokenize_statement<'t>(&self, statement: &'t str) -> Option<(Vec<Token<'t>>, &'t str)> {
        let tokens: Vec<_> = tokens::tokenize(self.language, statement).collect();
        if let [.., string_prefix, string] = tokens[..]
            && string.kind == TokenKind::UnterminatedString
            && self.spec.format_prefixes.contains(&string_prefix.text)
        {
            let (_, field) = string.text.rsplit_once('{').filter(|(_, field)| !field.contains('}'))?;
            return split_name_prefix(tokens::tokenize(self.language, field).collect(), field);
        }
        split_name_prefix(tokens, statement)
    }

    /// The type of the receiver, if `tokens` end with a member access operator.
    pub fn infer_receiver_type(&mut self, tokens: &[Token]) -> Option<Type> {
        let (operator, preceding) = tokens.split_last().filter(|(operator, _)| operator.is_member_access())?;
        let operand = self.infer_trailing_chain_type(preceding, ExpressionContext::Cursor)?;
        self.apply_access_operator(operand, operator)
    }

    /// The callee of the innermost unclosed call, and the index of its opening parenthesis.
    pub fn infer_callee(&mut self, tokens: &[Token]) -> Option<(Type, usize)> {
        let parenthesis = find_unclosed_bracket(tokens).filter(|&index| tokens[index].text == "(")?;
        let callee = self
            .infer_trailing_chain_type(&tokens[..parenthesis], ExpressionContext::Cursor)
            .or_else(|| self.infer_initialized_class(&tokens[..parenthesis]))?;
        Some((callee, parenthesis))
    }

    pub fn infer_trailing_chain_type(&mut self, tokens: &[Token], context: ExpressionContext) -> Option<Type> {
        self.infer_type(find_trailing_chain(tokens, self.spec.is_statically_typed), context)
    }

    /// The class whose constructor is called, if `tokens` end with `Class variable`.
    fn infer_initialized_class(&mut self, tokens: &[Token]) -> Option<Type> {
        let (_variable, type_tokens) = tokens.split_last().filter(|_| self.spec.is_statically_typed)?;
        self.infer_trailing_chain_type(type_tokens, ExpressionContext::Cursor)
            .filter(|class| matches!(class, Type::Constructor(_)))
    }
}

fn split_name_prefix<'t>(mut tokens: Vec<Token<'t>>, text: &str) -> Option<(Vec<Token<'t>>, &'t str)> {
    let prefix = match tokens.last().filter(|last| last.end() == text.len()).map(|last| last.kind) {
        Some(TokenKind::Word) => tokens.pop()?.text,
        Some(TokenKind::Punctuation) | None => "",
        Some(_) => return None,
    };
    tokens.retain(|token| token.kind != TokenKind::Comment);
    Some((tokens, prefix))
}
