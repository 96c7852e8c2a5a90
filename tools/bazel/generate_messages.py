"""Prints a C++ struct for each dataclass in a file: generate_messages.py MESSAGES.py"""

import dataclasses
import runpy
import sys
import types
import typing
from pathlib import Path
from typing import Any

_PLAIN: dict[Any, str] = {
    bool: "bool",
    int: "int64_t",
    float: "double",
    str: "std::string",
    Path: "std::string",
    Any: "Json::Value",
    dict[str, Any]: "Json::Value",
}


def cpp_type(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return f"std::optional<{cpp_type(parts[0])}>"
    if origin in (tuple, frozenset):
        return f"std::vector<{cpp_type(parts[0])}>"
    if origin is dict and hint not in _PLAIN:
        return f"std::map<std::string, {cpp_type(parts[1])}>"
    return _PLAIN.get(hint) or hint.__name__


def cpp_struct(message: Any) -> str:
    fields = dataclasses.fields(message)
    members = "".join(f"  {cpp_type(field.type)} {field.name} = {{}};\n" for field in fields)
    visits = "".join(f'    visit("{field.name}", self.{field.name});\n' for field in fields)
    return f"""struct {message.__name__} {{
  static constexpr char kName[] = "{message.__name__}";
{members}  template <typename Self, typename Visit>
  static void ForEachField([[maybe_unused]] Self& self, [[maybe_unused]] Visit visit) {{
{visits}  }}
}};
"""


def main() -> None:
    defined = runpy.run_path(sys.argv[1]).values()
    headers = "<map>", "<optional>", "<string>", "<vector>", '"xla_ml_pass/support/json.h"'
    print("#pragma once", *(f"#include {header}" for header in headers), sep="\n")
    print("namespace xla_ml::message {")
    print(*map(cpp_struct, filter(dataclasses.is_dataclass, defined)), "}", sep="\n")


if __name__ == "__main__":
    main()
