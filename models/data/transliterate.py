"""Translates a Python function into C++, to generate synthetic training pairs for the GNN expert.

Only the graph of the result is used, so it must parse but need not compile.
"""

import ast
import json
import random
import re
import textwrap

OPERATOR_TABLE = """Add + Sub - Mult * Div / FloorDiv / Mod % BitXor ^ BitAnd & BitOr | LShift << RShift >>
And && Or || Eq == NotEq != Lt < LtE <= Gt > GtE >= Is == IsNot != Not ! USub - UAdd + Invert ~"""
OPERATORS = {getattr(ast, name): operator for name, operator in re.findall(r"(\w+) (\S+)", OPERATOR_TABLE)}
# C++ templates by function name and argument count. A method's receiver counts as its first argument.
CALL_TEMPLATES = {
    ("len", 1): ["{0}.size()", "{0}.size()", "{0}.length()"],
    ("sum", 1): ["accumulate({0}.begin(), {0}.end(), 0)"],
    ("max", 1): ["*max_element({0}.begin(), {0}.end())"],
    ("min", 1): ["*min_element({0}.begin(), {0}.end())"],
    ("sorted", 1): ["sort({0}.begin(), {0}.end())"],
    ("sort", 1): ["sort({0}.begin(), {0}.end())"],
    ("reverse", 1): ["reverse({0}.begin(), {0}.end())"],
    ("count", 2): ["count({0}.begin(), {0}.end(), {1})"],
    ("append", 2): ["{0}.push_back({1})"],
    ("add", 2): ["{0}.insert({1})"],
    ("pop", 1): ["{0}.pop_back()"],
    ("index", 2): ["{0}.find({1})"],
    ("get", 2): ["{0}[{1}]"],
    ("lower", 1): ["tolower({0})"],
    ("upper", 1): ["toupper({0})"],
    ("str", 1): ["to_string({0})"],
    ("int", 1): ["(int)({0})", "{0}", "stoi({0})"],
    ("float", 1): ["(double)({0})", "{0}"],
    **{(name, 1): ["{0}"] for name in ("list", "tuple", "items", "keys", "values")},
    **{(name, 1): [f"{name}({{0}})"] for name in ("isdigit", "isalpha", "isupper", "islower", "isalnum")},
}


def transliterate(code: str, rng: random.Random) -> str | None:
    """Returns None if `code` is not a single function, or uses a construct that has no translation."""
    try:
        (function,) = ast.parse(textwrap.dedent(code)).body
        return CppTranslator(rng).translate_function(function)
    except (SyntaxError, ValueError, KeyError):
        return None


