"""The Python package has no import cycle, and each subpackage imports only lower layers."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "python"
PATHS = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
ALLOWED_IMPORTS = {
    "_tables": set(),
    "_onnx": {"_expressions"},
    "_encoders": {"_tables", "_onnx"},
    "_diagnostics": {"_tables", "_encoders", "_formatting"},
    "_dask": {
        "_diagnostics",
        "_tables",
        "_encoders",
        "_extras",
        "_vectors",
        "_weights",
        "_training_data",
        "_training_view",
    },
    "reference": set(),
}


def find_imports(module):
    """The package's modules that `module` imports, also in functions and for type checking."""
    path = PATHS[module]
    package = ".".join(path.relative_to(SOURCE).parent.parts)
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                name = f"{parent}.{alias.name}"
                names.add(name if name in PATHS or name == "belrs._core" else parent)
    return names & PATHS.keys()


def get_layer(module):
    return module.removeprefix("belrs.").split(".")[0]


IMPORTS = {module: find_imports(module) for module in PATHS}


def test_imports_have_no_cycle():
    order = list(TopologicalSorter(IMPORTS).static_order())  # Raises CycleError.
    assert order.index("belrs._tables") < order.index("belrs._dask") < order.index("belrs._base")


@pytest.mark.parametrize("layer", ALLOWED_IMPORTS)
def test_subpackage_imports_only_lower_layers(layer):
    modules = [module for module in IMPORTS if get_layer(module) == layer]
    imported = {get_layer(name) for module in modules for name in IMPORTS[module]}
    assert imported - ALLOWED_IMPORTS[layer] == {layer}


def test_reference_is_not_imported():
    importers = [name for name in IMPORTS if "reference" in map(get_layer, IMPORTS[name])]
    assert set(map(get_layer, importers)) == {"reference"}
