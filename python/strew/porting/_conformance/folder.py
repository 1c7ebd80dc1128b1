"""Cases as files, for a kernel that runs elsewhere. `write_cases` describes the format."""

import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from strew._dtypes import in_native_order
from strew._types import NumPyArray
from strew.porting._conformance.case import Case
from strew.porting._conformance.judge import Answer, expected_result, judge_all
from strew.porting._conformance.kinds import KINDS
from strew.porting._conformance.report import Report
from strew.porting._conformance.shrink import smaller
from strew.porting._conformance.suite import DEFAULT_COUNT, Suite, is_well_formed
from strew.porting._formats import FormatError, for_npy, numeric_dtype, open_file, read_array
from strew.porting._operators import Operator, operator_named

Folder: TypeAlias = str | os.PathLike[str]
Encoding: TypeAlias = Literal["bin", "npy"]

_MANIFEST = "cases.json"
_FORMAT = "strew-cases"
_VERSION = 1
_SMALLER_PER_FINDING = 30


def _write_array(folder: Path, name: str, array: NumPyArray) -> dict[str, object]:
    path = folder / name
    if path.suffix == ".bin":
        path.write_bytes(array.tobytes())
    else:
        np.save(path, for_npy(array))
    return {"file": name, "dtype": array.dtype.name, "shape": array.shape}


def _write_case(folder: Path, suite: Suite, case: Case, encoding: Encoding) -> dict[str, object]:
    def write(name: str, array: NumPyArray) -> dict[str, object]:
        return _write_array(folder, f"{case.name}/{name}.{encoding}", array)

    (folder / case.name).mkdir()
    expected = expected_result(case, suite.operator)
    return {
        "name": case.name,
        "kind": case.kind,
        "options": case.options,
        "x": write("x", case.x),
        "indices": [write(f"indices{i}", part) for i, part in enumerate(case.indices)]
        if isinstance(case.indices, tuple)
        else write("indices", case.indices),
        "updates": write("updates", case.updates),
        "expected": None if isinstance(expected, Exception) else write("expected", expected),
        "labels": case._labels,
    }


def _move_contents(draft: Path, folder: Path) -> None:
    """Move everything into `folder`, the manifest last, or else nothing."""
    names = sorted((path.name for path in draft.iterdir()), key=lambda name: name == _MANIFEST)
    try:
        for name in names:
            (draft / name).rename(folder / name)
    except BaseException:
        for name in reversed(names):
            if not (draft / name).exists():
                (folder / name).rename(draft / name)
        raise


