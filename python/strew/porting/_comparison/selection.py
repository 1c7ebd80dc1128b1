"""Which operators a user means by names such as "jax" or "torch.scatter(reduce=add)"."""

import ast
import re
from collections.abc import Sequence
from typing import get_args

from strew._types import Op
from strew.porting._comparison.call_templates import TEMPLATES, Template, probe

# These systems' scatter has one op, which their bare name keeps whatever it is compared with.
_ONE_OP = ("tenferro", "ascend")


def _parse(text: str) -> tuple[str, dict[str, object]]:
    """Split `name(option=value, ...)`, where a bare word is a string."""
    name, bracket, rest = text.strip().partition("(")
    options = {}
    rest = re.sub(r"=\s*(and|or)\b", r'="\1"', rest)  # Python would take these for its own.
    try:
        call = ast.parse(f"f({rest if bracket else ')'}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError
        for keyword in call.keywords:
            node = keyword.value
            value = node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
            if not keyword.arg or not re.fullmatch(r"[\w.+-]*", str(value)):
                raise ValueError
            options[keyword.arg] = {"true": True, "false": False}.get(str(value), value)
    except (SyntaxError, ValueError):
        raise ValueError(f'{text!r} is not spelled as in jax.at.add(mode="clip")') from None
    return name.strip().lower().removesuffix("_"), options


def _candidates(name: str, able: Sequence[Template]) -> list[Template]:
    def named(templates: Sequence[Template]) -> list[Template]:
        exact = any(each.function == name for each in TEMPLATES)
        return [
            each
            for each in templates
            if (each.function == name if exact else each.function.startswith(f"{name}."))
        ]

    if found := named(able):
        return found
    dialect = name.partition(".")[0]
    others = ", ".join(dict.fromkeys(each.function for each in able if each.dialect == dialect))
    if named(TEMPLATES):
        advice = f"; try {others}" if others else ""
        raise ValueError(f"{name} cannot express a scatter of these shapes{advice}")
    others = others or ", ".join(dict.fromkeys(each.dialect for each in able))
    raise ValueError(f"there is no operator {name!r} to compare; choose from {others}")


def _choose(text: str, able: Sequence[Template], op: str | None, hint: str) -> Template:
    name, options = _parse(text)
    found = _candidates(name, able)
    # A full name keeps the op that the user's options choose, or else its default op.
    is_settled = name == found[0].function and (
        options.keys() & dict(found[-1].options) or not (op or found[0].options)
    )
    chosen = found[0]
    if not is_settled and (op or name not in _ONE_OP):
        chosen = next((each for each in found if each.op == (op or hint)), chosen)
    chosen = chosen.with_options(**options)
    try:
        probe(chosen)
    except (SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"{chosen.name} is no operator: {error}") from None
    if op and chosen.op != op:
        raise ValueError(f"op is {op!r}, but {chosen.name} does {chosen.op}")
    return chosen


def select(names: Sequence[str] | None, op: str | None, able: Sequence[Template]) -> list[Template]:
    """Return the templates that these names mean, by default all that are `able`.

    A bare dialect takes `op`, or else that of the first operator named in full, or else "set".
    """
    if op is not None and op not in get_args(Op):
        raise ValueError(f"op is {op!r}, but must be one of {', '.join(get_args(Op))}")
    if names is None:
        return [template for template in able if op in (None, template.op)]
    functions = {template.function for template in TEMPLATES}
    hints = [_choose(text, able, op, "set").op for text in names if _parse(text)[0] in functions]
    hints += ["sub" if any(_parse(text)[0] == "ascend" for text in names) else "set"]
    return [_choose(text, able, op, hints[0]) for text in names]
