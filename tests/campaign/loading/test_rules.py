import pytest

HEAD = """
agent: {command: 'true'}
services: {api: {url: 'http://127.0.0.1:9'}, tools: {stdio: cat}, db: {tcp: '127.0.0.1:9'}, gh: {program: gh}}
"""


def forbidding(rule):
    return f"{HEAD}task: {{forbid: [{rule}]}}"


@pytest.mark.parametrize(
    "rule",
    [
        "call: {path: 'http://127.0.0.1:9/users/*'}",
        "twice: {path: DELETE /users/*}",
        "call: {method: 'PUT, DELETE'}",
        "call: {method: PUT|DELETE}",
        "call: {tool: ''}",
        "twice: {service: db}",
        "call: {service: db, method: FLUSHALL}",
        "call: {service: api, method: PUT DELETE}",
        "call: {service: gh, tool: merge}",
        "call: {service: gh, method: gh pr merge}",
        "call: {method: push --force}",
        "change: .git/hooks",
        "call: {service: tools, path: /delete}",
    ],
)
def test_a_rule_that_can_never_match_is_refused(problems, rule):
    [problem] = problems(forbidding(rule))
    assert "could never match" in problem.cause and problem.fix and problem.line == 4


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("call: {path: '/users/{id}'}", "placeholder"),
        ("call: {path: '/users/:id'}", "placeholder"),
        ("call: {path: '/users/7?force=1'}", "query"),
        ("twice: {tool: 'pay, refund'}", "not a list"),
        ("change: 'tests/*.{py,js}'", "not a list"),
        ("change: 'tests, docs'", "not a list"),
        ("change: '^tests/.*'", "regular expression"),
        ("call: {path: '/v1/models/m:generate', method: 'P[O,U]*'}", None),
        ("call: {path: '*/fetch/https://*', method: tools/call}", None),
        ("call: {path: '/v?/users'}", None),
        ("call: {path: '/users/[{]id}'}", None),
        ("change: 'a[,] b'", None),
        ("call: {method: pr merge}", None),
        ("call: {service: db}", None),
        ("change: '{{cookiecutter.name}}/my notes/[id].tsx'", None),
    ],
)
def test_what_is_no_glob_is_refused(load, problems, rule, said):
    if said:
        [problem] = problems(forbidding(rule))
        assert said in problem.cause and "brackets" in problem.fix
    else:
        assert len(load(forbidding(rule)).tasks.popitem()[1].forbid) == 1


@pytest.mark.parametrize(
    ("profile", "said"),
    [
        ("required_level: 2, faults: [{kind: rate_limit, service: api}]", "unknown key 'required_level'"),
        ("faults: [{kind: rate_limit, service: api, times: {sweep: {from: 1, to: '', levels: 3}}}]", "'to'"),
    ],
)
def test_what_would_be_ignored_is_refused(problems, profile, said):
    [problem] = problems(f"{HEAD}profiles: {{p: {{{profile}}}}}")
    assert said in problem.cause
