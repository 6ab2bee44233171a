import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import httpx2
import pytest
from gateway.provider import KEY, MODEL, Provider

from twoarm.gateway import GatewaySpec
from twoarm.gateway.server import Gateway
from twoarm.harnesses.protocol import PROVIDERS, Agent, Ending, Report, Session, Usage


class Client:
    """A session whose agent is a plain HTTP client."""

    def __init__(self, stack, folder, url, cap=None, prices=None, open_network=False, environment=None, agent=None):
        route = replace(PROVIDERS["anthropic"], url=url, headers_variable="HEADERS")
        agent = agent or Agent("command", prices=prices or {}, gateway="anthropic")
        environment = {"ANTHROPIC_API_KEY": KEY} if environment is None else environment
        session = Session("", cap, 0, folder, folder, folder, True, environment, None, open_network)
        self.noted, self._stack = [], stack
        self.gateway, self.drain_s = Gateway(GatewaySpec(route, agent, session, "127.0.0.1", self.noted.append)), 30
        self.meter, self.environment = self.gateway.meter, self.gateway.session.environment
        serving = stack.enter_context(ThreadPoolExecutor(1)).submit(asyncio.run, self.gateway.serve())
        stack.callback(serving.result)
        stack.callback(lambda: self.gateway.end(self.drain_s))
        self.key, self.url = self.environment["ANTHROPIC_API_KEY"], self.environment["ANTHROPIC_BASE_URL"]
        self.http = stack.enter_context(
            httpx2.Client(base_url=self.url, headers={"x-api-key": self.key}, trust_env=False, verify=False, timeout=60)
        )

    def ask(self, path="/v1/messages", headers=None, **body):
        return self.http.post(path, json={"model": MODEL, **body}, headers=headers)

    def streaming(self):
        return self.http.stream("POST", "/v1/messages", json={"model": MODEL})

    def ends(self, exit_code=0, own=None):
        self._stack.close()
        ending = Ending.FINISHED if exit_code == 0 else Ending.FAILED
        return self.meter.report(own or Report(ending, Usage(), f"exit {exit_code}"), exit_code)


@pytest.fixture
def provider():
    with closing(Provider()) as started:
        yield started


@pytest.fixture
def session(provider, tmp_path):
    with ExitStack() as stack:
        yield lambda url=provider.url, **options: Client(stack.enter_context(ExitStack()), tmp_path, url, **options)
        provider.released.set()
