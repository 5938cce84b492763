"""The subset of Jinja that a webhook's template may use.

It has no calls, assignments, operators that grow a value, or nested loops, so the cost of a
template is linear in its length and in the size of the message.
"""

import math
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from html import escape
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from crowdgauge.config.fields import suggest_choice
from crowdgauge.errors import UserError

_ALLOWED_NODES = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.CondExpr),
    *(nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Const, nodes.List, nodes.Tuple),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.Neg),
    *(nodes.Filter, nodes.Test),
)
_BUILTIN_FILTERS = ("default", "items", "length", "int")
_BUILTIN_TESTS = ("defined", "undefined", "none")
_LOOP_ATTRIBUTES = ("first", "last", "index")


def _round_value(value: object, digits: int = 0) -> object:
    return round(value, digits) if isinstance(value, float) else value


# A filter of text passes other values through, since an unknown value is null.
_FILTERS: dict[str, Callable[..., Any]] = {
    "round": _round_value,
    "upper": lambda value: value.upper() if isinstance(value, str) else value,
    "lower": lambda value: value.lower() if isinstance(value, str) else value,
    "unix_ms": lambda text: round(1000 * datetime.fromisoformat(text).timestamp()),
    "slack_escape": lambda text: escape(text, quote=False) if isinstance(text, str) else text,
}


class TemplateSandbox(ImmutableSandboxedEnvironment):
    """Templates can read the keys of mappings and the items of lists, and no attribute."""

    def __init__(self, **options: Any) -> None:
        super().__init__(undefined=ChainableUndefined, optimized=False, **options)
        self.filters = {name: self.filters[name] for name in _BUILTIN_FILTERS} | _FILTERS
        self.tests = {name: self.tests[name] for name in _BUILTIN_TESTS}
        self.globals = {}

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, LoopContext) and argument in _LOOP_ATTRIBUTES:
            return getattr(obj, argument)
        try:
            return obj[argument] if isinstance(obj, Mapping | list) else self.undefined()
        except (LookupError, TypeError):
            return self.undefined()

    def compile_template(self, source: str, variable_names: Collection[str]) -> Template:
        """Raise `UserError` for invalid syntax, a forbidden construct or an unknown name."""
        try:
            tree = self.parse(source)
            for node in tree.find_all(nodes.Node):
                self._check_node(node)
            for name in sorted(meta.find_undeclared_variables(tree) - {*variable_names}):
                raise UserError(
                    f"unknown variable {name!r}; {suggest_choice(name, variable_names)}"
                )
            return self.from_string(tree)
        except TemplateSyntaxError as error:
            raise UserError(f"line {error.lineno} of the template: {error.message}") from None
        except (RecursionError, SyntaxError, ValueError):
            raise UserError("the template is nested too deeply, or has too long a number") from None

    def _check_node(self, node: nodes.Node) -> None:
        message = None
        if not isinstance(node, _ALLOWED_NODES):
            message = f"{type(node).__name__} is not available; use variables, filters, if and for"
        elif isinstance(node, nodes.Filter | nodes.Test):
            known_names = self.filters if isinstance(node, nodes.Filter) else self.tests
            if node.name not in known_names:
                message = (
                    f"{node.name!r} is not available; {suggest_choice(node.name, known_names)}"
                )
        elif isinstance(node, nodes.Name) and node.name == "self":
            message = "unknown variable 'self'"
        elif isinstance(node, nodes.Const) and node.value == math.inf:
            message = "a number is too large"
        elif isinstance(node, nodes.List | nodes.Tuple) and _reads_variable(node):
            message = "a list may contain only literals"
        elif isinstance(node, nodes.For) and (node.find(nodes.For) or not _is_field(node.iter)):
            message = "a loop must be over a field of the message, and must not contain a loop"
        if message:
            raise TemplateSyntaxError(message, node.lineno or 1)


def _reads_variable(node: nodes.Node) -> bool:
    return any(name.ctx == "load" for name in node.find_all(nodes.Name))


def _is_field(node: nodes.Node | None) -> bool:
    is_items_filter = isinstance(node, nodes.Filter) and node.name == "items"
    if is_items_filter or isinstance(node, nodes.Getattr | nodes.Getitem):
        return _is_field(getattr(node, "node", None))
    return isinstance(node, nodes.Name)
