"""Runs the compiler's last form for the 910B on the CPU, with its plan of the on-chip buffer."""

import ctypes
import itertools
import re
import subprocess
from pathlib import Path

import torch
from toolchain import Variant, compile_for

from strew.frameworks.torch._ascend.launch import TILES

_BUFFER_BYTES = 192 * 1024
_PASSES = (
    "expand-strided-metadata", "lower-affine", "convert-scf-to-cf", "finalize-memref-to-llvm",
    "convert-arith-to-llvm", "convert-func-to-llvm", "convert-cf-to-llvm",
    "reconcile-unrealized-casts",
)  # fmt: skip
_DESCRIPTOR = "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>"
_TYPES = {"i1": "Bit", "f16": "_Float16", "bf16": "BFloat16", "f32": "float", "index": "int64_t"}
_TYPES |= {f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)}


def _standard_mlir(module):
    """Restate the device's own operations. One core's pipes run in turn here, so need no flags.

    Two arguments that these kernels do not use stand for the core's number and for its buffer.
    """
    at_address = (
        r"\1.at = arith.index_cast \2 : i64 to index\n"
        r"\1 = memref.view %arg2[\1.at][] : memref<?xi8> to \3"
    )
    as_other_type = (
        rf"\1.raw = builtin.unrealized_conversion_cast \2 to {_DESCRIPTOR}\n"
        rf"\1.same = llvm.freeze \1.raw : {_DESCRIPTOR}\n"
        rf"\1 = builtin.unrealized_conversion_cast \1.same : {_DESCRIPTOR} to \3"
    )
    for pattern, replacement in (
        (r", #hivm\.address_space<\w+>", ""),
        (r"(?m)^module attributes .*", "module {"),
        (r"(?m)attributes \{.*\}(?=( \{)?$)", "attributes {llvm.emit_c_interface}"),
        (r" \{(hacc|hivm|tt)\.[^}]*\}", ""),
        (r"hivm\.hir\.(set_flag|wait_flag|pipe_barrier|set_mask_norm).*", ""),
        (r"%(\d+)", r"%v\1"),  # A name that is a number can take no suffix.
        (r"hivm\.hir\.get_block_idx -> i64", "arith.ori %arg0, %arg0 : i64"),
        (r"(%\w+) = hivm\.hir\.bitcast (.*) -> (.*)", as_other_type),
        (r"(%\w+) = hivm\.hir\.pointer_cast\((\S+)\) : (.*)", at_address),
        (r"bf16", "f16"),  # Only the routines look at the bits.
    ):
        module = re.sub(pattern, replacement, module)
    return module


def _stand_in(name, parameters):
    """Return the C++ that sends one routine, such as `vadds_vs_1d_float`, to `routines.hpp`."""
    family = re.sub(r"s?_[sv]{2}$", "", name.partition("_1d")[0])
    if family.startswith(("load", "store", "broadcast", "vcast")):
        family = "copy"
    plain = re.sub(r", strided<[^>]*>|, #hivm\.address_space<\w+>", "", parameters)
    declared = []
    for n, kind in enumerate(plain.split(", ")):
        element = re.fullmatch(r"memref<\?x(\w+)>", kind)
        declared.append(
            f"Vector<{_TYPES[element[1]]}>* a{n}" if element else f"{_TYPES[kind]} a{n}"
        )
    arguments = ", ".join(f"a{n}" for n in range(len(declared)))
    return (
        f'extern "C" void _mlir_ciface_{name}({", ".join(declared)}) {{ {family}({arguments}); }}'
    )


def _through(text, *command):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def _descriptor(tensor):
    return (ctypes.c_int64 * 5)(tensor.data_ptr(), tensor.data_ptr(), 0, tensor.numel(), 1)


class Launcher:
    """Takes the place of `launch`. It runs `cores` programs, one at a time in a random order."""

    def __init__(self, folder, rng):
        self.cores, self.launched = 1, set()
        self._rng, self._functions, self._routines = rng, {}, set()
        self._paths = (folder / f"{n}.so" for n in itertools.count())
        # A program finds in the buffer whatever an earlier one left.
        self._buffer = torch.from_numpy(rng.integers(256, size=_BUFFER_BYTES, dtype="uint8"))

    def _library(self, source, language, mode):
        path = next(self._paths)
        flags = ["-O1", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=off", "-w", "-std=c++20"]
        _through(
            source,
            "clang++-19",
            *flags,
            "-I",
            Path(__file__).parent,
            "-x",
            language,
            "-",
            "-o",
            path,
        )
        return ctypes.CDLL(path, mode)

    def _load(self, variant):
        module = compile_for(variant, "910B")
        called = set(re.findall(r"func\.func private @(\w+)\((.*)\) attributes", module))
        if new := called - self._routines:
            lines = ['#include "routines.hpp"', "using namespace strew::npu;"]
            self._library(
                "\n".join([*lines, *itertools.starmap(_stand_in, new)]), "c++", ctypes.RTLD_GLOBAL
            )
            self._routines |= new
        lowered = _through(
            _standard_mlir(module), "mlir-opt-19", *(f"--{name}" for name in _PASSES)
        )
        source = _through(lowered, "mlir-translate-19", "--mlir-to-llvmir")
        return self._library(source, "ir", ctypes.RTLD_LOCAL)[
            f"_mlir_ciface_{variant.kernel.__name__}"
        ]

    def __call__(self, kernel, items, *arguments, **constants):
        tensors = [argument for argument in arguments if isinstance(argument, torch.Tensor)]
        variant = Variant.of(
            kernel, [t.dtype for t in tensors], tile=TILES[kernel.__name__], **constants
        )
        if variant not in self._functions:
            self._functions[variant] = self._load(variant)
        self.launched.add(variant)
        given = [*map(_descriptor, (self._buffer, self._buffer, *tensors))]
        given += map(ctypes.c_int64, arguments[len(tensors) :])
        programs = min(items, self.cores)
        for core in self._rng.permutation(programs):
            self._functions[variant](ctypes.c_int64(core), *given, programs, 1, 1)
