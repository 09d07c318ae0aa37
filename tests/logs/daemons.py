"""Real web servers on loopback, in a zone that is not UTC."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

_NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    %s
    server { listen 127.0.0.1:%d; %s }
}
"""


class Daemon:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def wait_for(self, is_done):
        deadline = time.monotonic() + 30
        while not is_done():
            assert self.process.poll() is None, "the server stopped"
            assert time.monotonic() < deadline, "the server did not listen or log in time"
            time.sleep(0.02)

    def send(self, request, logs=()):
        """The answer, once each log has one more line: a server may log after it has closed."""
        counts = {log: log.read_bytes().count(b"\n") for log in logs}
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(request)
            answer = b"".join(iter(lambda: connection.recv(4096), b""))
        self.wait_for(lambda: all(log.read_bytes().count(b"\n") > n for log, n in counts.items()))
        return answer

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextmanager
    def running(self, name, args, config, **options):
        path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not path and not os.environ.get("CI"):
            pytest.skip(f"no {name}")
        (self.folder / "conf").write_text(config)
        environment = os.environ | {"TZ": "XXX-05:30"}
        environment.pop("LD_PRELOAD", None)  # A sanitizer's runtime is for our own code.
        command = [path, *args, self.folder / "conf"]
        # Apache signals its whole process group when it stops.
        with subprocess.Popen(command, env=environment, start_new_session=True, **options) as child:
            self.process = child
            try:
                self.wait_for(self._is_listening)
                yield self
            finally:
                child.terminate()


def nginx(folder, http, server):
    daemon = Daemon(folder)
    config = _NGINX_CONFIG % (http, daemon.port, server)
    return daemon.running("nginx", ["-p", folder, "-e", "stderr", "-c"], config)


def apache(folder, modules, *directives):
    daemon = Daemon(folder)
    config = [
        *(
            f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so"
            for name in ("mpm_prefork", "authz_core", *modules)
        ),
        f"ServerName localhost\nListen 127.0.0.1:{daemon.port}\nPidFile pid\nErrorLog errors",
        "DocumentRoot /usr/lib/apache2",
        *directives,
    ]
    return daemon.running("apache2", ["-X", "-d", folder, "-f"], "\n".join([*config, ""]))


def haproxy(folder, log, log_format, *directives):
    daemon = Daemon(folder)
    config = [
        f"global\nlog stdout format {log_format} local0",
        "nbthread 1",  # A thread drops its line if another is still writing one.
        f"frontend web\nmode http\nlog global\ntimeout client 30s\nbind 127.0.0.1:{daemon.port}",
        "option dontlognull",
        *directives,
    ]
    return daemon.running("haproxy", ["-db", "-f"], "\n".join([*config, ""]), stdout=log)
