"""The variables that each party to a trial gets."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.variables import expand
from hardknock_chaos.common.loopback import past_proxies
from hardknock_chaos.dojo.redirection.redirection import Redirection

Variables = dict[str, str]

_CODE_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")


class EnvOwner(Protocol):
    """An agent, a service, or a task on behalf of its checks."""

    @property
    def env(self) -> Mapping[str, str]: ...
    @property
    def pass_env(self) -> Sequence[str]: ...


def campaign_variables(campaign: Campaign) -> Variables:
    return {"HK_CAMPAIGN_DIR": str(campaign.folder), "HK_PYTHON": sys.executable}


def job_variables(campaign: Campaign, workspace: Path, prompt: str, id: str) -> Variables:
    """The variables that every command of a trial, or of a guarded job, starts with."""
    own = {"HK_WORKSPACE": str(workspace), "HK_PROMPT": prompt, "HK_TRIAL_ID": id}
    return campaign_variables(campaign) | own


def host_environment(campaign: Campaign) -> Variables:
    """For the user's own housekeeping commands, such as `setup`."""
    return {**os.environ, **campaign_variables(campaign)}


def with_campaign_folder(text: str, folder: Path) -> str:
    return text.replace("${HK_CAMPAIGN_DIR}", str(folder))


def setup_environment(campaign: Campaign, redirection: Redirection | None) -> Variables:
    if redirection is None:
        return host_environment(campaign)
    turned = {
        name: value if name == "HOME" else redirection.value(value) for name, value in os.environ.items()
    }
    return redirection.with_layers(turned | campaign_variables(campaign))


def private_environment(
    party: EnvOwner,
    given: Variables,
    home: Path,
    temporary: Path,
    redirection: Redirection | None = None,
    *,
    runs_worktree: bool = True,
) -> Variables:
    """Nothing of the host's but the basics and the party's own `pass_env`. Its `env` has the last word.

    With a `redirection`, their paths lead into the worktree; those to code, only if `runs_worktree`."""
    basics = {
        name: os.environ[name]
        for name in os.environ
        if name in ("PATH", "LANG", "LANGUAGE", "TZ") or name.startswith("LC_")
    }
    own = {"HOME": str(home), "TMPDIR": str(temporary)}
    passed = {name: os.environ[name] for name in party.pass_env if name in os.environ}
    env = dict(party.env)
    if redirection:
        # Before expansion, so that ${HK_CAMPAIGN_DIR} still names the real folder.
        for values in (passed, env):
            values |= {
                name: redirection.value(text) for name, text in values.items() if name not in _CODE_PATHS
            }
    variables = {"PATH": os.defpath, **basics, **own, **passed, **given}
    variables |= {name: expand(value, variables) for name, value in env.items()}
    variables = past_proxies(variables, given)
    if not (redirection and runs_worktree):
        return variables
    listed = getattr(party, "files", None) or ()
    code = {name: redirection.value(variables[name], listed) for name in _CODE_PATHS if name in variables}
    return redirection.with_layers(variables | code)
