"""Which derivative `Rule` each operator has, in every framework."""

from strew._autodiff.built_messages import BuiltMessageRule
from strew._autodiff.caches import FragmentRule, QuantizedWriteRule, ScaledReadRule
from strew._autodiff.indexing import FlatRule, GatherRule, ScatterRule
from strew._autodiff.messages import DotRule, GatedMessageRule, MaskedSumRule, MessageSumRule
from strew._autodiff.rule import Rule
from strew._autodiff.segments import FirstExtremeRule, SoftmaxRule
from strew._autodiff.statistics import StatisticsRule
from strew._framework import Arrays, Framework
from strew._operation import Operation
from strew._table import OPERATORS, Operator
from strew._types import Array


def _rule_for(definition: Operator) -> type[Rule]:
    if definition.takes_dots:
        return DotRule
    if definition.gathers_updates:
        return MessageSumRule
    if definition.name.endswith("/flat"):
        return FlatRule
    if definition.stacks_ops:
        return StatisticsRule
    if definition.keeps_shape:
        return SoftmaxRule
    if definition.outputs == "both":
        return FirstExtremeRule
    return ScatterRule if definition.direction == "scatter" else GatherRule


_RULES = {name: _rule_for(definition) for name, definition in OPERATORS.items()}


def _rule_for_messages(operation: Operation, values: Arrays) -> type[Rule]:
    has_gate = len(values) > 2  # which then says what is skipped
    skips_nan = operation.nan == "skip" and not has_gate
    if operation.op in ("min", "max"):
        return GatedMessageRule
    if operation.op not in ("add", "sub", "mean"):
        return BuiltMessageRule
    if not skips_nan:
        return MessageSumRule
    return MaskedSumRule if len(values) == 1 else GatedMessageRule


def rule_of(
    fw: Framework,
    operation: Operation,
    x: Array,
    indices: Arrays,
    values: Arrays,
    result: Array = None,
) -> Rule:
    """Return the derivatives of one call. `needs` and `is_linear` work without `result`."""
    rule = _RULES[operation.name]
    if rule is MessageSumRule:
        rule = _rule_for_messages(operation, values)
    elif operation.is_scaled(values):
        rule = QuantizedWriteRule if rule is ScatterRule else ScaledReadRule
    elif operation.mode == "PA_NZ" and operation.along is None:
        rule = FragmentRule
    return rule(fw, operation, x, indices, values, result)
