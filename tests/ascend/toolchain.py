"""Takes a Triton kernel through Huawei's compiler, as far as that goes without the vendor's SDK."""

import functools
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import ascendnpuir
import torch
from triton._C.libtriton import ir
from triton.backends.ascend.compiler import AscendBackend
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TOOLS = Path(ascendnpuir.__file__).parent / "bin"
TARGETS = {"910B": "Ascend910B4", "950": "Ascend950PR_9579"}

_POINTERS = {
    torch.float16: "*fp16", torch.bfloat16: "*bf16", torch.float32: "*fp32",
    torch.int8: "*i8", torch.int16: "*i16", torch.int32: "*i32", torch.int64: "*i64",
}  # fmt: skip


class CompileError(Exception):
    pass


class Variant(NamedTuple):
    """A kernel with the dtypes of its tensors, which come first, and its constants."""

    kernel: object
    dtypes: tuple
    constants: tuple

    @classmethod
    def of(cls, kernel, dtypes, **constants):
        return cls(kernel, tuple(dtypes), tuple(sorted(constants.items())))

    @property
    def signature(self):
        given = [parameter for parameter in self.kernel.params if not parameter.is_constexpr]
        types = [_POINTERS[dtype] for dtype in self.dtypes]
        types += [parameter.annotation_type for parameter in given[len(types) :]]
        return {parameter.name: own for parameter, own in zip(given, types, strict=True)}

    def __str__(self):
        pointers = dict.fromkeys(_POINTERS[dtype][1:] for dtype in self.dtypes)
        constants = (f"{name}={value}" for name, value in self.constants if name != "tile")
        return " ".join([self.kernel.__name__, *pointers, *constants])


def _linalg_of(variant, chip):
    """Run Triton-Ascend's own stages. These interfaces are internal, hence the pinned release."""
    target = GPUTarget("npu", TARGETS[chip], 0)
    backend, stages, context = AscendBackend(target), {}, ir.context()
    options = backend.parse_options({"compile_on_910_95": chip == "950"})
    backend.add_stages(stages, options)
    ir.load_dialects(context)
    source = ASTSource(variant.kernel, variant.signature, dict(variant.constants))
    module = source.make_ir(
        options, backend.get_codegen_implementation(), backend.get_module_map(), context
    )
    metadata = {"hash": "0", "target": target, **vars(options)}
    return stages["ttadapter"](stages["ttir"](module, metadata), metadata)


@functools.cache
def compile_for(variant, chip):
    """Return the compiler's last form before code generation, as MLIR."""
    flags = ["hfusion-compile", "triton-kernel-compile", "auto-multi-buffer"]
    flags += ["hivm-compile"] * (chip == "910B")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.mlir").write_text(_linalg_of(variant, chip))
        command = [TOOLS / "bishengir-compile", "kernel.mlir", f"--target={TARGETS[chip]}"]
        command += [f"--enable-{flag}=true" for flag in flags] + ["--save-temps=.", "-o", "kernel"]
        # It always ends by failing to find the code generator, so only its output tells.
        done = subprocess.run(
            command,
            cwd=folder,
            env={"PATH": str(TOOLS)},
            capture_output=True,
            text=True,
            check=False,
        )
        last = folder / "module.hivm.opt.mlir"
        if not last.exists() or "hacc.entry" not in last.read_text(errors="replace"):
            raise CompileError(done.stdout + done.stderr)
        return (
            subprocess.check_output([TOOLS / "bishengir-opt", last], text=True)
            if chip == "910B"
            else ""
        )
