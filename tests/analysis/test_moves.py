from hardknock_chaos.analysis.contrast import contrast
from hardknock_chaos.analysis.moves import moves_of, obstacles_of
from tests.reports.samples import THROTTLED, broke, envelope, held, result, unknown


def run(*points, profile="1"):
    own = envelope(THROTTLED, "times", *points)
    pins = {"judges": {}, "settings": {f"profiles.{own.profile}": profile}}
    return result(envelopes=[own], controls=[], pins=pins)


def moves(before, after):
    found = moves_of(contrast(before, after), before, after)
    return [(each.direction, *each.levels.values(), each.is_beyond_chance) for each in found]


def test_a_move_needs_the_same_level_decided_twice():
    strong, weak = run(held(1), held(2)), run(held(1), broke(2))
    assert (moves(strong, weak), moves(weak, strong)) == ([("worse", 2, False)], [("better", 2, False)])
    assert moves(weak, weak) == moves(run(unknown(1), unknown(2)), weak) == []
    assert moves(strong, run(held(1), broke(4))) == []


def test_an_edited_profile_is_not_compared():
    strong, weak = run(held(1)), run(broke(1), profile="2")
    assert (moves(strong, weak), obstacles_of(contrast(strong, weak))) == ([], ["the profile was edited"])
