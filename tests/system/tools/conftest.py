import pytest

from tests.support.tools import environment_of_tool


@pytest.fixture
def key(stack, request):
    return stack.key(request.node.name[:60])


@pytest.fixture
def read(stack, key):
    return lambda path: stack.http(key).get(f"{stack.url}/api/v1/{path}").json()["results"]


@pytest.fixture
def tool_environment(stack, key, tmp_path):
    return lambda tool: environment_of_tool(tool, tmp_path, stack.url, key)


@pytest.fixture
def sweep(stack):
    return lambda: stack.run("sweep")
