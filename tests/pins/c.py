"""The facts of the C interface: exported functions, types, struct layouts and constants."""

import ctypes
import itertools
import os
import re
import subprocess

from pins import as_set


def _output(*command):
    return subprocess.check_output(command, text=True)


def _split(declaration):
    """Return the type and the name in `const int64_t* shape` or `int64_t extents[16]`."""
    kind, name, extent = re.fullmatch(r"(.*?) ?(\w+)(\[\w+\])?", declaration.strip()).groups()
    return kind + (extent or ""), name


def _measure(expressions, include, folder):
    """Return the value that the C compiler gives each integer expression."""
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    source, program = folder / "measure.c", folder / "measure"
    source.write_text(f"#include <stdio.h>\n#include <strew/strew.h>\nint main(void) {{{lines}}}")
    _output(os.environ.get("CC", "cc"), "-std=c99", "-I", include, source, "-o", program)
    return dict(zip(expressions, _output(program).split(), strict=True))


def _layouts(header, include, folder):
    structs = {
        name: [_split(field) for field in body.split(";")[:-1]]
        for name, body in re.findall(r"struct (\w+) \{(.*?)\}", header)
    }
    enumerators = re.findall(r"STREW_\w+", "".join(re.findall(r"enum \{.*?\}", header)))
    expressions = [*enumerators, *(f"sizeof({name})" for name in structs)]
    expressions += (f"offsetof({name}, {field})" for name in structs for _, field in structs[name])
    measured = _measure(expressions, include, folder)

    facts = {name: measured[name] for name in enumerators}
    for name, fields in structs.items():
        names = [field for _, field in fields]
        fixed = f"{measured[f'sizeof({name})']} bytes: {', '.join(names)}"
        facts[f"struct {name}"] = "may grow" if names[0] == "struct_size" else fixed
        for kind, field in fields:
            facts[f"struct {name}.{field}"] = f"{kind} at {measured[f'offsetof({name}, {field})']}"
    return facts


def _operator_names(library):
    name_of = ctypes.CDLL(library).strew_operator_name
    name_of.argtypes, name_of.restype = [ctypes.c_size_t], ctypes.c_char_p
    return map(bytes.decode, itertools.takewhile(bool, map(name_of, itertools.count())))


def facts(library, include, folder):
    """Return them for an installed library and its headers. `folder` is for temporary files."""
    text = re.sub(r"/\*.*?\*/", "", (include / "strew" / "strew.h").read_text(), flags=re.DOTALL)
    macros = re.findall(r"^#define (STREW_(?!C_API)\w+) (.+?) *$", text, re.MULTILINE)
    header = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    exported = _output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()

    found = {name: f"macro {value}" for name, value in macros} | _layouts(header, include, folder)
    functions = re.findall(r"(STREW_C_API|static inline) ([^(]*?)(\w+)\((.*?)\)", header)
    for linkage, result, name, parameters in functions:
        if name in exported or linkage == "static inline":
            # With the names, since two parameters of one type must not change places.
            found[f"{name}()"] = f"{result.strip()} ({parameters.strip()})"
    for kind, name in re.findall(r"typedef ([\w ]+) (\w+);", header):
        found[f"typedef {name}"] = kind
    for result, name, parameters in re.findall(r"typedef (\w+) \(\*(\w+)\)\((.*?)\)", header):
        found[f"typedef {name}"] = f"{result} (*)({parameters})"
    found["soname"] = re.search(r"SONAME.*\[(.*)\]", _output("readelf", "--dynamic", library))[1]
    found["operators"] = as_set(_operator_names(library))
    return found
