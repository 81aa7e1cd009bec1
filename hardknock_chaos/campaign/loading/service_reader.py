"""Checks that a service has one form, and only that form's options."""

from collections.abc import Mapping

from hardknock_chaos.campaign.loading.annotations import keys_of
from hardknock_chaos.campaign.loading.builder import spelled
from hardknock_chaos.campaign.model.services import FORMS, FORMS_BY_OPTION, Service, protocols_of
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.errors import did_you_mean
from hardknock_chaos.faults.base import Target
from hardknock_chaos.protocols.recognise import PROTOCOLS


def read_target(service: Node, mistakes: Mistakes) -> Target | None:
    """What faults can know of the service, whatever else is wrong with it."""
    forms = [form for form in FORMS if service.has(form)]
    if len(forms) != 1:
        is_mapping = isinstance(service.value, dict) or service.is_null
        # An unknown key is reported anyway, and is likely the form that was meant.
        if forms or (is_mapping and service.entries.keys() <= keys_of(Service).keys()):
            cause = f"the service '{service.label}' has {' and '.join(forms) or 'no form'}"
            mistakes.add(service.line, cause, f"Give it exactly one of: {', '.join(FORMS)}.")
        return None
    form = forms[0]
    for option, takers in FORMS_BY_OPTION.items():
        if service.has(option) and form not in takers:
            fix = f"Remove it: it is only for these forms: {', '.join(takers)}."
            mistakes.add(service[option].line, f"'{option}' has no effect on a {form} service", fix)
    protocol = spelled(service["protocol"].text, PROTOCOLS)
    if protocol and protocol not in (spoken := protocols_of(form)):
        fix = f"Write {' or '.join(spoken)}, or leave it out." if spoken else "Leave it out."
        mistakes.add(service["protocol"].line, f"a {form} service cannot speak {protocol}", fix)
    return Target(form, protocol, service["auth"].has("secret_env"))


def check_fallback(service: Node, targets: Mapping[str, Target | None], mistakes: Mistakes) -> None:
    named = service["fallback"]
    if named.is_null or not named.text:
        return
    others = [name for name in targets if name != service.label]
    if named.text not in others:
        is_itself = named.text == service.label
        cause = "a service cannot be its own fallback" if is_itself else f"unknown service '{named.text}'"
        fix = did_you_mean(named.text, others) if others else "Add the other service under `services`."
        mistakes.add(named.line, cause, fix)
        return
    own, its = targets.get(service.label), targets[named.text]
    if own and its and _speaks(own) and not _speaks(own) & _speaks(its):
        cause = f"the fallback '{named.text}' does not speak the protocol of '{service.label}'"
        mistakes.add(named.line, cause, "Name an HTTP or stdio service that takes the same requests.")


def _speaks(target: Target) -> set[str]:
    spoken = protocols_of(target.form)
    return {each for each in spoken if target.protocol in (None, each)}
