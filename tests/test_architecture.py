"""The rules of the layout that import-linter cannot check."""

import ast
from collections import Counter
from pathlib import Path

import pytest

import neuromultiscale as nms

PACKAGE = Path(nms.__file__).parent
TREES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")
}
NODES = [(path, node) for path, tree in TREES.items() for node in ast.walk(tree)]
NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name not in NAMED_TUPLE


@pytest.mark.parametrize(
    "name", [n for n in nms.__all__ if n.endswith(("Regressor", "Classifier"))]
)
def test_an_estimator_has_few_ancestors(name):
    ours = [kind for kind in getattr(nms, name).__mro__ if "neuromultiscale" in kind.__module__]
    assert 1 < len(ours) <= 5


def test_no_class_name_is_used_twice():
    counts = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_private_name_is_imported():
    imports = [(path, node) for path, node in NODES if isinstance(node, ast.ImportFrom)]
    assert [
        (path, n.name) for path, node in imports for n in node.names if is_private(n.name)
    ] == []


def test_a_private_attribute_of_another_object_is_one_that_the_same_file_defines():
    foreign = []
    for path, tree in TREES.items():
        nodes = list(ast.walk(tree))
        defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and is_private(node.attr):
                if ast.unparse(node.value) in ("self", "cls", "super()"):
                    continue
                if node.attr not in defined:
                    foreign.append((str(path), node.attr))
    assert foreign == []


def test_no_model_is_typed_any():
    arguments = [(path, node) for path, node in NODES if isinstance(node, ast.arg)]
    assert [path for path, node in arguments if ast.unparse(node) == "model: Any"] == []
