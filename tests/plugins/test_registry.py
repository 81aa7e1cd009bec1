"""The loader: what it finds, and what it says of a plugin that is broken."""

import sys
import tomllib
from importlib.metadata import distribution, entry_points

import pytest

from hardknock_chaos.common import registry
from hardknock_chaos.errors import UsageError
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.latency import Latency
from hardknock_chaos.faults.registry import FAULTS
from hardknock_chaos.protocols.recognise import PROTOCOLS
from hardknock_chaos.reflexes.registry import STRATEGIES
from tests.plugins.parts import declare
from tests.support import ROOT

MODULE = """
from hardknock_chaos.plugins import Fault

class Unfinished(Fault):
    kind: str = "odd"

class Odd(Unfinished):
    def strike(self, call, context):
        return None

class Other(Odd):
    kind: str = "other"
"""


@pytest.fixture
def faults(tmp_path, monkeypatch):
    """A new registry of faults, which has the packages that the test declares in `tmp_path`."""
    assert FAULTS.usable  # The real registry is filled first, or it would keep the test's packages.
    (tmp_path / "odd_faults.py").write_text(MODULE)
    (tmp_path / "odd_exit.py").write_text("raise SystemExit('no licence')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_installed", entry_points)
    yield registry.Registry("faults", "fault", Fault, lambda fault: fault.model_fields["kind"].default)
    sys.modules.pop("odd_faults", None)


def test_the_installed_entry_points_are_those_of_pyproject():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    installed = distribution("hardknock-chaos").entry_points
    found = {group: {each.name: each.value for each in installed.select(group=group)} for group in declared}
    assert found == declared, "Install again, with `pip install --editable .`"


def test_built_in_ones_keep_their_order():
    assert list(PROTOCOLS.usable) == ["http", "mcp", "openai", "anthropic", "gemini", "bedrock"]
    for group in (FAULTS, STRATEGIES, PROTOCOLS):
        assert [each.sort_order for each in group.usable.values()] == list(range(1, len(list(group)) + 1))


def test_a_plugin_is_imported_only_when_needed_and_comes_after_the_built_in_ones(faults, tmp_path):
    declare(tmp_path, "odd", {"hardknock_chaos.faults": {"odd": "odd_faults:Odd"}}, "2.1")
    assert (faults["latency"], faults.plugin("latency"), faults.plugin("odd")) == (Latency, None, "odd 2.1")
    assert "odd_faults" not in sys.modules
    assert list(faults.usable) == [*FAULTS.usable, "odd"]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("odd_nothing:Odd", "cannot be imported (ModuleNotFoundError: No module named 'odd_nothing')"),
        ("odd_faults:Even", "cannot be imported (AttributeError"),
        ("odd_exit:Odd", "cannot be imported (SystemExit: no licence)"),
        ("odd_faults", "is not a subclass of hardknock_chaos.plugins.Fault"),
        ("hardknock_chaos.plugins:Dialect", "is not a subclass of hardknock_chaos.plugins.Fault"),
        ("odd_faults:Unfinished", "lacks the method strike"),
        ("odd_faults:Other", "calls itself 'other', and its entry point must have the same name"),
    ],
)
def test_a_broken_plugin_is_named_and_left_out(faults, tmp_path, target, words):
    declare(tmp_path, "odd-package", {"hardknock_chaos.faults": {"odd": target}})
    with pytest.raises(UsageError) as raised:
        faults["odd"]
    assert f"the fault 'odd' of odd-package 1.0 is broken: {target} {words}" in raised.value.cause
    assert raised.value.fix == "Repair, upgrade or uninstall odd-package."
    assert faults.usable == FAULTS.usable


def test_a_clash_names_both_packages_and_displaces_no_built_in_fault(faults, tmp_path):
    declare(
        tmp_path, "one", {"hardknock_chaos.faults": {"odd": "odd_faults:Odd", "latency": "odd_faults:Odd"}}
    )
    declare(tmp_path, "two", {"hardknock_chaos.faults": {"odd": "odd_faults:Odd"}})
    assert faults.flaw("odd").cause == "one 1.0 and two 1.0 each have a fault named 'odd'"
    assert "and one 1.0 each have a fault named 'latency'" in faults.flaw("latency").cause
    assert faults.usable == FAULTS.usable


@pytest.mark.parametrize("entries", [{}, {"latency": "hardknock_chaos.faults.moved:Latency"}])
def test_stale_metadata_of_an_editable_install_says_to_install_again(faults, tmp_path, entries):
    declare(tmp_path, "hardknock-chaos", {"hardknock_chaos.faults": entries})
    with pytest.raises(UsageError, match="pip install --editable"):
        faults.get("latency")
