"""Gives `AsyncClient` the interface of `Client`, so that each test runs on both."""

import asyncio
import inspect

from crowdgauge_client import AsyncClient


class BlockingAsyncClient:
    def __init__(self, *arguments, **options):
        self._runner = asyncio.Runner()
        self._client = AsyncClient(*arguments, **options)
        self._generators = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._runner:
            for resource in (*self._generators, self._client):
                self._runner.run(resource.aclose())

    def __getattr__(self, name):
        def call_method(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return self._iterate(result) if inspect.isasyncgen(result) else self._runner.run(result)

        return call_method

    def _iterate(self, generator):
        self._generators.append(generator)
        while item := self._runner.run(anext(generator, None)):
            yield item
