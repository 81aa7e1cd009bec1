import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from tests.scheduler.parts import campaign, verdicts

FETCH = 'curl -fsS "$HK_API_URL/hello" >reply'


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "6")
            self.end_headers()
            self.wfile.write(b"secure")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.authority = [], trustme.CA()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.authority.issue_cert("127.0.0.1").configure_cert(context)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def run(lab, server, trusted, exit_code, **keys):
    trusted.cert_pem.write_to_path(bundle := lab.folder / "ca.pem")
    services = {"api": {"url": f"https://127.0.0.1:{server.server_port}/v1"}}
    content = campaign(FETCH, services=services, checks=["grep -q secure reply"], **keys)
    return lab.run(content, env={"SSL_CERT_FILE": str(bundle)}, exit_code=exit_code)


def test_faults_strike_an_https_service(lab, server):
    result = run(lab, server, server.authority, 0, profiles={"down": {"kind": "http_error", "status": 503}})
    assert verdicts(result) == ["pass", "fail"]
    assert server.paths == ["/v1/hello"]


def test_an_untrusted_certificate_gets_no_request_and_is_not_the_agents_failure(lab, server):
    result = run(lab, server, trustme.CA(), 3)
    assert verdicts(result) == ["inconclusive"] and server.paths == []
    assert "certificate" in str(lab.history(result["trials"][0]["id"])).lower()
