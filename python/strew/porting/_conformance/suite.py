"""The seeded cases for one operator."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.random import Generator

from strew._dims import ScatterDims
from strew._dtypes import as_dtype, dtype_name
from strew._table import OPERATORS
from strew._types import Op
from strew.porting._calls import op_of
from strew.porting._conformance.case import Case
from strew.porting._conformance.kinds import KINDS, CaseKind, Configuration, draw_values
from strew.porting._conformance.shapes import Draft, depends_on_type, draw_indices
from strew.porting._floats import finfo, rounds
from strew.porting._operators import Operator

DEFAULT_COUNT = 424

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (32, 64, 8, 16)]
_INDEX_TYPES = [*_INTEGERS, "float32", "float64"]
_TYPES = [
    "float32",
    "float16",
    "bfloat16",
    "float64",
    *_INTEGERS,
    "bool",
    "complex64",
    "complex128",
    "float8_e4m3fn",
    "float8_e5m2",
]
# What a parameter without a default may be.
_CHOICES = {"op": get_args(Op), "reduce": ("sum", "prod", "mean", "amax", "amin")}
_ATTEMPTS = 40
_PROBE = CaseKind("probe", ranks=(1, 8), steps=(2, 2))


def _chosen(known: list[str], wanted: Collection[Any] | None, what: str) -> list[str]:
    names = known if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    names = [name if isinstance(name, str) else dtype_name(name) for name in names]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{unknown[0]!r} is no {what}; choose among {', '.join(known)}")
    return names


def _coverage(kind: CaseKind, config: Configuration) -> tuple[object, ...]:
    """Return the combinations that a case would cover, the most important first."""
    name, (dtype, index, choices, _) = kind.name, config
    return (name, dtype), (name, choices), (name, dtype, index), (dtype, index), (name, index, None)


@dataclass(frozen=True)
class Suite:
    """The cases of an operator, some of whose options are fixed."""

    operator: Operator
    options: Mapping[str, Any]
    seed: int

    def __post_init__(self) -> None:
        name, known = self.operator.name, self.operator.options.keys() - set(ScatterDims._fields)
        known -= {"operand_batching_dims"}
        if unknown := self.options.keys() - known:
            takes = ", ".join(sorted(known)) or "none"
            raise ValueError(f"{name} has no option {min(unknown)} to fix; it has {takes}")
        if self.seed < 0:
            raise ValueError(f"the seed is {self.seed}, but cannot be negative")

    def cases(
        self,
        count: int,
        dtypes: Collection[Any] | None,
        index_dtypes: Collection[Any] | None,
        skip: Collection[str],
    ) -> list[Case]:
        """Cycle through the kinds, giving each the types and options that it has covered least."""
        if count < 1:
            raise ValueError(f"the count is {count}, but must be positive")
        skipped = _chosen([kind.name for kind in KINDS], skip, "kind of case")
        configs = self._configurations(
            _chosen(_TYPES, dtypes, "element type"),
            _chosen(_INDEX_TYPES, index_dtypes, "index type"),
        )
        kinds = {
            kind: [each for each in configs if kind.suits(each)]
            for kind in KINDS
            if kind.name not in skipped and self._applies(kind)
        }
        uses: Counter[object] = Counter()
        cases: list[Case] = []
        for turn, kind in enumerate(itertools.cycle(KINDS)):
            if len(cases) == count:
                break
            if turn > len(KINDS) and not any(kinds.values()):
                raise ValueError(f"no kind of case is left for {self.operator.name}")
            if not kinds.get(kind):
                continue
            rng = np.random.default_rng([self.seed, turn])
            suited = [kinds[kind][i] for i in rng.permutation(len(kinds[kind]))]
            config = min(suited, key=lambda each: [uses[key] for key in _coverage(kind, each)])
            if case := self._valid_case(rng, kind, config):
                uses.update(_coverage(kind, config))
                cases.append(replace(case, name=f"{len(cases):03}"))
            elif not uses[kind.name]:
                del kinds[kind]  # The operator takes no such shapes.
            uses[kind.name] += 1
        return cases

    def _applies(self, kind: CaseKind) -> bool:
        """Return false for the layouts that only NumPy's operators define."""
        is_numpys = self.operator.name.startswith("numpy.")
        return is_numpys or kind.layout not in ("aliased", "read-only")

    def _configurations(self, dtypes: list[str], index_dtypes: list[str]) -> list[Configuration]:
        free = {
            name: [(name, choice) for choice in _CHOICES[name]]
            for name in self.operator.required
            if name in _CHOICES and name not in self.options
        }
        found, refusal = [], None
        for types in itertools.product(map(as_dtype, dtypes), map(as_dtype, index_dtypes)):
            for choices in itertools.product(*free.values()):
                try:
                    found.append(self._with_op(Configuration(*types, choices, "set")))
                except (IndexError, TypeError, ValueError) as error:
                    refusal = refusal or error
        if not found:
            raise ValueError(f"{self.operator.name} takes no such call: {refusal}")
        return found

    def _with_op(self, config: Configuration) -> Configuration:
        """Return `config` with the op that it selects, or raise the dialect's refusal of it."""
        call = self._probe_for(config)._call(self.operator)
        op = call.observe(op_of) or "set"
        if call.result(None).dtype != config.dtype:
            raise TypeError(f"its result for {config.dtype} has another type")
        if config.index_dtype == np.uint8 and "index_put" in self.operator.name:
            raise TypeError("such an index is a mask")
        return config._replace(op=op)

    def _probe_for(self, config: Configuration) -> Case:
        if depends_on_type(self.operator):
            rng = np.random.default_rng(0)
            definition = OPERATORS[self.operator.name]
            has_types = (
                config.dtype.name in definition.element_types
                and config.index_dtype.name in definition.index_types
            )
            case = self._valid_case(rng, _PROBE, config) if has_types else None
            return case or next(self._drafts(rng, _PROBE, config))
        case = self._probe
        return replace(
            case._with_indices([index.astype(config.index_dtype) for index in case.index_arrays]),
            x=np.ones(case.x.shape, config.dtype),
            updates=np.ones(case.updates.shape, config.dtype),
            options={**case.options, **dict(config.choices)},
        )

    @functools.cached_property
    def _probe(self) -> Case:
        """A small case whose shapes the operator takes."""
        usual = {"op": "add", "reduce": "prod"}
        choices = tuple((name, usual[name]) for name in self.operator.required if name in usual)
        config = Configuration(np.dtype(np.float32), np.dtype(np.int64), choices, "set")
        rng = np.random.default_rng(0)
        return (
            self._valid_case(rng, _PROBE, config)
            # The fixed options may name an op that only integers have.
            or self._valid_case(rng, _PROBE, config._replace(dtype=np.dtype(np.int32)))
            or next(self._drafts(rng, _PROBE, config))
        )

    def _valid_case(self, rng: Generator, kind: CaseKind, config: Configuration) -> Case | None:
        drafts = itertools.islice(self._drafts(rng, kind, config), _ATTEMPTS)
        return next((case for case in drafts if is_well_formed(case, self.operator)), None)

    def _drafts(self, rng: Generator, kind: CaseKind, config: Configuration) -> Iterator[Case]:
        while True:
            steps = int(rng.integers(*kind.steps, endpoint=True))
            if rounds(config.dtype):
                # A sum of more ones than this would round.
                steps = min(steps, 3 << finfo(config.dtype).nmant - 1)
            options = dict(config.choices) | dict(self.options)
            draft = Draft(
                rng, kind, self.operator, config.dtype, config.index_dtype, steps, options
            )
            is_key = draw_indices(draft)
            reals = config
            if draft.updates_dtype is not None:
                reals = config._replace(dtype=draft.updates_dtype)
            x, updates = (
                draw_values(rng, kind, own, draft.shape(draft.labels[i]), steps, i == 0)
                for i, own in ((0, config), (2, reals))
            )
            if kind.layout == "aliased":
                updates = np.resize(x, updates.shape)
            yield Case(
                name="",
                kind=kind.name,
                x=x,
                indices=tuple(draft.indices) if is_key else draft.indices[0],
                updates=updates,
                options=options,
                layout=kind.layout,
                _labels=draft.labels,
            )


def is_well_formed(case: Case, operator: Operator) -> bool:
    """Return whether the dialect takes the case's shapes and types, whatever its indices hold."""
    zeroed = case._with_indices([np.zeros_like(index) for index in case.index_arrays])
    try:
        replace(zeroed, layout="dense")._call(operator).result(None)
    except (IndexError, TypeError, ValueError):
        return False
    return True
