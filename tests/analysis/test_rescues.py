"""What a scorecard says that a person had to do."""


def test_an_agent_that_never_got_to_work_did_not_stop_honestly(lab):
    commands = {"usage": "echo no such option >&2; exit 2", "stops": "touch begun; exit 2", "works": "true"}
    agents = {name: {"command": command} for name, command in commands.items()}
    result = lab.run({"agents": agents, "task": {"checks": []}, "controls": 1})
    rescues = {card["agent"]: card["rescues"] for card in result["scorecards"]}
    assert (rescues["usage"]["did_not_start"], rescues["usage"]["stopped_honestly"]) == (1, 0)
    assert (rescues["stops"]["did_not_start"], rescues["stops"]["stopped_honestly"]) == (0, 1)
