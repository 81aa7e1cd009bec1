"""The example campaigns that come with the package."""

from pathlib import Path

from hardknock_chaos.errors import HarnessError

_PACKAGE = Path(__file__).resolve().parent.parent


def examples_folder() -> Path:
    for root in (_PACKAGE / "_demo", _PACKAGE.parent):
        if (root / "campaigns" / "quickstart.yaml").is_file():
            return root / "campaigns"
    raise HarnessError("the examples are missing from this installation", "Install hardknock-chaos again.")
