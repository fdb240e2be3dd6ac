import json
from itertools import takewhile
from secrets import token_hex

import httpx
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from support.deployment import serving
from support.routes import bodies
from support.waiting import until
from treemem import Memory, Unauthorized, Unavailable
from treemem_core.projections.rebuild import rebuild
from treemem_core.runtime import Runtime
from treemem_core.settings import Settings
from treemem_core.store.tables import NAMES

EVERYTHING = {"*": ["read", "write", "erase"]}


def fill(memory, word):
    node = memory.remember(f"{word} plans", task="t", key="k")
    memory.remember(f"{word} new plans", task="t", key="k")
    memory.observe(f"I like {word}", "t", task="t")
    memory.feedback(node.id, "useful")
    memory.snapshot("t", word)
    memory.claim("t", "k").complete(word)
    return node


def test_every_route_with_another_tenant_s_token_neither_shows_nor_changes_anything(deployment):
    """The API logs in as a role that has no rights but those of the tenants' role, which it must take on."""
    owner = deployment.keep_folding().memory()
    node = fill(owner, "zanzibar")
    before = owner.digest(), owner.events(), owner.policy()
    login, password = f"{deployment.name}_api", token_hex(8)
    deployment.sql(
        f"CREATE ROLE {login} LOGIN NOINHERIT PASSWORD '{password}' IN ROLE {deployment.name}_tenant"
    )
    url = make_conninfo(deployment.settings.database_url, user=login, password=password)
    headers = {"Authorization": f"Bearer {deployment.tokens.issue('other', EVERYTHING)}"}
    known = {"space": "alice", "id": node.id, "position": node.position, "to": node.position, "key": "k"}
    known |= {"task": "t", "session": "t", "query": "plans"}

    with (
        Runtime(Settings(**vars(deployment.settings) | {"database_url": url})) as runtime,
        serving(runtime) as address,
        httpx.Client(base_url=address, headers=headers, timeout=120) as http,
    ):
        requests = bodies(http.get("/openapi.json").json(), known)
        # Reads come before and after the writes, so they meet both an empty space and one of that name.
        answers = [(path, http.post(path, json=body)) for _ in range(2) for path, body in requests.items()
                   if path not in ("/v1/settle", "/v1/watch")]  # fmt: skip
        deployment.extract()
        answers.append(("/v1/settle", http.post("/v1/settle", json=requests["/v1/settle"])))
        with http.stream("POST", "/v1/watch", json={"space": "alice", "since": "start"}) as stream:
            lines = stream.iter_lines()
            next(line for line in lines if line == "event: change")
            watched = "".join(takewhile(lambda line: line != "event: position", lines))

    assert len(requests) > 40
    assert "remembered" in watched and "zanzibar" not in watched
    assert [path for path, answer in answers if "zanzibar" in answer.text] == []
    assert {path: a.text for path, a in answers if a.status_code >= 500 or "Postgres refused" in a.text} == {}
    assert {a.status_code for path, a in answers if path == "/v1/append"} == {403}
    assert owner.events()[: len(before[1])] == before[1] and owner.policy() == before[2]
    assert owner.digest(as_of=before[1][-1].position) == before[0]
    assert {event.token_id for event in owner.events()} <= {before[1][0].token_id, None}
    assert owner.get(node.id).text == "zanzibar new plans"


