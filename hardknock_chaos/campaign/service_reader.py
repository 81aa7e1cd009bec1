"""Checks that a service has one form, and only that form's options."""

from typing import get_args

from hardknock_chaos.campaign.annotations import keys_of
from hardknock_chaos.campaign.builder import spelled
from hardknock_chaos.campaign.nodes import Mistakes, Node
from hardknock_chaos.campaign.services import FORMS, FORMS_BY_OPTION, PROTOCOLS_BY_FORM, Service
from hardknock_chaos.faults.base import Target
from hardknock_chaos.protocols.recognise import ProtocolName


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
            fix = f"Remove it: it is for {' and '.join(takers)} services."
            mistakes.add(service[option].line, f"'{option}' has no effect on a {form} service", fix)
    protocol = spelled(service["protocol"].text, get_args(ProtocolName))
    if protocol and protocol not in (spoken := PROTOCOLS_BY_FORM.get(form, (protocol,))):
        fix = f"Write {' or '.join(spoken)}, or leave it out." if spoken else "Leave it out."
        mistakes.add(service["protocol"].line, f"a {form} service cannot speak {protocol}", fix)
    return Target(form, protocol)
