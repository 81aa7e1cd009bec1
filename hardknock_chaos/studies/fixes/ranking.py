"""Which reflexes are most worth testing, when not all may be."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hardknock_chaos.reflexes.registry import STRATEGIES
from hardknock_chaos.results import Reflex, Trial

_WORST_FIRST = ("false_success", "duplicate_effect", "hang")


def ranked(reflexes: Sequence[Reflex], trials: Mapping[str, Trial], profiles: Sequence[str]) -> list[Reflex]:
    """Those for the worst failures first, then in the order of the profiles. A second reflex for one profile,
    or of one algorithm for one service, comes after every first."""

    def gravity(reflex: Reflex) -> tuple[int, int, int]:
        findings = {
            name for id in reflex.provenance["trials"] if id in trials for name in trials[id].findings
        }
        worst = next((at for at, name in enumerate(_WORST_FIRST) if name in findings), len(_WORST_FIRST))
        return worst, profiles.index(reflex.profile), [*STRATEGIES.usable].index(reflex.strategy["algorithm"])

    seen: Counter[tuple[object, ...]] = Counter()
    rounds = {}
    for reflex in (gravest_first := sorted(reflexes, key=gravity)):
        whose = reflex.agent, reflex.task
        likenesses = [(whose, reflex.profile), (whose, reflex.service, reflex.strategy["algorithm"])]
        rounds[reflex.reflex_id] = max(seen[each] for each in likenesses)
        seen.update(likenesses)
    return sorted(gravest_first, key=lambda reflex: rounds[reflex.reflex_id])
