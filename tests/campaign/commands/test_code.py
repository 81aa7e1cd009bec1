"""Which edits change the pin of an agent's code."""

import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.scheduler.pins.code import code_hashes
from hardknock_chaos.scheduler.pins.present import snapshot_of

FILES = {
    "run.sh": 'here=$(cd "$(dirname "$0")" && pwd)\n. "$here/lib/retry.sh"\npython "$here/main.py"',
    "lib/retry.sh": "retry() { :; }",
    "main.py": "import os, helper as h\nfrom bot.tools import (\n    search,\n)\nopen('calc.py')",
    "helper.py": "TEXT = Path(__file__).parent / 'prompts' / 'plan.txt'",
    "prompts/plan.txt": "Plan first.",
    "src/bot/__init__.py": "",
    "src/bot/__main__.py": "from .tools import search",
    "src/bot/tools/__init__.py": "",
    "src/bot/tools/search.py": "from ..net import get\nsubprocess.run(['sh', 'lib/retry.sh'])",
    "src/bot/net.py": "",
    "pyproject.toml": '[project.scripts]\nbot = "bot.net:main"',
    "package.json": '{"scripts": {"start": "tsx web/app.ts"}}',
    "web/app.ts": 'import { x } from "./util.js"',
    "web/util.ts": "",
    "calc.py": "def add(a, b): ...",
    "README.md": "",
    "tickets.csv": "",
}
NEVER_CODE = ["calc.py", "README.md", "tickets.csv", "campaign.yaml"]


@pytest.mark.parametrize(
    ("command", "workspace", "deepest"),
    [
        ("timeout 60 ./run.sh tickets.csv", ".", ["src/bot/net.py", "prompts/plan.txt"]),
        ('sh "$HK_CAMPAIGN_DIR/run.sh"', None, ["lib/retry.sh", "helper.py"]),
        (["${HK_PYTHON}", "-m", "bot", "calc.py"], ".", ["lib/retry.sh"]),
        ("uv run --python 3.12 bot calc.py", ".", ["src/bot/net.py"]),
        ("cd src && python -c 'from bot import net' ../calc.py", ".", ["src/bot/net.py"]),
        ("with-secrets --env dev -- python main.py", ".", ["helper.py"]),
        ("python < main.py", ".", ["helper.py"]),
        ('sh -c "$(cat run.sh)"', ".", ["lib/retry.sh"]),
        ("npm start -- calc.py", ".", ["web/util.ts"]),
        ("installed-agent --fix calc.py < tickets.csv", ".", []),
    ],
)
def test_code_counts_and_data_does_not(lab, command, workspace, deepest):
    for name, text in FILES.items():
        lab.write(name, text)
    file = lab.campaign({"agent": {"command": command}} | ({"workspace": workspace} if workspace else {}))

    def pin_after_editing(*names):
        for name in names:
            with (lab.folder / name).open("a") as stream:
                stream.write("\n# edited\n")
        campaign = load_campaign(file)
        return code_hashes(campaign, trio.run(snapshot_of, campaign, []))["agent"]

    pins = [pin_after_editing()]
    assert pin_after_editing(*NEVER_CODE) == pins[0]
    pins += map(pin_after_editing, deepest)
    assert len(set(pins)) == len(pins) and bool(pins[0]) == bool(deepest)