def _write(folder: Path, suite: Suite, cases: Iterable[Case], encoding: Encoding) -> None:
    """Make the folder appear whole or not at all."""
    if encoding not in ("bin", "npy"):
        raise ValueError(f'the encoding is {encoding!r}, but must be "bin" or "npy"')
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} is already there; name a new or empty folder")
    folder = folder.resolve()
    if not folder.parent.is_dir():
        raise ValueError(f"cannot make {folder.name}: there is no folder {folder.parent}")
    draft = folder.with_name(f".strew-{secrets.token_hex(8)}.tmp")
    try:
        draft.mkdir()
        manifest = {
            "format": _FORMAT,
            "version": _VERSION,
            "operator": suite.operator.name,
            "options": suite.options,
            "seed": suite.seed,
            "cases": [_write_case(draft, suite, case, encoding) for case in cases],
        }
        (draft / _MANIFEST).write_bytes(json.dumps(manifest, indent=1).encode() + b"\n")
        if folder.exists():  # Keep the folder itself, which may be a working directory.
            _move_contents(draft, folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_cases(
    folder: Folder,
    dialect: str,
    *,
    encoding: Encoding = "bin",
    count: int = DEFAULT_COUNT,
    seed: int = 0,
    dtypes: Collection[Any] | None = None,
    index_dtypes: Collection[Any] | None = None,
    skip: Collection[str] = (),
    **options: Any,
) -> list[Case]:
    """Write cases to a new or empty folder, as raw dumps or .npy files, and return them.

    The arguments are those of `check_kernel`. Files have one layout, so the kinds of case that test
    others are left out.

    The folder's `cases.json` holds `format` ("strew-cases"), `version` (1), `operator`, the fixed
    `options`, `seed` and `cases`. Each case has these fields:

    - `name` is its folder, `kind` is what it tests, and `options` are the kernel's keywords.
    - `x`, `indices` and `updates` each have a `file`, a `dtype` and a `shape`. For a NumPy key,
      `indices` is a list of those. A `.bin` file is little-endian and row-major.
    - `expected` is the same for the dialect's result, or null if the call must be refused.
    - `labels` is what strew shrinks the case by. A kernel can ignore it.
    """
    suite = Suite(operator_named(dialect), options, seed)
    layouts = [kind.name for kind in KINDS if kind.layout != "dense"]
    skipped = [*([skip] if isinstance(skip, str) else skip), *layouts]
    cases = suite.cases(count, dtypes, index_dtypes, skipped)
    _write(Path(folder), suite, cases, encoding)
    return cases


def _read_array(path: Path, dtype_name: str, shape: Iterable[int]) -> NumPyArray:
    """Read an array. `dtype_name` and `shape` supply what the file does not record."""
    layout = f"{dtype_name}:{'x'.join(map(str, shape)) or '[]'}"
    try:
        with open_file(path) as file:
            mapped = read_array(file, layout if path.suffix == ".bin" else None)
    except (FormatError, OSError) as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    # A copy, since each mapping holds a file open.
    array, dtype = in_native_order(mapped).copy(), numeric_dtype(dtype_name)
    if array.dtype.type is np.void and dtype is not None and dtype.itemsize == array.itemsize:
        return array.view(dtype)
    return array


def _read_case(folder: Path, entry: Any) -> Case:
    def read(array: Any) -> NumPyArray:
        return _read_array(folder / array["file"], array["dtype"], array["shape"])

    indices, expected = entry["indices"], entry["expected"]
    x, index, updates = map(tuple, entry["labels"])
    return Case(
        name=str(entry["name"]),
        kind=str(entry["kind"]),
        x=read(entry["x"]),
        indices=tuple(map(read, indices)) if isinstance(indices, list) else read(indices),
        updates=read(entry["updates"]),
        options=dict(entry["options"]),
        _labels=(x, index, updates),
        _stored=IndexError("its folder expects a refusal") if expected is None else read(expected),
    )


def _checked(case: Case, operator: Operator) -> Case:
    """Validate a case from a folder, dropping any option that its element type refuses."""
    stored, x = case._stored, case.x
    if isinstance(stored, np.ndarray) and (stored.shape, stored.dtype) != (x.shape, x.dtype):
        raise ValueError(f"case {case.name} is damaged: `expected` has another shape or type")
    # A folder may fix `accumulator` or `nan` for all its cases, though some types refuse them.
    for unused in ((), ("accumulator",), ("nan",), ("accumulator", "nan")):
        options = {name: value for name, value in case.options.items() if name not in unused}
        if is_well_formed(taken := replace(case, options=options), operator):
            return taken
    raise ValueError(f"case {case.name} is damaged: {operator.name} does not take it")


def _read(folder: Path) -> tuple[Suite, list[Case], Encoding]:
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise ValueError(f"{folder} is no folder of cases: {_MANIFEST}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path} is cut short or damaged ({error})") from None
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise ValueError(f"{path} was not written by `strew cases`")
    if manifest.get("version") != _VERSION:
        raise ValueError(
            f"{path} has version {manifest.get('version')}, but this strew reads version {_VERSION}"
        )
    try:
        suite = Suite(operator_named(manifest["operator"]), manifest["options"], manifest["seed"])
        is_raw = manifest["cases"][0]["x"]["file"].endswith(".bin")
        cases = [_read_case(folder, entry) for entry in manifest["cases"]]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged ({type(error).__name__}: {error})") from None
    return suite, [_checked(case, suite.operator) for case in cases], "bin" if is_raw else "npy"


def _read_answer(folder: Path, case: Case) -> Answer:
    names = ("output.bin", "output.npy", "refused")
    found = [folder / name for name in names if (folder / name).exists()]
    if not found:
        return Answer(None, "no output", f"{folder} holds none of {', '.join(names)}")
    if len(found) > 1:
        raise ValueError(f"{folder} holds both {found[0].name} and {found[1].name}; remove one")
    if found[0].name == "refused":
        return Answer(None, None, found[0].read_text("utf-8", "replace").strip()[:300])
    try:
        return Answer(_read_array(found[0], case.x.dtype.name, case.x.shape))
    except ValueError as error:
        return Answer(None, "an unreadable output", str(error))


def judge_cases(
    folder: Folder, outputs: Folder | None = None, *, smaller_cases: Folder | None = None
) -> Report:
    """Judge the outputs of a kernel for the cases in `folder`, by the results stored there.

    A missing or unreadable answer counts as wrong. Each output is judged with the bound of the
    arithmetic that gave the stored result, so a folder keeps its verdicts when a default of strew
    changes.

    Args:
        folder: What `write_cases` made.
        outputs: Where the answer to case NAME is `NAME/output.bin`, `NAME/output.npy`, or a file
            `NAME/refused`. By default `folder`.
        smaller_cases: A new folder for smaller versions of each fault's example, to run and judge
            in turn. It is not made if nothing is wrong or nothing can be cut.

    Raises:
        ValueError: The cases are damaged or of another version, or there is no output at all.
    """
    suite, cases, encoding = _read(Path(folder))
    root = Path(folder if outputs is None else outputs)
    answers = [(case, _read_answer(root / case.name, case)) for case in cases]
    if all(answer.fault == "no output" for _, answer in answers):
        raise ValueError(f"there are no outputs yet: {answers[0][1].message}")
    report = judge_all(suite, answers)
    if smaller_cases is not None:
        following: list[Case] = []
        for each in (each for each in report.findings if each.verdict == "wrong"):
            cut = smaller(replace(each.example, _stored=None), each.verification)
            valid = (case for case in cut if is_well_formed(case, suite.operator))
            following += islice(valid, _SMALLER_PER_FINDING)
        if following:
            numbered = (replace(case, name=f"{i:03}") for i, case in enumerate(following))
            _write(Path(smaller_cases), suite, numbered, encoding)
    return report
