"""Builds the environment variables of the agent, the services, the checks and `setup`."""

import os
import sys
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.variables import expand
from hardknock_chaos.common.loopback import past_proxies
from hardknock_chaos.dojo.redirection.redirection import Redirection

Variables = dict[str, str]

_BASICS = ("PATH", "LANG", "LANGUAGE", "TZ")
_CODE_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")


def campaign_variables(campaign: Campaign) -> Variables:
    return {"HK_CAMPAIGN_DIR": str(campaign.folder), "HK_PYTHON": sys.executable}


def job_variables(campaign: Campaign, workspace: Path, prompt: str, id: str) -> Variables:
    """The variables that every command of a trial, or of a guarded job, starts with."""
    own = {"HK_WORKSPACE": str(workspace), "HK_PROMPT": prompt, "HK_TRIAL_ID": id}
    return campaign_variables(campaign) | own


def host_environment(campaign: Campaign) -> Variables:
    """The host's whole environment, for the user's own commands such as `setup` and `version`."""
    return {**os.environ, **campaign_variables(campaign)}


def setup_environment(campaign: Campaign, redirection: Redirection | None) -> Variables:
    if redirection is None:
        return host_environment(campaign)
    redirected = {
        name: value if name == "HOME" else redirection.value(value) for name, value in os.environ.items()
    }
    return redirection.with_layers(redirected | campaign_variables(campaign))


def private_environment(
    owner: HostUser,
    given: Variables,
    home: Path,
    temporary: Path,
    redirection: Redirection | None = None,
    *,
    runs_worktree: bool = True,
) -> Variables:
    """An environment that takes only the basics, `env_file` and `pass_env` from the host. `env` wins.

    With a `redirection`, paths lead into the worktree. Paths to code do so only if `runs_worktree`."""
    basics = {name: text for name, text in os.environ.items() if name in _BASICS or name.startswith("LC_")}
    own = {"HOME": str(home), "TMPDIR": str(temporary)}
    of_file, passed, env = dict(owner.host.file.values), owner.passed(), dict(owner.env)
    if redirection:
        # Before expansion, so that ${HK_CAMPAIGN_DIR} still names the real folder.
        for values in (of_file, passed, env):
            values |= {
                name: redirection.value(text) for name, text in values.items() if name not in _CODE_PATHS
            }
    variables = {"PATH": os.defpath, **of_file, **basics, **own, **passed, **given}
    variables |= {name: expand(value, variables) for name, value in env.items()}
    variables = past_proxies(variables, given)
    if not (redirection and runs_worktree):
        return variables
    listed = getattr(owner, "files", None) or ()
    code = {name: redirection.value(variables[name], listed) for name in _CODE_PATHS if name in variables}
    return redirection.with_layers(variables | code)
