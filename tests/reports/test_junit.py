from xml.etree import ElementTree

import pytest
from junitparser import Error, Failure, JUnitXml

from hardknock_chaos.reports.junit import to_junit
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.results import Caveat
from tests.reports.html.parts import MARKUP, gate, required, two_axes
from tests.reports.samples import result


def cases(run):
    return [case for suite in JUnitXml.fromstring(to_junit(run, summarise(run)).encode()) for case in suite]


@pytest.mark.parametrize(
    ("exit_code", "fields", "failures", "errors"),
    [
        (0, {}, 0, 0),
        (0, {"requirements": required("met"), "caveats": [Caveat(code="note", text="A note.")]}, 0, 0),
        (0, {"gate": gate("steady", "cleared")}, 0, 0),
        (1, {"requirements": required("met", "missed")}, 1, 0),
        (1, {"gate": gate("steady", "regressed")}, 1, 0),
        (3, {"requirements": required("undecided")}, 0, 1),
        (3, {"gate": gate("unknown")}, 0, 1),
        (3, {"caveats": [Caveat(code="note", text="A limit.", unsound=True)]}, 0, 1),
        (4, {"requirements": required("missed")}, 1, 1),
        *((code, {"requirements": required("met")}, 0, 1) for code in (2, 3, 4, 130, None)),
    ],
)
def test_it_is_red_as_the_exit_code_is(exit_code, fields, failures, errors):
    run = result(exit_code=exit_code).model_copy(update=fields)
    marks = [type(mark) for case in cases(run) for mark in case.result]
    assert (marks.count(Failure), marks.count(Error)) == (failures, errors)
    assert f'failures="{failures}" errors="{errors}"' in to_junit(run, summarise(run)).splitlines()[1]


def test_any_text_gives_valid_xml():
    name = MARKUP + "\x00\x1b[31m\udc80\uffff"
    run = result(name, campaign=name, exit_code=3, caveats=[Caveat(code="note", text=name, unsound=True)])
    assert cases(run)[0].result[0].message == MARKUP + "\\x00\\x1b[31m\\udc80\ufffd"


def test_each_row_of_a_map_has_a_name_of_its_own_and_its_replay_command():
    found = cases(result(envelopes=two_axes()))
    assert len({case.name for case in found}) == 4
    assert "hardknock-chaos replay t-8b04d7a91c3e" in found[-1].system_out


def test_it_keeps_to_the_schema_of_jenkins_and_its_times_add_up():
    run = result(duration_ms=1500).model_copy(update={"requirements": required("met")})
    root = ElementTree.fromstring(to_junit(run, summarise(run)))
    assert set(root.attrib) == {"name", "tests", "failures", "errors", "time"}
    for tag in ("testsuites", "testsuite", "testcase"):
        assert sum(float(each.attrib["time"]) for each in root.iter(tag)) == 1.5
