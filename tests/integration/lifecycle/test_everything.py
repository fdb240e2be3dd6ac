from contextlib import suppress
from secrets import token_hex

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from support.sequences import sequences
from treemem import Conflict, NotFound
from treemem_core.projections.rebuild import rebuild
from treemem_core.projections.repair import rebuild_space
from treemem_core.projections.verify import verify
from treemem_events.codec import encode
from treemem_schemas.events import Event, Skipped

any_number = st.integers(0, 99)


@pytest.mark.extras
def test_live_equals_replayed_through_every_event_upkeep_trimming_erasure_undoing_and_rebuilding(deploy):
    deployment = deploy(trim_after_days=0)
    runtime, client = deployment.runtime, deployment.memory()
    client.set_policy(
        tenant_wide=True, capacity=4, depth=1, grace_days=0, session_turns=1, compact_after_days=0
    )

    class Space(RuleBasedStateMachine):
        @initialize(sequence=sequences(10))
        def start(self, sequence):
            self.memory, self.erased = client.space(token_hex(4)), set()
            self.memory.remember("first", task="buy")
            self.append(sequence)

        @rule(sequence=sequences(10))
        def append(self, sequence):
            run = token_hex(2)
            # A skip names a position, and the positions here belong to other spaces.
            kept = [event for event in sequence if not isinstance(event.data, Skipped)]
            events = [
                Event(run + e.id, e.type, e.tenant, self.memory.name, e.agent, None, e.data) for e in kept
            ]
            runtime.writer.append(
                [encode(event, runtime.settings.limits) for event in events]
            ) if events else None

        @rule(home=st.sampled_from(["Oslo", "Lima"]), task=st.sampled_from([None, "buy"]))
        def say(self, home, task):
            self.memory.observe(f"I moved to {home}. My code is X{token_hex(4)}1", task=task)
            deployment.extract()

        @rule(number=any_number, verb=st.sampled_from(["erase", "restore", "forget"]))
        def edit(self, number, verb):
            if nodes := self.memory.nodes(None):
                node = nodes[number % len(nodes)]
                getattr(self.memory, verb)(node.id)
                self.erased.update(node.text.split()[-1:] if verb == "erase" and "code" in node.text else [])

        @rule(number=any_number, verb=st.sampled_from(["rewind", "fork", "revert"]))
        def undo(self, number, verb):
            events = self.memory.events()
            at = events[number % len(events)].position
            with suppress(NotFound, Conflict):
                arguments = {"rewind": ["buy", at], "fork": ["buy", f"fork-{number}", at], "revert": [at]}
                getattr(self.memory, verb)(*arguments[verb])

        @rule()
        def upkeep(self):
            deployment.upkeep()

        @rule()
        def rebuild(self):
            rebuild_space(runtime, "default", self.memory.name)

        @invariant()
        def live_equals_replayed(self):
            deployment.fold()
            assert [v.problem for v in verify(runtime, ("default", self.memory.name))] == [None]
            codes = {word for word in self.erased if word.startswith("X")}
            assert not any(code in node.text for node in self.memory.nodes(None) for code in codes)

    quick = settings(
        max_examples=10,
        stateful_step_count=15,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(Space, settings=quick)

    deployment.upkeep()
    digests = {name: client.space(name).digest() for name in client.spaces()}
    rebuild(runtime)
    assert digests == {name: client.space(name).digest() for name in client.spaces()}
