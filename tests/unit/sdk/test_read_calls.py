"""A read is declared once, and both clients have it as an ordinary method."""

import inspect

import pytest

from treemem import AsyncMemory, Memory
from treemem._reads import Reads

READS = [name for name in vars(Reads) if not name.startswith("_")]


@pytest.mark.parametrize("name", READS)
def test_a_read_blocks_on_one_client_and_is_a_coroutine_on_the_other(name):
    blocking, asynchronous = getattr(Memory, name), getattr(AsyncMemory, name)

    assert (inspect.iscoroutinefunction(blocking), inspect.iscoroutinefunction(asynchronous)) == (False, True)
    assert inspect.signature(blocking) == inspect.signature(asynchronous)
    assert blocking.__doc__ == asynchronous.__doc__


def test_every_read_has_the_decorator_that_gives_it_its_types():
    assert inspect.getsource(Reads).count("@client_call\n") == len(READS)


def test_an_unknown_option_is_refused_as_python_would():
    with pytest.raises(TypeError, match="unexpected keyword argument 'stale'"):
        Memory("alice", "http://127.0.0.1:1").tasks(stale=True)
