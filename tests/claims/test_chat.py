import pytest

from consequa_x.research import EndpointPolicy
from consequa_x.support.chat import ChatEndpoint
from consequa_x.support.http_client import NotTakenError

BODY = {"model": "m", "messages": [], "max_tokens": 99, "temperature": 0}


def reasoning_model(body):
    if "max_tokens" in body:
        return 400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    if "temperature" in body:
        return 400, "Unsupported value: 'temperature' does not support 0 with this model."
    return "stop"


def test_refused_fields_are_mended_once_and_for_all(model):
    model.answer = reasoning_model
    endpoint = ChatEndpoint(model.url)
    assert [endpoint.complete(BODY), endpoint.complete(BODY)] == ["stop", "stop"]
    assert model.requests[0] == BODY
    assert model.requests[2:] == [{"model": "m", "messages": [], "max_completion_tokens": 99}] * 2


def test_a_refusal_that_only_quotes_the_request_teaches_nothing(model):
    model.answer = lambda body: (422, f"No such model: {body}")
    endpoint = ChatEndpoint(model.url)
    with pytest.raises(NotTakenError, match="No such model"):
        endpoint.complete(BODY)
    assert endpoint.refused == set()


def test_a_query_stays_after_the_path(model):
    model.answer = lambda body: "stop"
    ChatEndpoint(f"{model.url}/?api-version=1").complete(BODY)
    assert model.seen[0] == "/v1/chat/completions?api-version=1"


def test_a_study_is_told_that_its_temperature_was_refused(model):
    model.answer = reasoning_model
    assert EndpointPolicy(model.url, "m", instructions="")((), 0) == "stop"
    with pytest.warns(UserWarning, match="m refuses temperature=0.2"):
        assert EndpointPolicy(model.url, "m", instructions="", temperature=0.2)((), 0) == "stop"