class CppTranslator:
    """Raises ValueError on a construct that has no C++ translation."""

    def __init__(self, rng: random.Random):
        self.rng = rng
        self.declared_names: set[str] = set()
        # Maps the variable of a loop that was translated into an index loop to its subscript expression.
        self.loop_subscripts: dict[str, str] = {}
        # Statements to emit before the current one, such as the loops of its comprehensions.
        self.hoisted_statements: list[str] = []

    def translate_function(self, node: ast.stmt) -> str:
        if not isinstance(node, ast.FunctionDef):
            raise ValueError
        self.declared_names = {parameter.arg for parameter in node.args.args}
        return f"int {node.name}({format_parameters(node.args)}) {self.translate_block(node.body)}"

    def translate_block(self, body: list[ast.stmt]) -> str:
        outer_hoisted, lines = self.hoisted_statements, []
        for node in body:
            self.hoisted_statements = []
            translated = self.translate_statement(node)
            lines += [*self.hoisted_statements, translated]
        self.hoisted_statements = outer_hoisted
        return "{\n" + "\n".join(lines) + "\n}"

    def translate_statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                return "\n".join(self.translate_assignment(*pair) for pair in zip(targets, values, strict=True))
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self.translate_assignment(target, value)
            case ast.AugAssign(target, ast.Add() | ast.Sub() as operator, ast.Constant(1)) if self.rng.random() < 0.7:
                return f"{self.translate(target)}{OPERATORS[type(operator)] * 2};"
            case ast.AugAssign(target, operator, value):
                return f"{self.translate(target)} {OPERATORS[type(operator)]}= {self.translate(value)};"
            case ast.If(test, body, orelse):
                return f"if ({self.translate(test)}) {self.translate_block(body)}" + (
                    f" else {self.translate_block(orelse)}" if orelse else ""
                )
            case ast.While(test, body):
                return f"while ({self.translate(test)}) {self.translate_block(body)}"
            case ast.For(target, iterable, body):
                return f"{self.translate_loop_header(target, iterable)} {self.translate_block(body)}"
            case ast.Return(value):
                return f"return {self.translate(value) if value else ''};"
            case ast.Raise(ast.expr() as value):
                return f"throw {self.translate(value)};"
            case ast.Break() | ast.Continue():
                return f"{ast.unparse(node)};"
            case ast.Expr(value):
                return f"{self.translate(value)};"
            case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.FunctionDef():
                return ""
        raise ValueError

    def translate_assignment(self, target: ast.expr, value: ast.expr) -> str:
        name, translated = self.translate(target), self.translate(value)
        is_new = isinstance(target, ast.Name) and name not in self.declared_names
        self.declared_names.add(name)
        if not is_new:
            return f"{name} = {translated};"
        return f"vector<int> {name};" if translated == "{}" else f"int {name} = {translated};"

    def translate_loop_header(self, target: ast.expr, iterable: ast.expr) -> str:
        name = ast.unparse(target)
        match iterable:
            case ast.Call(ast.Name("range"), [_, *_] as bounds):
                values = [self.translate(bound) for bound in bounds]
                start, stop, step = [*["0"] * (len(values) == 1), *values, "1"][:3]
                test = f"> {stop}" if step.startswith("(-") else f"< {stop}"
                if test.endswith(" + 1)") and self.rng.random() < 0.7:
                    test = f"<= {stop.removesuffix(' + 1)')})"
                increment = {"1": "++", "(-1)": "--"}.get(step, f" += {step}")
                return f"for (int {name} = {start}; {name} {test}; {name}{increment})"
        if isinstance(target, ast.Tuple):
            return f"for (auto [{name.strip('()')}] : {self.translate(iterable)})"
        if self.rng.random() < 0.5:
            return f"for (auto {name} : {self.translate(iterable)})"
        items, index = self.translate(iterable), f"{name}_at"
        self.loop_subscripts[name] = f"{items}[{index}]"
        return f"for (int {index} = 0; {index} < {items}.size(); {index}++)"

    def translate(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return self.loop_subscripts.get(name, name)
            case ast.Constant(None):
                return self.rng.choice(["nullptr", "-1", '""'])
            case ast.Constant(str(text)) if len(text) == 1 and text.isalnum():
                return f"'{text}'"
            case ast.Constant(str() | int() | float() as constant):
                return json.dumps(constant)
            case ast.BinOp(left, ast.Pow(), right):
                base, power = self.translate(left), self.translate(right)
                return f"({base} * {base})" if power == "2" and self.rng.random() < 0.6 else f"pow({base}, {power})"
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [right]):
                container, comparison = self.translate(right), "!=" if isinstance(operator, ast.In) else "=="
                return f"({container}.find({self.translate(left)}) {comparison} {container}.end())"
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return f"({self.translate(left)} {OPERATORS[type(operator)]} {self.translate(right)})"
            case ast.Compare(left, operators, rights):
                comparisons = zip([left, *rights], operators, rights, strict=False)
                return " && ".join(
                    self.translate(ast.Compare(lhs, [operator], [rhs])) for lhs, operator, rhs in comparisons
                )
            case ast.BoolOp(operator, values):
                return f"({f' {OPERATORS[type(operator)]} '.join(map(self.translate, values))})"
            case ast.UnaryOp(operator, operand):
                return f"({OPERATORS[type(operator)]}{self.translate(operand)})"
            case ast.IfExp(test, body, orelse):
                return f"({self.translate(test)} ? {self.translate(body)} : {self.translate(orelse)})"
            case ast.Attribute(ast.Name("math" | "self"), name):
                return "M_PI" if name == "pi" else name
            case ast.Attribute(owner, name):
                return f"{self.translate(owner)}.{name}"
            case ast.Subscript(owner, ast.Slice(start, stop)):
                bounds = [bound for bound in (start, stop) if bound]
                return f"{self.translate(owner)}.substr({', '.join(map(self.translate, bounds))})"
            case ast.Subscript(owner, ast.UnaryOp(ast.USub(), distance)):
                return f"{self.translate(owner)}[{self.translate(owner)}.size() - {self.translate(distance)}]"
            case ast.Subscript(owner, index):
                return f"{self.translate(owner)}[{self.translate(index)}]"
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
                return f"{{{', '.join(map(self.translate, items))}}}"
            case ast.Lambda(parameters, body):
                return f"[]({format_parameters(parameters)}) {{ return {self.translate(body)}; }}"
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.SetComp(item, loops):
                return self.translate_comprehension(item, loops, "vector<int> {0};", "{0}.push_back({1});")
            case ast.Call(ast.Name("sum"), [ast.GeneratorExp(item, loops) | ast.ListComp(item, loops)]):
                return self.translate_comprehension(item, loops, "int {0} = 0;", "{0} += {1};")
            case ast.Call(ast.Name("sum"), [items]) if self.rng.random() < 0.7:
                variable = ast.Name(f"item{len(self.declared_names)}")
                return self.translate_comprehension(
                    variable, [ast.comprehension(variable, items, [], 0)], "int {0} = 0;", "{0} += {1};"
                )
            case ast.Call(
                ast.Name("map" | "filter" as kind), [ast.Lambda(ast.arguments(args=[parameter]), body), items]
            ):
                variable, is_map = ast.Name(parameter.arg), kind == "map"
                loops = [ast.comprehension(variable, items, [] if is_map else [body], 0)]
                return self.translate(ast.ListComp(body if is_map else variable, loops))
            case ast.Call(ast.Name(name), arguments) if (name, len(arguments)) in CALL_TEMPLATES:
                return self.rng.choice(CALL_TEMPLATES[name, len(arguments)]).format(*map(self.translate, arguments))
            case ast.Call(ast.Attribute(owner, name), arguments) if (name, len(arguments) + 1) in CALL_TEMPLATES:
                return self.translate(ast.Call(ast.Name(name), [owner, *arguments], []))
            case ast.Call(callee, arguments, keywords):
                all_arguments = [*arguments, *(keyword.value for keyword in keywords)]
                return f"{self.translate(callee)}({', '.join(map(self.translate, all_arguments))})"
        raise ValueError

    def translate_comprehension(
        self, item: ast.expr, loops: list[ast.comprehension], declaration: str, update: str
    ) -> str:
        """Hoists a loop that accumulates `item` into a new variable, and returns the variable's name."""
        name = f"result{len(self.declared_names)}"
        self.declared_names.add(name)
        headers = []
        for loop in loops:
            headers += [
                self.translate_loop_header(loop.target, loop.iter),
                *(f"if ({self.translate(test)})" for test in loop.ifs),
            ]
        self.hoisted_statements += [declaration.format(name), *headers, update.format(name, self.translate(item))]
        return name


def format_parameters(parameters: ast.arguments) -> str:
    return ", ".join(f"int {parameter.arg}" for parameter in parameters.args)
