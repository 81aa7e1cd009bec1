import shutil

import pytest


@pytest.fixture
def run(lab):
    """Runs a campaign once per agent and profile, and gives its trials with what each agent printed."""
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")

    def run(spec, isolation="sandbox", exit_code=0):
        spec = {"isolation": isolation, "task": {}, "controls": 1, "repeats": 1, **spec}
        trials = lab.run(spec, exit_code=exit_code)["trials"]
        return [trial | {"said": lab.stored(trial["id"]).artifacts.stdout.decode()} for trial in trials]

    return run
