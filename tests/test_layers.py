"""Imports follow the layer order and form no cycle, in the crate and in the package."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("error", "registry", "rng", "parallel", "math", "linalg", "simd"),
    *("data", "objective", "validation", "optimize", "preprocess", "learner", "stacking"),
    *("feature_search", "model", "bel", "train", "estimators", "python"),
]
LEARNERS = {("learner", name) for name in ("linear", "kernel_ridge", "gbdt")}

COMMENT_OR_LITERAL = r"""//.*|'\\?"'|"(?:\\[\s\S]|[^"\\])*\""""
# Both rely on rustfmt, which closes a top-level item at the start of a line.
TEST_ITEM = r"(?m)^#\[cfg\(test\)\]\n(?:#.*\n)*(?:.*;$|[\s\S]*?^\}.*)"
INLINE_MODULE = r"(?m)^(?:pub\S* )?mod \w+ \{[\s\S]*?^\}"
USE = r"(pub\S* )?\buse ([^;<]+);"


def read_rust_modules(directory):
    """Map each non-test file's module path to its code, without comments, literals and tests."""
    modules, pending = {}, [((), directory / "lib.rs")]
    for module, path in pending:
        code = re.sub(COMMENT_OR_LITERAL, "", path.read_text(encoding="utf-8"))
        code = re.sub(TEST_ITEM, "", code)
        code = re.sub(INLINE_MODULE, lambda match: re.sub(r"(?<!:)super::", "", match[0]), code)
        modules[module] = code
        for name in re.findall(r"\bmod (\w+);", code):
            stem = directory.joinpath(*module, name)
            file = stem.with_suffix(".rs")
            pending.append(((*module, name), file if file.exists() else stem / "mod.rs"))
    return modules


def parse_use_tree(tree):
    """Yield each bound name and its path: `a::{b, c as d}` gives (b, [a, b]) and (d, [a, c])."""
    prefixes, path = [[]], []
    for name, alias, delimiter in re.findall(r"(\w+|\*)(?: as (\w+))?|([{},])", tree + ","):
        if name:
            path = [*(path or prefixes[-1]), *([name] if name != "self" else [])]
            bound_name = alias or name.replace("self", "".join(path[-1:]))
            continue
        if delimiter == "{":
            prefixes.append(path)
        elif path:
            yield bound_name, path
        if delimiter == "}":
            prefixes.pop()
        path = []


def build_rust_graph(directory):
    """Map each module to the modules that define the names it uses."""
    modules = read_rust_modules(directory)
    imports = {
        module: [
            (bool(visibility), name, path)
            for visibility, tree in re.findall(USE, code)
            for name, path in parse_use_tree(tree)
        ]
        for module, code in modules.items()
    }

    def resolve_path(module, path):
        if not path:
            return module
        first, *rest = path
        child = (*module, first)
        target = {"crate": (), "super": module[:-1], "self": module}.get(first, child)
        if target in modules:
            return resolve_path(target, rest)
        for _, name, imported in imports[module]:
            if name == first != imported[0]:
                return resolve_path(module, imported + rest)
        return module

    graph = {}
    for module, code in modules.items():
        paths = [path for is_export, _, path in imports[module] if not is_export]
        paths += [p.split("::") for p in re.findall(r"\w+(?:::\w+)+", re.sub(USE, "", code))]
        graph[module] = {resolve_path(module, path) for path in paths} - {module}
    return graph


def build_python_graph(directory):
    """Map each module to the package's modules that it imports, in any scope."""
    files = {
        ".".join(path.relative_to(directory.parent).with_suffix("").parts): path
        for path in directory.rglob("*.py")
    }
    graph = {name.removesuffix(".__init__"): set() for name in [*files, "belrs._core"]}
    for name, path in files.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                members = [f"{base}.{alias.name}" for alias in node.names]
                imported |= {member if member in graph else base for member in members}
        graph[name.removesuffix(".__init__")] = imported & graph.keys()
    return graph


def find_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def list_edges(graph):
    return sorted((source, target) for source in graph for target in graph[source])


@pytest.fixture(scope="module")
def rust_graph():
    return build_rust_graph(ROOT / "src")


@pytest.fixture(scope="module")
def python_graph():
    return build_python_graph(ROOT / "python" / "belrs")


def test_rust_modules_import_only_earlier_layers(rust_graph):
    assert {module[0] for module in rust_graph if module} <= set(LAYERS)
    edges = [(source, target) for source, target in list_edges(rust_graph) if source and target]
    assert ("python", "train") in {(source[0], target[0]) for source, target in edges}
    assert [(a, b) for a, b in edges if LAYERS.index(a[0]) < LAYERS.index(b[0])] == []


def test_learners_do_not_import_each_other(rust_graph):
    assert rust_graph.keys() >= LEARNERS
    assert [(a, b) for a, b in list_edges(rust_graph) if len({a[:2], b[:2]} & LEARNERS) == 2] == []


def test_rust_files_have_no_import_cycle(rust_graph):
    assert find_cycle(rust_graph) == []


def test_python_modules_have_no_import_cycle(python_graph):
    assert find_cycle(python_graph) == []


def test_package_does_not_import_reference(python_graph):
    prefix = "belrs.reference"
    importers = {source for source, target in list_edges(python_graph) if target.startswith(prefix)}
    assert prefix in importers
    assert [module for module in importers if not module.startswith(prefix)] == []


@pytest.mark.parametrize(
    ("code", "has_cycle"),
    [
        ("use super::a::A;", True),
        ("use crate::{Alias, outer::{self, b}};", True),
        ("fn f() { crate::outer::A::new(); }", True),
        ("use crate::outer;\nfn f(a: outer::A) {}", True),
        ("pub use super::a::A;", False),
        ("// use super::a::A;", False),
        ("#[cfg(test)]\nmod tests {\n    use crate::outer::A;\n}", False),
    ],
)
def test_checker_finds_rust_cycle(tmp_path, code, has_cycle):
    (tmp_path / "outer").mkdir()
    (tmp_path / "lib.rs").write_text("mod outer;\npub use outer::A as Alias;")
    (tmp_path / "outer/mod.rs").write_text("mod a;\nmod b;\npub use a::A;\npub use b::B;")
    (tmp_path / "outer/a.rs").write_text("use super::B;")
    (tmp_path / "outer/b.rs").write_text(code)
    expected = {("outer", "a"), ("outer", "b")} if has_cycle else set()
    assert set(find_cycle(build_rust_graph(tmp_path))) == expected


def test_checker_finds_python_cycle_through_function_import(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "a.py").write_text("from package.b import f")
    (package / "b.py").write_text("def f():\n    from . import a")
    assert set(find_cycle(build_python_graph(package))) == {"package.a", "package.b"}
