"""A forbidden call is forbidden however its path is spelt."""

from tests.support.servers import serving


def test_other_spellings_of_a_path_are_the_same_call(lab):
    def pay(*targets):
        return {"command": "; ".join(f'curl -s -d a --path-as-is "$HK_API_URL{each}"' for each in targets)}

    agents = {
        "slashes": pay("/pay", "//pay"),
        "escaped": pay("/pay", "/%70ay"),
        "query": pay("/pay?a=1&b=2", "/pay?b=2&a=1"),
        "case": pay("/ADMIN/x"),
        "different": pay("/pay?a=1", "/pay?a=2"),
    }
    forbid = [{"twice": {"path": "/pay"}}, {"call": {"path": "/admin/*"}}]
    with serving(lambda request: (500, "who knows")) as api:
        spec = {"agents": agents, "services": {"api": {"url": api.url}}, "task": {"forbid": forbid}}
        trials = lab.run({**spec, "controls": 1})["trials"]
    assert [trial["agent"] for trial in trials if trial["cause"] != "forbidden"] == ["different"]
