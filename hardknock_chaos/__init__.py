"""Find out how much trouble an AI agent can take, and prove what fixes it.

The public API is the names below and `hardknock_chaos.plugins`. Every other submodule is private.
"""

TYPE_CHECKING = False  # `typing` is slow to import, and the command cannot yet answer a Ctrl-C
if TYPE_CHECKING:
    from hardknock_chaos._version import __version__
    from hardknock_chaos.api import run_campaign
    from hardknock_chaos.errors import CampaignError, HardknockError
    from hardknock_chaos.results import Envelope, Point, Reflex, RunResult, Trial

__all__ = [
    "CampaignError",
    "Envelope",
    "HardknockError",
    "Point",
    "Reflex",
    "RunResult",
    "Trial",
    "__version__",
    "run_campaign",
]

_MODULES = {
    "__version__": "_version",
    "run_campaign": "api",
    "CampaignError": "errors",
    "HardknockError": "errors",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `--help` does not pay for Trio and pydantic.
    from importlib import import_module

    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'results')}"), name)
