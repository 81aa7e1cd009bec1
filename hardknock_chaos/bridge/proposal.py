"""A caller's patch, and the name under which it is tested."""

import hashlib
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Proposal:
    """A patch that has been admitted, with the reason why its author expects it to help."""

    patch: bytes
    hypothesis: str | None = None

    def name(self, *, is_trusted: bool) -> str:
        """Its name as a candidate, by which its lessons remember whether their author had seen a grader."""
        return f"{'trusted-' if is_trusted else ''}patch-{hashlib.sha256(self.patch).hexdigest()[:12]}"


def is_from_an_untrusted_caller(name: str | None) -> bool:
    return re.fullmatch(r"patch-[0-9a-f]{12}", name or "") is not None
