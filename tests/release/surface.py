"""Describes what programs can rely on: exported names, commands and routes."""

import dataclasses
import inspect
from importlib import import_module

import typer
from fastapi.testclient import TestClient

MODULES = (
    *("tiling", "tiling.ops", "tiling.testing", "tiling.cost", "tiling.codegen", "tiling.core.errors"),
    *("tiling.simulator", "tiling.simulator.cpp", "tiling.workloads.cases", "tiling.workloads.models"),
    "platform_profiles",
)
# The release marked these members of Plan as internal.
INTERNAL = {"plainly_sound", "settings", "variant", "split", "spelling", "values"}

_PLAN = {"op": "add", "shape": [9, 1001], "dtype": "float16"}
_FIELDS = "smallCoreDataNum=64 bigCoreDataNum=0 finalBigTileNum=0 finalSmallTileNum=1 tileDataNum=64 "
_FIELDS += "smallTailDataNum=64 bigTailDataNum=0 tailBlockNum=0"
CALLS = {
    "GET /healthz": None,
    "GET /v1/ops": None,
    "GET /v1/platforms": None,
    "GET /v1/platforms/Ascend910B2": None,
    "POST /v1/plan": _PLAN,
    "POST /v1/plan/batch": {"requests": [_PLAN, {"op": "none"}]},
    "POST /v1/check": {"fields": _FIELDS, "shape": [200], "dtype": "float16", "block_dim": 2},
    "POST /v1/simulate": _PLAN,
    "POST /v1/estimate": _PLAN,
    "POST /v1/generate": {"requests": [_PLAN]},
}


def parameters(function):
    """Each parameter's name, kind and default, in order."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found]


def members(kind):
    names = {name for base in kind.__mro__[:-1] if base.__module__ != "builtins" for name in vars(base)}
    names |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    public = sorted(name for name in names if not name.startswith("_"))
    return {
        name: parameters(member) if inspect.isfunction(member := getattr(kind, name, None)) else []
        for name in public
        if kind.__name__ != "Plan" or name not in INTERNAL
    }


def describe(value):
    if inspect.isclass(value):
        # Users make these classes themselves, and are only handed the others.
        is_made = value.__name__ in ("Platform", "TensorSpec", "TilingError", "Finding", "Struct")
        made = parameters(value) if is_made else []
        return {"module": value.__module__, "parameters": made, "members": members(value)}
    if inspect.isfunction(value):
        return {"module": value.__module__, "parameters": parameters(value), "members": {}}
    return {"module": None, "parameters": [], "members": {}}


def exports():
    modules = {name: import_module(name) for name in MODULES}
    return {
        f"{path}:{name}": describe(getattr(module, name))
        for path, module in modules.items()
        for name in module.__all__
    }


def commands():
    """The flags of each command, and its arguments by their place."""
    from app.cli.main import app

    def words(command):
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        flags = [flag for p in command.params if p not in arguments for flag in p.opts + p.secondary_opts]
        return sorted(flags) + [f"argument {place}" for place in range(len(arguments))]

    root = typer.main.get_command(app)
    return {"": words(root)} | {name: words(command) for name, command in root.commands.items()}


def key_paths(value, path=""):
    """The keys of a JSON value, as dotted paths. Struct fields and file names are data, not keys."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict) or path.endswith(("fields.", "files.")):
        return set()
    return {found for key, item in value.items() for found in (path + key, *key_paths(item, f"{path}{key}."))}


def routes():
    """Every route, the keys that its body takes, and the keys of its reply to one call."""
    from app.main import app

    found = {}
    with TestClient(app) as client:
        document = client.get("/openapi.json").json()
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
                name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
                schema = document["components"]["schemas"].get(name, body.get("schema", {}))
                found[f"{method.upper()} {path}"] = sorted(schema.get("properties", ()))
        for call, body in CALLS.items():
            reply = client.request(*call.split(), json=body)
            assert reply.status_code == 200, reply.text
            found[f"reply to {call}"] = sorted(key_paths(reply.json()))
    return found
