"""The arrays of a call with a scale, for a framework that traces them."""

from strew import _core
from strew._arrays import NUMPY, adapter_of, dtype_of, is_literal
from strew._autodiff.index_map import filled
from strew._dispatch.arguments import Arguments
from strew._dispatch.operands import is_real_number_for
from strew._dispatch.result_types import FLOAT32, read_type, real_type
from strew._dispatch.trace import Trace
from strew._dtypes import by_value
from strew._framework import Arrays
from strew._table import Operator
from strew._types import Array, ArrayLike


def _reals(trace: Trace, values: ArrayLike, name: str) -> Array:
    dtype = FLOAT32 if is_real_number_for(values, FLOAT32) else real_type(values)
    return trace.values(values, dtype, name)


def _scaling(trace: Trace, definition: Operator, given: Arguments) -> Arrays:
    # As the framework's constant, a host's scale may lie on a device where nothing checks it.
    scale, name = given.cache_scale, definition.scale_name
    if is_literal(scale):
        _core.check_scale(by_value(scale, FLOAT32, name), name)
    elif adapter_of(scale) is NUMPY and dtype_of(scale).name in ("float16", "bfloat16", "float32"):
        _core.check_scale(NUMPY.as_buffer(scale, name), name)
    return tuple(_reals(trace, values, name) for values, name in given.scaling(definition))


def written_values(trace: Trace, definition: Operator, given: Arguments) -> Arrays:
    """Return the values of a quantising write, as constants: a rounding has no slope."""
    arrays = (_reals(trace, given.updates, "updates"), *_scaling(trace, definition, given))
    return tuple(map(trace.framework.stop_gradient, arrays))


def read_operands(
    trace: Trace, definition: Operator, given: Arguments, cache: Array
) -> tuple[Array, Arrays]:
    """Return the `x` and the values of a read. With a scale, `x` only gives the result's dtype."""
    dtype = read_type(adapter_of(cache), dtype_of(cache), given)
    if given.cache_scale is None:
        return cache, ()
    values = (trace.framework.stop_gradient(cache), *_scaling(trace, definition, given))
    return filled(trace.framework, (), 0, dtype, cache), values
