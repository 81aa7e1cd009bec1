"""Baselines of formats 2 and 3, of one campaign whose agent has since come to make ten calls for one."""

import shutil
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(("format", "exit_code"), [(2, 0), (3, 1)])
def test_only_format_3_guards_spending_and_the_gate_says_so(lab, format, exit_code):
    shutil.copytree(Path(__file__).with_name("format-3"), lab.folder, dirs_exist_ok=True)
    file = lab.folder / "campaign.yaml"
    file.write_text(file.read_text().replace("CALLS: 1", "CALLS: 10"))
    result = lab.run(file, "--baseline", f"baseline-{format}.json", exit_code=exit_code)
    assert result["gate"]["guards_spending"] == (format == 3)
    assert ("spending_unguarded" in [each["code"] for each in result["caveats"]]) == (format == 2)
