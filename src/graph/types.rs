//! The graph's nodes and edges. Their field names and labels are JSON output and model inputs.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Graph {
    /// The function's qualified name.
    pub name: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Whether some code was omitted because the function is too long or too deeply nested.
    pub truncated: bool,
}

#[derive(Debug, Serialize)]
pub struct Node {
    pub kind: NodeKind,
    /// The label that the text encoder embeds: a name, a literal, an operator or a keyword.
    pub text: String,
    /// The byte offset of the node's code in the document.
    pub offset: usize,
}

#[derive(Debug, Serialize)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
    /// The label that the text encoder embeds and the meta-graph lists: `+0`, `arg1`, or else the name of `kind`.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
pub enum NodeKind {
    Entry,
    Exit,
    /// A construct that only groups other nodes, such as `if`.
    Syntax,
    Operation,
    Call,
    /// One occurrence of a name.
    Variable,
    Constant,
    /// An intermediate result.
    Temp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
pub enum EdgeKind {
    Child,
    Read,
    Write,
    Next,
    TrueNext,
    FalseNext,
    Jump,
    CallNext,
    ReturnNext,
    Operator,
    Argument,
    Call,
    Return,
    /// From a definition to a use that it reaches.
    Reach,
}

impl NodeKind {
    /// Whether nodes of this kind are part of the control-flow graph (CFG).
    pub fn is_cfg_node(self) -> bool {
        matches!(self, Self::Entry | Self::Exit | Self::Operation | Self::Call)
    }

    pub fn is_operand(self) -> bool {
        matches!(self, Self::Variable | Self::Constant | Self::Temp)
    }
}

impl EdgeKind {
    pub fn is_control(self) -> bool {
        matches!(self, Self::Next | Self::TrueNext | Self::FalseNext | Self::Jump | Self::CallNext | Self::ReturnNext)
    }
}

impl From<NodeKind> for &str {
    fn from(kind: NodeKind) -> Self {
        match kind {
            NodeKind::Entry => "entry",
            NodeKind::Exit => "exit",
            NodeKind::Syntax => "syntax",
            NodeKind::Operation => "operation",
            NodeKind::Call => "call",
            NodeKind::Variable => "variable",
            NodeKind::Constant => "constant",
            NodeKind::Temp => "temp",
        }
    }
}

impl From<EdgeKind> for &str {
    fn from(kind: EdgeKind) -> Self {
        match kind {
            EdgeKind::Child => "child",
            EdgeKind::Read => "read",
            EdgeKind::Write => "write",
            EdgeKind::Next => "next",
            EdgeKind::TrueNext => "trueNext",
            EdgeKind::FalseNext => "falseNext",
            EdgeKind::Jump => "jump",
            EdgeKind::CallNext => "callNext",
            EdgeKind::ReturnNext => "returnNext",
            EdgeKind::Operator => "operator",
            EdgeKind::Argument => "argument",
            EdgeKind::Call => "call",
            EdgeKind::Return => "return",
            EdgeKind::Reach => "reach",
        }
    }
}
