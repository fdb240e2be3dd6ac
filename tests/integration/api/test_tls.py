"""The API serves HTTPS itself."""

import pytest
import trustme

from support.deployment import logged
from treemem import Unavailable


def test_a_client_that_trusts_the_certificate_reaches_the_api(deployment, tmp_path, monkeypatch):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    files = "--tls-cert", str(tmp_path / "cert.pem"), "--tls-key", str(tmp_path / "key.pem")
    command = "serve" if deployment.settings.embedded_log else "api"
    url = logged(deployment.spawn(command, "--port", "0", *files), "api ready")["url"]
    assert url.startswith("https://")

    with monkeypatch.context() as trusting:
        trusting.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert deployment.memory(url=url).nodes() == []
    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        deployment.memory(url=url).nodes(timeout=0.5)


@pytest.mark.parametrize(
    ("option", "cause"), [("--tls-cert", "must be a PEM certificate"), ("--tls-key", "needs --tls-cert")]
)
def test_a_file_that_cannot_serve_is_refused(deployment, tmp_path, option, cause):
    (tmp_path / "notes.txt").write_text("Not a certificate")
    done = deployment.treemem("api", "--port", "0", option, str(tmp_path / "notes.txt"), status=None)
    assert done.returncode and cause in done.stderr
