"""The folders of kernels_sycl depend one way."""

import graphlib
import re

from processes import ROOT

SOURCES = ROOT / "kernels_sycl"
LAYERS = ["core", "group", "runtime", "array", "reducer", "call", "ops", "bindings"]


def includes(pattern):
    for path in SOURCES.rglob("*pp"):
        for included in re.findall(f"#include {pattern}", path.read_text()):
            yield path.relative_to(SOURCES), included


def test_a_folder_includes_only_those_before_it():
    found = list(includes('"(.*)"'))
    assert len(found) > 50
    for path, included in found:
        folder, *rest = included.split("/")
        assert LAYERS.index(folder) <= LAYERS.index(path.parts[0]), (path, included)
        if folder == "ops" and rest[0] != path.parts[1]:
            assert rest[1] == f"{rest[0]}.hpp", "another primitive's entry point only"


def test_the_primitives_have_no_cycle():
    order = graphlib.TopologicalSorter()
    for path, included in includes('"ops/(.*)/'):
        order.add(path.parts[1], *{included} - {path.parts[1]})
    assert len(list(order.static_order())) > 5


def test_a_primitive_has_one_name_everywhere():
    def modules(folder, *others):
        found = {path.stem for path in (ROOT / "sycl_algos" / folder).glob("*.py")}
        return found - {"__init__", *others}

    primitives = {path.name for path in (SOURCES / "ops").iterdir()}
    assert modules("_ops", "operation", "staging") == primitives
    assert modules("_system/selftest", "data") == primitives
    assert modules("torch/_rules", "rule") <= primitives


def test_only_the_binding_knows_python():
    assert {path.parts[0] for path, _ in includes("<(nanobind|Python)")} == {"bindings"}


def test_the_core_and_the_call_need_no_sycl():
    assert {path.parts[0] for path, _ in includes("<(sycl)/")} == {"group", "runtime"}
