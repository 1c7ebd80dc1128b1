"""Show the version, instruction set, threads and back ends."""

import argparse
import platform

import numpy as np

import strew
from strew._internals import active_isa, available_isas, backends, cuda_devices
from strew.cli._options.parameters import usage
from strew.porting._operators import dialect_operators


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dialects", action="store_true", help="list what `strew run --dialect` takes instead"
    )


def execute(arguments: argparse.Namespace) -> None:
    if arguments.dialects:
        lines = {name: usage(operator) for name, operator in dialect_operators().items()}
    else:
        lines = {
            "version": strew.__version__,
            "instruction set": f"{active_isa()} (available: {', '.join(available_isas())})",
            "threads": str(strew.get_num_threads()),
            "back ends": ", ".join(backends()),
            **({"GPUs": ", ".join(cuda_devices()) or "none"} if "cuda" in backends() else {}),
            "dialects": ", ".join(dir(strew.dialects)),
            "platform": f"{platform.system()} {platform.machine()}, "
            f"Python {platform.python_version()}, NumPy {np.__version__}",
        }
    width = max(map(len, lines))
    for name, text in lines.items():
        print(f"{name:<{width}}  {text}".rstrip())
