"""What the headers mark for export, and what a library's demangled symbols amount to."""

import re


def assert_c_functions_are_those_declared(symbols, include):
    header = (include / "strew" / "strew.h").read_text()
    declared = re.findall(r"^STREW_C_API [^(]*?(\w+)\(", header, re.MULTILINE)
    exported = {symbol for symbol in symbols if "::" not in symbol}
    assert exported == set(declared), exported ^ set(declared)


def assert_cpp_symbols_are_those_declared(symbols, include):
    functions, classes = set(), set()
    for path in include.rglob("*.hpp"):
        text = path.read_text()
        if scope := re.search(r"^namespace (\S+) \{", text, re.MULTILINE):
            for name in re.findall(r"^STREW_API [^(]*?(\w+)\(", text, re.MULTILINE):
                functions.add(f"{scope[1]}::{name}")
            for name in re.findall(r"^(?:class|struct) STREW_API (\w+)", text, re.MULTILINE):
                classes.add(f"{scope[1]}::{name}")

    exported = set()
    for symbol in symbols:
        if "::" not in symbol:
            continue
        name = symbol.partition("(")[0].replace("[abi:cxx11]", "")
        while (plainer := re.sub(r"<[^<>]*>", "", name)) != name:
            name = plainer
        # What is left before a space is a return type, or "vtable for".
        name = name.split()[-1]
        if name not in classes and name.rpartition("::")[0] not in classes:
            exported.add(name)
    assert exported == functions, exported ^ functions
