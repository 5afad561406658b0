"""Git servers on loopback: HTTP or HTTPS that can misbehave, and SSH."""

import base64
import getpass
import gzip
import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.servers import Server, find_program


class GitHttpServer(ThreadingHTTPServer):
    """Serves the repositories under `root`."""

    request_queue_size = 128

    def __init__(self, root, tls=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.scheme = root, "https" if tls else "http"
        # By repository name: "hang", or an HTTP status to answer with.
        self.trouble = {}
        # `user:password` that every request must bring.
        self.credentials = None
        self.fetches = 0
        self.closing = threading.Event()
        if tls:
            self.certificate, key = root / "certificate.pem", root / "key.pem"
            subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
            files = ["-keyout", key, "-out", self.certificate]
            request = [find_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files]
            subprocess.run(request, check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def url(self, name):
        return f"{self.scheme}://127.0.0.1:{self.server_port}/{name}"

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        trouble = next((what for name, what in list(server.trouble.items()) if path.startswith(f"/{name}/")), None)
        expected = server.credentials and f"Basic {base64.b64encode(server.credentials.encode()).decode()}"
        if trouble == "hang":
            server.closing.wait(60)
        elif trouble or (expected and self.headers.get("Authorization") != expected):
            self._reply(trouble or 401, {"WWW-Authenticate": 'Basic realm="git"'}, b"")
        else:
            server.fetches += b"want " in body
            self._run_backend(path, query, body)

    def do_POST(self):
        self.do_GET()

    def _run_backend(self, path, query, body):
        env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        env |= {
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._reply(int(headers.pop("Status", "200")[:3]), headers, content)

    def _reply(self, status, headers, content):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class SshServer(Server):
    """Lets the current user in with the key `known`, and not with `stranger`."""

    def __init__(self):
        super().__init__()
        for name in ("host", "known", "stranger"):
            keygen = [find_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name]
            subprocess.run(keygen, check=True)
        (self.folder / "hosts").write_text(f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}")
        if os.geteuid() == 0:
            # As root, sshd does not start without this empty folder, which its service unit would make.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)

    def command(self):
        options = [f"ListenAddress=127.0.0.1:{self.port}", f"AuthorizedKeysFile={self.folder / 'known.pub'}"]
        options += ["StrictModes=no", "PidFile=none", "PasswordAuthentication=no", f"SetEnv=PATH={os.environ['PATH']}"]
        words = [word for option in options for word in ("-o", option)]
        return [find_program("sshd"), "-D", "-e", "-f", os.devnull, "-h", self.folder / "host", *words]

    def url(self, path):
        return f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{path}"

    def ssh_command(self, key):
        options = f"-o IdentitiesOnly=yes -o IdentityAgent=none -o UserKnownHostsFile={self.folder / 'hosts'}"
        return f"ssh -F {os.devnull} -i {self.folder / key} {options}"
