"""A proxy on loopback in front of each server, which can harm the connections of one process to it."""

import asyncio
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
import uvloop

HOST = "127.0.0.1"
KINDS = ("silence", "reset", "delay", "cut requests", "cut replies")
_DELAY_SECONDS = 0.4
# A server's keepalives would end a connection that its client has given up on.
_KEEPALIVE_SECONDS = 60


@dataclass(eq=False)
class Fault:
    """Strikes the connections that some processes have, or open meanwhile, to some proxies.

    `silence` drops what they carry for good, as a firewall does that has forgotten them. The two cuts hold
    one direction back, and deliver it when the fault ends, as TCP does.
    """

    kind: str
    processes: Callable[[], list]
    proxies: tuple
    struck: set = field(default_factory=set)

    def source_ports(self):
        ports = set()
        for process in self.processes():
            with suppress(psutil.Error):
                ports.update(one.laddr.port for one in process.net_connections("tcp"))
        return ports


class _End(asyncio.Protocol):
    """One of a link's two sockets. It passes what it receives to the other."""

    def __init__(self, link, cut_by):
        self.link, self.cut_by = link, cut_by
        self.transport, self.other, self.waiting = None, None, []

    def connection_made(self, transport):
        self.transport = transport
        if self is self.link.client:
            self.link.open()
        else:
            self.link.flush()

    def data_received(self, data):
        self.waiting.append(data)
        if not any(fault.kind == "delay" for fault in self.link.faults):
            self.flush()
        elif len(self.waiting) == 1:
            asyncio.get_running_loop().call_later(_DELAY_SECONDS, self.flush)

    def connection_lost(self, error):
        self.transport = None
        self.waiting.append(None)
        self.flush()
        if self.link.is_silent:
            asyncio.get_running_loop().call_later(_KEEPALIVE_SECONDS, self.link.reset)
        if not self.other.transport:
            self.link.network.links.discard(self.link)

    def flush(self):
        if self.link.is_silent:
            self.waiting.clear()
        elif self.other.transport and not any(fault.kind == self.cut_by for fault in self.link.faults):
            waiting, self.waiting = self.waiting, []
            for data in waiting:
                if data is None:
                    self.other.transport.close()
                elif not self.other.transport.is_closing():
                    self.other.transport.write(data)


class _Link:
    """A client's connection to a proxy, and the proxy's to the server."""

    def __init__(self, network, proxy):
        self.network, self.proxy, self.faults, self.is_silent = network, proxy, set(), False
        self.client, self.server = _End(self, "cut requests"), _End(self, "cut replies")
        self.client.other, self.server.other = self.server, self.client
        self.source_port = self._connecting = None

    def open(self):
        self.source_port = (self.client.transport.get_extra_info("peername") or (HOST, 0))[1]
        self.network.links.add(self)
        for fault in self.network.faults:
            if self.proxy in fault.proxies and self.source_port in fault.source_ports():
                self.strike(fault)
        if self.client.transport and not (self.is_silent or self.client.transport.is_closing()):
            self._connecting = asyncio.ensure_future(self._connect())

    async def _connect(self):
        try:
            port = self.network.targets[self.proxy]
            await asyncio.get_running_loop().create_connection(lambda: self.server, HOST, port)
        except OSError:
            self.reset()

    def strike(self, fault):
        fault.struck.add(self)
        self.faults.add(fault)
        self.is_silent |= fault.kind == "silence"
        if fault.kind == "reset":
            self.reset()

    def flush(self):
        self.client.flush()
        self.server.flush()

    def reset(self):
        for end in (self.client, self.server):
            if end.transport and not end.transport.is_closing():
                with suppress(OSError):
                    no_linger = struct.pack("ii", 1, 0)
                    end.transport.get_extra_info("socket").setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, no_linger
                    )
                end.transport.abort()


class Network:
    """Runs every proxy on one thread. `targets` has the port behind each, and may be changed."""

    def __init__(self):
        self.targets, self.ports, self.links, self.faults = {}, {}, set(), set()
        self._loop, self._listeners = uvloop.new_event_loop(), []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def add_proxy(self, name, target_port, port):
        """Returns the address at which to reach a server through its proxy."""
        self.targets[name] = target_port
        listening = self._loop.create_server(lambda: _Link(self, name).client, HOST, port, backlog=512)
        self._listeners.append(asyncio.run_coroutine_threadsafe(listening, self._loop).result())
        self.ports[name] = port
        return f"{HOST}:{port}"

    def begin(self, fault):
        def strike():
            self.faults.add(fault)
            ports = fault.source_ports()
            for link in list(self.links):
                if link.proxy in fault.proxies and link.source_port in ports:
                    link.strike(fault)

        self._run(strike)

    def end(self, fault):
        """Returns whether the fault struck any connection."""

        def heal():
            self.faults.discard(fault)
            for link in fault.struck:
                link.faults.discard(fault)
                link.flush()

        self._run(heal)
        return bool(fault.struck)

    def close(self):
        def close_all():
            for listener in self._listeners:
                listener.close()
            for link in list(self.links):
                link.reset()

        self._run(close_all)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run(self, function):
        async def call():
            function()

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()