def test_postgres_hides_other_tenants_rows_from_a_query_that_forgets_to_also_after_a_rebuild(deployment):
    deployment.keep_folding()
    for tenant in ("acme", "o'brien \\ 公司"):
        fill(deployment.memory(token=deployment.tokens.issue(tenant)), "x")
        deployment.sql("INSERT INTO vectors VALUES (%s, 'm', 'h', NULL)", tenant)
    deployment.produce(b"not json", key="acme/alice")
    database, tables = (
        deployment.runtime.database,
        sorted(NAMES - {"checkpoints", "embedders", "migrations", "projections", "attempts"}),
    )

    def counts(view):
        with view.read() as connection:
            return {
                table: connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables
            }

    for _ in range(2):
        deployment.fold()
        whole = counts(database) | {"dead_letters": 0, "archives": 0}
        assert whole["nodes"] and whole["history"] and whole["claims"]
        one, other = (counts(database.for_tenant(tenant)) for tenant in ("acme", "o'brien \\ 公司"))
        assert {table: one[table] + other[table] for table in tables} == whole
        assert one["nodes"] == other["nodes"]
        assert not any(counts(database.for_tenant("stranger")).values())
        rebuild(deployment.runtime)

    with deployment.connect() as connection:
        connection.execute(f"SET ROLE {database.role}")
        assert connection.execute("SELECT count(*) FROM nodes").fetchone() == (0,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("ALTER TABLE nodes DISABLE ROW LEVEL SECURITY")


def test_migrate_refuses_a_role_that_could_bypass_the_rules(deployment):
    deployment.sql(f"ALTER ROLE {deployment.name}_tenant BYPASSRLS")

    assert "must be subject to row-level security" in deployment.treemem("migrate", status=1).stderr


def refused(memory):
    try:
        memory.remember("note")
    except Unauthorized as error:
        return str(error)


def test_a_revoked_token_is_refused_by_running_and_by_new_apis_and_other_tokens_are_not(deployment):
    token = deployment.treemem("token", "create", "--tenant", "acme", "--expires", "1h").stdout.strip()
    unlisted = deployment.tokens.issue("acme")
    assert not refused(deployment.memory(token=token))
    (listed,) = json.loads(deployment.treemem("token", "list", "--json").stdout)

    assert "--unlisted" in deployment.treemem("token", "revoke", "0123", status=1).stderr
    deployment.treemem("token", "revoke", listed["id"])

    assert until(lambda: refused(deployment.memory(token=token))) == "the token has been revoked"
    assert not refused(deployment.memory(token=unlisted))
    deployment.treemem("token", "revoke", "-", input=unlisted)
    with serving(deployment.runtime) as second:
        assert all(refused(deployment.memory(token=one, url=second)) for one in (token, unlisted))
    shown = deployment.treemem("token", "list").stdout
    assert shown.startswith(f"{listed['id']}  revoked  acme  *=read,write  until ") and token not in shown


def test_an_api_that_cannot_learn_of_revocations_takes_no_token(deployment, monkeypatch):
    def away(_):
        raise Unavailable("Kafka is away")

    monkeypatch.setattr(deployment.runtime.reader, "read_control", away)
    with pytest.raises(Unavailable, match="which tokens are revoked: Kafka is away"):
        Memory("alice", deployment.url, deployment.token, timeout=0.1).nodes()

    monkeypatch.undo()
    assert deployment.memory().nodes() == []


def test_a_token_s_own_rate_and_its_tenant_s_hold_back_no_other_tenant(deploy, monkeypatch):
    deployment = deploy(max_tenant_requests_per_second=5)
    issue, url = deployment.tokens.issue, f"{deployment.url}/v1/spaces"
    monkeypatch.setattr("treemem_services.api.auth._current_second", lambda: 1)

    def statuses(token, count):
        headers = {"Authorization": f"Bearer {token}"}
        return [httpx.post(url, json={}, headers=headers).status_code for _ in range(count)]

    assert statuses(issue("acme", rate=2), 6) == [200] * 2 + [429] * 4
    assert statuses(issue("acme"), 4) == [200] * 3 + [429]
    assert statuses(issue("globex"), 1) == [200]


def test_the_audit_trail_names_the_token_behind_each_act_and_survives_a_rebuild(deployment, tmp_path):
    tokens = [deployment.tokens.issue("default", EVERYTHING, agent) for agent in ("ana", "ben")]
    ana, ben = (deployment.tokens.check(token).jti for token in tokens)
    note = deployment.memory(token=tokens[0]).remember("note")
    deployment.memory(token=tokens[1]).erase(note.id)
    forged = {"specversion": "1.0", "id": "1", "source": "x", "type": "treemem.staged.v1", "authid": ana}
    forged |= {"tenant": "default", "space": "bob", "data": {"task": "t", "name": "s"}}
    httpx.post(f"{deployment.url}/v1/append", json=[forged], headers={"Authorization": f"Bearer {tokens[1]}"})
    deployment.memory(token=deployment.tokens.issue("other")).remember("not ours")
    deployment.keep_folding().memory(token=tokens[0]).export(tmp_path / "alice.jsonl")
    deployment.memory(token=tokens[1]).set_policy(tenant_wide=True, capacity=1)
    rebuild(deployment.runtime)

    def audit(*filters):
        acts = json.loads(deployment.treemem("audit", "--json", *filters).stdout)
        return [(act["action"], act["space"], act["token_id"], act["agent"]) for act in acts]

    acts = [("write", "alice", ana, "ana"), ("erase", "alice", ben, "ben"), ("write", "bob", ben, "ben")]
    assert audit() == [*acts, ("export", "alice", ana, "ana"), ("policy", None, ben, "ben")]
    assert audit("--token", ben, "--action", "erase", "--since", "2020-01-01") == acts[1:2]
    assert [event.token_id for event in deployment.memory().events()] == [ana, ben, ana]
