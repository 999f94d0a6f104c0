import socket

import pytest

from mulligan.core.errors import MulliganError
from mulligan.web.server.listener import listen
from tests.web.server.traced import as_document, finished_spans, stored_steps


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.com", "0"])
def test_another_address_is_refused_before_anything_is_bound(host, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it was bound"))
    with pytest.raises(MulliganError, match="needs a token"):
        listen(host, 0, None)


def test_a_web_page_cannot_post(serving):
    document = as_document(finished_spans())
    with serving() as served:
        port = served.url.rpartition(":")[2]
        for headers in (
            {"Origin": "https://shop.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Host": f"shop.example:{port}", "Origin": f"http://shop.example:{port}"},
            {"Host": "127.0.0.1.shop.example"},
            {"Host": "shop.example@localhost"},
            {"Host": "[::1"},
        ):
            assert served.http.post("/v1/traces", json=document, headers=headers).status_code == 403
        for headers in (
            {"Origin": served.url},
            {"Host": f"LocalHost:{port}"},
            {"Host": "[::1]:80"},
        ):
            assert served.http.post("/v1/traces", json={}, headers=headers).status_code == 200
    assert stored_steps() == []


def test_a_token_is_asked_for_everywhere_and_allows_any_host_name(serving):
    document = as_document(finished_spans())
    with serving(token="open-sesame") as served:
        for given in (b"", b"Bearer", b"Bearer open", b"Basic open-sesame", b"Bearer \xe9"):
            answer = served.http.post("/v1/traces", json=document, headers={"Authorization": given})
            assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert served.http.get("/anything").status_code == 401
        headers = {"Authorization": "bearer open-sesame", "Host": "traces.example"}
        assert served.http.post("/v1/logs", json={}, headers=headers).status_code == 200
        headers["Origin"] = "https://shop.example"
        assert served.http.post("/v1/traces", json=document, headers=headers).status_code == 403
    assert stored_steps() == []
