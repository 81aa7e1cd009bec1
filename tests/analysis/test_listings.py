import random

from hardknock_chaos.analysis.listings import differences, holds, listing_of


def test_listings_of_any_detail_cover_each_change_and_nothing_else():
    draw = random.Random(1)
    for _ in range(200):
        paths = ["/".join([*draw.choices("abc", k=draw.randrange(4)), f"{at}.py"]) for at in range(30)]
        changed = draw.sample(paths, draw.randrange(3))
        before = [(path, "1") for path in paths if path not in changed[1:]]
        after = [(path, "2" if path in changed else "1") for path in paths]
        listings = [listing_of(each, draw.randrange(1, 35), paths[:3]) for each in (before, after)]
        found = [entry for entry, _ in differences(*listings)]
        assert all(any(holds(entry, path) for entry in found) for path in changed)
        assert all(any(holds(entry, path) for path in changed) for entry in found)
        assert set(changed[:1]).intersection(paths[:3]) <= set(found)
