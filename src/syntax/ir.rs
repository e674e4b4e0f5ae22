//! A language-neutral intermediate representation (IR) of a function. Each language lowers its syntax tree to this IR,
//! and the graph builder reads nothing else.

use std::ops::Range;

use tree_sitter::Node;

use super::nodes;

/// Limits the stack that recursion over the IR needs.
const MAX_DEPTH: usize = 120;
/// The maximum number of syntax nodes that are lowered for one function.
const MAX_NODES: usize = 20_000;

pub struct IrNode<'a> {
    pub range: Range<usize>,
    pub kind: IrKind<'a>,
}

type Child<'a> = Box<IrNode<'a>>;

pub enum IrKind<'a> {
    /// A literal, or another expression whose operands are not analyzed.
    Constant,
    Name(&'a str),
    /// A name that local variables cannot shadow, such as `this->x`.
    NonLocal(&'a str),
    /// An assignment target that declares a variable in the innermost block.
    Declare {
        name: &'a str,
        is_reference: bool,
    },
    /// A destructuring assignment target.
    Unpack(Vec<IrNode<'a>>),
    Member {
        object: Child<'a>,
        name: &'a str,
    },
    /// As an assignment target, it partially writes its first operand: `a[i]`, `*p`.
    Operation {
        operator: &'a str,
        operands: Vec<IrNode<'a>>,
    },
    ShortCircuit {
        operator: &'a str,
        is_and: bool,
        left: Child<'a>,
        right: Child<'a>,
    },
    Call {
        callee: Child<'a>,
        arguments: Vec<IrNode<'a>>,
    },
    KeywordArgument {
        name: &'a str,
        value: Child<'a>,
    },
    Assign(Assignment<'a>),
    /// Reads `target`, then writes it: `x += 1`, `x++`.
    Update {
        operator: &'a str,
        target: Child<'a>,
        value: Child<'a>,
    },
    /// Evaluates the nodes in order. Its value is that of the last one.
    Sequence(Vec<IrNode<'a>>),
    /// A sequence with its own scope.
    Block(Vec<IrNode<'a>>),
    If {
        /// Pairs of a condition and its consequence.
        arms: Vec<(IrNode<'a>, IrNode<'a>)>,
        else_body: Child<'a>,
        is_expression: bool,
    },
    Loop(Loop<'a>),
    ForEach(ForEach<'a>),
    Switch {
        subject: Child<'a>,
        body: Child<'a>,
        /// If true, `break` leaves the switch, and a case without patterns is tried last.
        falls_through: bool,
    },
    Case(Case<'a>),
    Try(Try<'a>),
    Jump {
        jump: Jump<'a>,
        value: Child<'a>,
    },
    Label {
        name: &'a str,
        body: Child<'a>,
    },
    Function(FunctionDefinition<'a>),
}

pub struct Assignment<'a> {
    pub kind: WriteKind,
    pub target: Child<'a>,
    pub annotation: Option<Range<usize>>,
    pub value: Child<'a>,
}

pub struct Loop<'a> {
    /// `None` for an infinite loop.
    pub condition: Option<Child<'a>>,
    pub is_do_while: bool,
    pub body: Child<'a>,
    pub update: Child<'a>,
    /// Runs when `condition` is false.
    pub else_body: Child<'a>,
}

pub struct ForEach<'a> {
    pub target: Child<'a>,
    pub annotation: Option<Range<usize>>,
    pub iterable: Child<'a>,
    pub body: Child<'a>,
    /// Runs when `iterable` is exhausted.
    pub else_body: Child<'a>,
}

pub struct Case<'a> {
    /// Empty if the case always matches.
    pub patterns: Vec<IrNode<'a>>,
    pub captures: Vec<IrNode<'a>>,
    pub guard: Option<Child<'a>>,
    pub body: Child<'a>,
}

pub struct Try<'a> {
    pub body: Child<'a>,
    pub handlers: Vec<Handler<'a>>,
    pub else_body: Child<'a>,
    pub finally_body: Option<Child<'a>>,
}

pub struct Handler<'a> {
    /// `None` if the handler catches every exception.
    pub exception_type: Option<IrNode<'a>>,
    pub body: IrNode<'a>,
}

pub struct FunctionDefinition<'a> {
    pub parameters: Vec<IrNode<'a>>,
    /// The variables that are in scope in the whole function, wherever they are first assigned.
    pub locals: Vec<&'a str>,
    pub body: Child<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump<'a> {
    Break,
    Continue,
    Return,
    Throw,
    Goto(&'a str),
}

/// How the value that is written to a variable relates to the statement's value expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// The expression's value itself.
    Value,
    /// An argument or a caught exception. The expression, if any, is the default value.
    Parameter,
    /// An element of the expression's value.
    Element,
    /// The result of entering the expression's value in a `with` statement.
    ContextManager,
    Import,
    Deleted,
    /// Any other value that is computed from the expression.
    Derived,
}

/// A language's rules for lowering one syntax node.
pub type LowerFn = for<'a> fn(&mut LoweringContext<'a>, Node<'a>) -> IrKind<'a>;

/// Lowers syntax nodes to IR, within the limits on depth and size.
pub struct LoweringContext<'a> {
    pub source: &'a str,
    /// The names that the innermost function assigns, in a language without declarations.
    pub assigned_names: Vec<&'a str>,
    /// The names that the innermost function declares `global` or `nonlocal`.
    pub nonlocal_names: Vec<&'a str>,
    /// Whether some code was omitted because a limit was reached.
    pub is_truncated: bool,
    lower_fn: LowerFn,
    depth: usize,
    node_count: usize,
}

impl<'a> LoweringContext<'a> {
    pub fn new(lower_fn: LowerFn, source: &'a str) -> Self {
        Self {
            source,
            assigned_names: Vec::new(),
            nonlocal_names: Vec::new(),
            is_truncated: false,
            lower_fn,
            depth: 0,
            node_count: 0,
        }
    }

    pub fn lower_node(&mut self, node: Node<'a>) -> IrNode<'a> {
        self.lower_with(node, self.lower_fn)
    }

    /// Lowers `node` with `lower_fn` instead of the language's rules. All recursion must go through this method, which
    /// enforces the limits.
    pub fn lower_with(
        &mut self,
        node: Node<'a>,
        lower_fn: impl FnOnce(&mut Self, Node<'a>) -> IrKind<'a>,
    ) -> IrNode<'a> {
        if self.depth >= MAX_DEPTH || self.node_count >= MAX_NODES {
            self.is_truncated = true;
            return IrNode::new(node, IrKind::EMPTY);
        }
        self.node_count += 1;
        self.depth += 1;
        let kind = lower_fn(self, node);
        self.depth -= 1;
        IrNode::new(node, kind)
    }

    pub fn lower_nodes(&mut self, nodes: impl IntoIterator<Item = Node<'a>>) -> Vec<IrNode<'a>> {
        nodes.into_iter().map(|node| self.lower_node(node)).collect()
    }

    pub fn lower_children(&mut self, node: Node<'a>) -> Vec<IrNode<'a>> {
        self.lower_nodes(nodes::get_children(node))
    }

    pub fn lower_optional(&mut self, node: Option<Node<'a>>) -> Child<'a> {
        node.map_or_else(IrNode::empty, |node| Box::new(self.lower_node(node)))
    }

    pub fn lower_field(&mut self, node: Node<'a>, field: &str) -> Child<'a> {
        self.lower_optional(node.child_by_field_name(field))
    }

    /// Lowers `node` to an operation whose operands are its children.
    pub fn lower_operation(&mut self, operator: &'a str, node: Node<'a>) -> IrKind<'a> {
        IrKind::Operation { operator, operands: self.lower_children(node) }
    }

    /// Lowers a node with the fields `left`, `operator` and `right`.
    pub fn lower_binary(&mut self, node: Node<'a>) -> IrKind<'a> {
        let operator = self.get_field_text(node, "operator");
        let (left, right) = (self.lower_field(node, "left"), self.lower_field(node, "right"));
        match operator {
            "and" | "&&" => IrKind::ShortCircuit { operator, is_and: true, left, right },
            "or" | "||" => IrKind::ShortCircuit { operator, is_and: false, left, right },
            _ => IrKind::Operation { operator, operands: vec![*left, *right] },
        }
    }

    /// Lowers `node` to a jump whose value is its last child, if any.
    pub fn lower_jump(&mut self, jump: Jump<'a>, node: Node<'a>) -> IrKind<'a> {
        IrKind::Jump { jump, value: IrNode::boxed(node, IrKind::Sequence(self.lower_children(node))) }
    }

    pub fn get_text(&self, node: Node) -> &'a str {
        nodes::get_text(node, self.source)
    }

    pub fn get_field_text(&self, node: Node, field: &str) -> &'a str {
        nodes::get_field_text(node, field, self.source)
    }
}

impl<'a> IrNode<'a> {
    pub fn new(node: Node, kind: IrKind<'a>) -> Self {
        Self { range: node.byte_range(), kind }
    }

    pub fn boxed(node: Node, kind: IrKind<'a>) -> Child<'a> {
        Box::new(Self::new(node, kind))
    }

    /// A placeholder for an absent child.
    pub fn empty() -> Child<'a> {
        Box::new(Self { range: 0..0, kind: IrKind::EMPTY })
    }
}

impl<'a> IrKind<'a> {
    /// Has no effect and no value.
    pub const EMPTY: Self = Self::Sequence(Vec::new());

    /// An assignment without a type annotation.
    pub fn new_assignment(kind: WriteKind, target: IrNode<'a>, value: Child<'a>) -> Self {
        Self::Assign(Assignment { kind, target: Box::new(target), annotation: None, value })
    }
}
