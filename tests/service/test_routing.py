"""What the route class does around a handler, with routes of the tests' own."""

from typing import Annotated

import httpx
import pytest
from fastapi import BackgroundTasks, Depends, FastAPI, Header, HTTPException, Request

from dualvae_service.cache import Cache
from dualvae_service.follower import Follower
from dualvae_service.metrics import Metrics
from dualvae_service.middleware import RootPath
from dualvae_service.routing import DependsOn, PathId, Policy, add_routes, router_for
from dualvae_service.worker import Worker

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def worker(models):
    follower = Follower(models, None)
    yield Worker(follower, Cache(1, None), Metrics(), {})
    follower.close()


def client_of(router, worker):
    app = FastAPI()
    add_routes(app, [router])

    async def with_state(scope, receive, send):
        await app(scope | {"state": {"worker": worker}}, receive, send)

    return httpx.AsyncClient(transport=httpx.ASGITransport(with_state), base_url="http://localhost")


async def test_dependencies_run_once_a_request_and_guard_cached_answers_too(worker):
    router, calls = router_for("Tests"), []

    async def caller(request: Request):
        calls.append(request.headers.get("caller"))
        return calls[-1]

    async def guard(name: Annotated[str, Depends(caller)]):
        if name != "ann":
            raise HTTPException(403)

    @router.get("/hello", dependencies=[Depends(guard)])
    @Policy(cache=DependsOn())
    async def hello(name: Annotated[str, Depends(caller)]):
        return {"hello": name}

    client = client_of(router, worker)
    first, second, third = [
        await client.get("/hello", headers={"caller": n}) for n in ("ann", "ann", "bob")
    ]
    assert (first.json(), second.headers["x-cache"]) == ({"hello": "ann"}, "hit")
    assert (third.status_code, calls) == (403, ["ann", "ann", "bob"])


def blocking(): ...
async def generator():
    yield


async def with_header(token: Annotated[str, Header()]): ...
async def with_loose_option(n: int = 1): ...
async def with_tasks(tasks: BackgroundTasks): ...
async def plain(): ...


@pytest.mark.parametrize("call", [blocking, generator, with_header, with_loose_option, with_tasks])
def test_what_cannot_be_supplied_fails_at_start(call):
    with pytest.raises(TypeError, match=call.__name__):
        router_for("Tests").get("/", dependencies=[Depends(call)])(plain)
    with pytest.raises(TypeError, match=call.__name__):
        router_for("Tests").get("/")(call)


def test_a_dependency_of_the_whole_application_fails_at_start():
    with pytest.raises(TypeError, match="would not run"):
        add_routes(FastAPI(dependencies=[Depends(plain)]), [])


async def test_an_answer_is_not_kept_under_a_key_that_changed_while_it_was_made(worker):
    router, kept = router_for("Tests"), []
    put = worker.cache.put
    worker.cache.put = lambda key, answer: (kept.append(key), put(key, answer))

    @router.get("/{person}")
    @Policy(cache=DependsOn(user="person"))
    async def erase_meanwhile(person: PathId):
        await worker.follower.erase("42")
        await worker.follower.catch_up()

    client = client_of(router, worker)
    await client.get("/42")
    assert not kept
    assert [(await client.get("/7")).headers["x-cache"] for _ in range(2)] == ["miss", "hit"]


@pytest.mark.parametrize(
    ("prefix", "path", "within"),
    [
        ("", "/recommend/42", "/recommend/42"),
        ("/rec", "/recommend/42", "/recommend/42"),
        ("/rec", "/rec/recommend/42", "/recommend/42"),
        ("/rec", "/rec", "/"),
        ("/recommend", "/recommend/42", "/recommend/42"),
    ],
)
def test_a_prefix_never_takes_part_of_a_route(prefix, path, within):
    assert RootPath(prefix, ["/", "/recommend/{user}"]).within(path) == within
