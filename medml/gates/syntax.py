"""The gate language. Python's parser reads it, and only the nodes below are built from its tree: no code runs."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from math import isfinite

from medml.errors import MedmlError

MAX_LENGTH = 2000  # characters
MAX_DEPTH = 50  # of the tree, which recursive functions walk
FILTER = "profiles.filter"  # the name of the gate that selects the cells of wells
PHASES = ("sub_g1", "g1", "s", "g2m", "polyploid")
_COMPARISONS = {ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_MIRRORED = str.maketrans("<>", "><")
_EXAMPLE = "Write conditions such as `area > 200`, `predicted in [a, b]` or a gate's name, joined by and, or and not"


class Method(StrEnum):
    NUMBER = "number"
    AUTO = "auto"
    PERCENTILE = "percentile"
    CELL_CYCLE = "cell_cycle"


@dataclass(frozen=True)
class Arithmetic:
    operator: str
    left: Quantity
    right: Quantity


type Quantity = str | float | Arithmetic  # a string is a column


@dataclass(frozen=True)
class Comparison:
    """`parameter` is the threshold, the percentile, or the index of the boundary between phases."""

    quantity: Quantity
    operator: str
    method: Method
    parameter: float = 0.0


@dataclass(frozen=True)
class Membership:
    column: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Logic:
    operator: str  # and, or, not
    operands: tuple[Condition, ...]


type Condition = str | Comparison | Membership | Logic  # a string is a gate or a boolean column


def parse_gates(expressions: Mapping[str, str], dna_content: Quantity | None = None) -> dict[str, Condition]:
    """Parse gates, and order them so that each follows those that it names.

    Parameters
    ----------
    expressions : mapping of str to str
        The expression of each gate, in the language of docs/reference/gates.md.
    dna_content : str, optional
        The column of integrated DNA intensity. It adds the gates sub_g1, g1, s, g2m and polyploid.

    Returns
    -------
    gates : dict
        The syntax tree of each gate, for `evaluate_gates`.

    Raises
    ------
    MedmlError
        If an expression is invalid, or gates refer to each other in a cycle.

    Examples
    --------
    >>> list(parse_gates({"small": "not large", "large": "area > 200"}))
    ['large', 'small']
    """
    gates = {} if dna_content is None else _build_phase_gates(dna_content)
    for name, text in expressions.items():
        if name in gates:
            raise MedmlError(f"{format_key(name)}: cell_cycle defines a gate of this name. Rename it.")
        try:
            gates[name] = _Parser(text).parse_expression()
        except MedmlError as error:
            raise MedmlError(f"{format_key(name)}: {error}") from None
    graph = {name: [node for node in walk_condition(gate) if node in gates] for name, gate in gates.items()}
    try:
        return {name: gates[name] for name in TopologicalSorter(graph).static_order() if isinstance(name, str)}
    except CycleError as error:
        raise MedmlError(f"gates: these refer to each other in a cycle: {' -> '.join(error.args[1][::-1])}.") from None


def format_key(name: str) -> str:
    """Return the config key of a gate."""
    return name if name == FILTER else f"gates.{name}"


def walk_condition(condition: Condition) -> Iterator[str | Comparison | Membership]:
    """Yield the leaves of `condition`."""
    if isinstance(condition, Logic):
        for operand in condition.operands:
            yield from walk_condition(operand)
    else:
        yield condition


def list_columns(node: Condition | Quantity) -> list[str]:
    """Return every name in `node`: its columns, and the gates that it refers to."""
    match node:
        case str(name) | Membership(column=name):
            return [name]
        case Comparison(quantity=quantity):
            return list_columns(quantity)
        case Arithmetic(_, left, right):
            return list_columns(left) + list_columns(right)
        case Logic(_, operands):
            return [name for operand in operands for name in list_columns(operand)]
    return []


def format_quantity(quantity: Quantity, is_nested: bool = False) -> str:
    if not isinstance(quantity, Arithmetic):
        return quantity if isinstance(quantity, str) else f"{quantity:g}"
    text = f"{format_quantity(quantity.left, True)} {quantity.operator} {format_quantity(quantity.right, True)}"
    return f"({text})" if is_nested else text


def _build_phase_gates(dna_content: Quantity) -> dict[str, Condition]:
    gates: dict[str, Condition] = {}
    for index, phase in enumerate(PHASES):
        bounds = [(operator, k) for operator, k in ((">=", index - 1), ("<", index)) if 0 <= k < len(PHASES) - 1]
        gates[phase] = Logic("and", tuple(Comparison(dna_content, each, Method.CELL_CYCLE, k) for each, k in bounds))
    return gates


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.splitlines()).strip()

    def parse_expression(self) -> Condition:
        if len(self.text) > MAX_LENGTH:
            raise MedmlError(f"the expression has {len(self.text):,} characters; the limit is {MAX_LENGTH:,}.")
        try:
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
                root = ast.parse(self.text, mode="eval").body
            level: list[ast.AST] = [root]
            for _ in range(MAX_DEPTH):
                level = [child for node in level for child in ast.iter_child_nodes(node)]
            if level:
                raise MedmlError(f"the expression is nested more than {MAX_DEPTH} levels deep.")
            return self._parse_condition(root)
        except SyntaxError, RecursionError, MemoryError, OverflowError:
            raise MedmlError(
                f"'{self.text}' has invalid syntax. {_EXAMPLE}. Put a name with spaces or symbols in quotes."
            ) from None

    def _parse_condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(operator, values):
                return Logic(
                    "and" if isinstance(operator, ast.And) else "or", tuple(map(self._parse_condition, values))
                )
            case ast.UnaryOp(ast.Not(), operand):
                return Logic("not", (self._parse_condition(operand),))
            case ast.Compare(first, operators, others):
                pairs = zip(operators, pairwise([first, *others]), strict=True)
                return Logic("and", tuple(self._parse_comparison(operator, *sides) for operator, sides in pairs))
        return self._parse_name(node, f"is not a condition. {_EXAMPLE}")

    def _parse_comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Condition:
        is_name = isinstance(right, ast.Name) or isinstance(getattr(right, "value", None), str)
        if isinstance(operator, ast.In | ast.NotIn) or (isinstance(operator, ast.Eq | ast.NotEq) and is_name):
            items = right.elts if isinstance(right, ast.List | ast.Tuple) else [right]
            values = tuple(
                each if isinstance(each := getattr(item, "value", None), str) else self._get_text(item)
                for item in items
            )
            membership = Membership(self._parse_name(left, "is not a column"), values)
            return membership if isinstance(operator, ast.In | ast.Eq) else Logic("not", (membership,))
        if not (symbol := _COMPARISONS.get(type(operator))):
            raise MedmlError(f"'{self.text}' has an unknown comparison. Use {', '.join(_COMPARISONS.values())} or in.")
        if self._parse_threshold(left):
            left, right, symbol = right, left, symbol.translate(_MIRRORED)
        quantity, threshold = self._parse_quantity(left), self._parse_threshold(right)
        if not threshold:  # a > b is a - b > 0
            quantity, threshold = Arithmetic("-", quantity, self._parse_quantity(right)), (Method.NUMBER, 0.0)
        if not list_columns(quantity):
            raise MedmlError(f"'{self.text}' has a comparison without a feature.")
        if threshold[0] != Method.NUMBER and symbol in ("==", "!="):
            raise MedmlError(f"'{self.text}': an estimated threshold needs one of >, >=, < and <=.")
        return Comparison(quantity, symbol, *threshold)

    def _parse_threshold(self, node: ast.expr) -> tuple[Method, float] | None:
        match node:
            case ast.Name("auto"):
                return Method.AUTO, 0.0
            case ast.Call(ast.Name("percentile"), arguments, keywords):
                match arguments:
                    case [ast.Constant(int(level) | float(level))] if 0 <= level <= 100 and not keywords:
                        return Method.PERCENTILE, float(level)
                raise MedmlError(f"'{self._get_text(node)}' needs one number from 0 to 100, such as percentile(99).")
            case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                if isfinite(number := float(ast.literal_eval(node))):
                    return Method.NUMBER, number
        return None

    def _parse_quantity(self, node: ast.expr) -> Quantity:
        if isinstance(node, ast.BinOp) and (symbol := _ARITHMETIC.get(type(node.op))):
            return Arithmetic(symbol, self._parse_quantity(node.left), self._parse_quantity(node.right))
        match self._parse_threshold(node):
            case (Method.NUMBER, number):
                return number
            case (method, _):
                raise MedmlError(f"'{self.text}': {method} must stand alone on its side of a comparison.")
        return self._parse_name(node, "is not a feature, a number, auto or percentile(...), joined by +, -, * or /")

    def _parse_name(self, node: ast.expr, message: str) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        if not isinstance(node, ast.Name):
            raise MedmlError(f"'{self._get_text(node)}' {message}.")
        return self._get_text(node)  # `id` is normalized, which would turn a micro sign into a mu

    def _get_text(self, node: ast.expr) -> str:
        return ast.get_source_segment(self.text, node) or ""
