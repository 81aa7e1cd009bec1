"""The forms in which variables are stored: in pins, to show a change, and in a cassette, to be used again."""

from collections.abc import Callable, Collection, Iterator, Mapping

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.recorded import (
    key_in_file,
    key_of_pin,
    restored,
    without_other_paths,
    without_own_folders,
)
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import names_in
from hardknock_chaos.redaction.redactor import REDACTED, Redactor
from hardknock_chaos.redaction.sensitivity import Sensitivity, label_of, may_hold_a_secret, sensitivity_of
from hardknock_chaos.redaction.variables import (
    hidden,
    is_a_url,
    sensitivity_in_a_file,
    sensitivity_when_passed,
    url_without_secrets,
)
from hardknock_chaos.trial.environment.secrets import passed_secrets

_MAX_PINNED = 2000


class StoredVariables:
    """A campaign's variables in forms that are safe to store."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._secrets = passed_secrets(campaign)
        self._redactor = Redactor(self._secrets)

    def pins(self, owner: HostUser, env: Mapping[str, str] = {}) -> dict[str, str]:
        """What it gets from the host, and `env`. Any change shows, except that of a credential."""
        passed = owner.passed()
        pins = {name: self._own_pin(owner, name, name, passed.get(name, "")) for name in owner.pass_env}
        for name, key, value in self._of_the_file(owner):
            # An agent that loads the file may let it win over what is passed.
            pins[f"env_file.{name}" if name in passed else name] = self._own_pin(owner, name, key, value)
        if owner.env_file:  # Runs are compared only in the variables that both have.
            pins["env_file"] = digest(sorted(owner.host.file.values))
        return pins | {name: self._pin(owner, name, name, value) for name, value in env.items()}

    def for_a_cassette(
        self, owner: HostUser, credentials: Collection[str], is_recorded: Callable[[str], bool]
    ) -> dict[str, str]:
        """What it gets from the host, with no secret and no path of this machine.

        `credentials` name the variables that a request has shown to be secrets. `is_recorded` says whether
        the cassette has a text already."""
        known, names = owner.host.variables, [*owner.pass_env]
        if isinstance(owner, Service):
            names += [*names_in(owner.url or owner.tcp or ""), owner.auth.secret_env or ""]
        entries = [(name, name, known[name]) for name in names if name in known]
        kept = {key_in_file(owner.env_file, self._campaign.folder): ""} if owner.env_file else {}
        for name, key, value in (*entries, *self._of_the_file(owner)):
            is_opaque = len(value.split()) == 1 and may_hold_a_secret(value) and not is_recorded(value)
            is_suspect = name in credentials or (is_opaque and bool(sensitivity_when_passed(name, value)))
            text = self._without_secrets(name, value, is_suspect=is_suspect)
            kept[key] = without_other_paths(self._without_own_folders(text))
            pin = self._own_pin(owner, name, key, value)
            elsewhere = self._pin(owner, name, key, restored(name, kept[key], self._campaign.folder))
            if pin.startswith(REDACTED[:-1]) and (pin != elsewhere or "<hk:" in kept[key]):
                kept[key_of_pin(key)] = pin
        return kept

    def _without_secrets(self, name: str, value: str, *, is_suspect: bool) -> str:
        if is_a_url(value):
            others = Redactor({each: rating for each, rating in self._secrets.items() if each != value})
            return others.labelled(url_without_secrets(name, value), label_of)
        least = Sensitivity.UNSURE if is_suspect else Sensitivity.ORDINARY
        if sensitivity := max(least, self._secrets.get(value, sensitivity_in_a_file(name, value))):
            return hidden(value, sensitivity)
        return self._redactor.labelled(value, label_of)

    def _own_pin(self, owner: HostUser, name: str, key: str, value: str) -> str:
        """A value that a cassette has made up for is pinned as the real one was."""
        pin = self._pin(owner, name, key, value)
        is_made_up = key.removesuffix(f" {name}") in owner.host.lacking
        return owner.host.recorded.get(key_of_pin(key), pin) if is_made_up else pin

    def _pin(self, owner: HostUser, name: str, key: str, value: str) -> str:
        sensitivity = max(sensitivity_of(name, value), self._secrets.get(value, Sensitivity.ORDINARY))
        if key != name and sensitivity == Sensitivity.CREDENTIAL and is_a_url(value):
            return label_of(url_without_secrets(name, value))
        if isinstance(owner, Agent) and value not in self._secrets:  # Its paths follow it into a worktree.
            value = self._without_own_folders(value)
        return (
            hidden(value, sensitivity)
            if sensitivity or len(value) > _MAX_PINNED
            else self._redactor.text(value)
        )

    def _without_own_folders(self, text: str) -> str:
        return without_own_folders(text, self._campaign.folder, self._campaign.workspace.path)

    def _of_the_file(self, owner: HostUser) -> Iterator[tuple[str, str, str]]:
        """The name, the key in a cassette and the value of each variable of its `env_file`."""
        if file := owner.env_file:
            for name, value in owner.host.file.values.items():
                yield name, key_in_file(file, self._campaign.folder, name), value
