"""A real sshd on loopback, and a relay in front of it that can drop the connection."""

import getpass
import os
import select
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from tests.nano.needs import need

LOOPBACK = "127.0.0.1"
SSHD = shutil.which("sshd") or shutil.which("/usr/sbin/sshd")


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub")


class Server:
    """Listens on loopback, and joins each connection to an `sshd -i` of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.destination = f"{getpass.getuser()}@{LOOPBACK}"
        self.drop_after_bytes = float("inf")
        self.host_key = new_key(folder / "host").read_text()
        # pip, on the far side, must reach the same index with the same Python as here.
        passed = [
            name for name in os.environ if name.startswith(("PIP_", "SSL_")) or name == "PATH"
        ]
        variables = " ".join(f'"{name}={os.environ[name]}"' for name in passed)
        (folder / "sshd_config").write_text(
            f"""
            HostKey "{folder}/host"
            AuthorizedKeysFile "{new_key(folder / "user")}"
            AuthenticationMethods publickey
            StrictModes no
            ForceCommand echo A greeting from .bashrc; eval "$SSH_ORIGINAL_COMMAND"
            SetEnv {variables} PIP_COMPILE=0
            """
        )
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def client_config(self, known_key):
        """An ssh config, as careless about host keys as a config can be."""
        (self.folder / "known_hosts").write_text(known_key and f"board {known_key}")
        path = self.folder / "ssh config"
        path.write_text(
            f"""
            Host {LOOPBACK}
            Port {self.port}
            HostKeyAlias board
            IdentityFile "{self.folder}/user"
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile "{self.folder}/known_hosts"
            StrictHostKeyChecking no
            """
        )
        return path

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        near, far = socket.socketpair()
        command = [SSHD, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "sshd.log"]
        with subprocess.Popen(command, stdin=far, stdout=far), client, near, suppress(OSError):
            far.close()
            peer, relayed = {client: near, near: client}, 0
            while relayed < self.drop_after_bytes:
                source = select.select(list(peer), [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    break
                peer[source].sendall(data)
                relayed += len(data)


@pytest.fixture
def server(tmp_path_factory):
    need(SSHD and shutil.which("ssh"), "OpenSSH's server and client")
    need(os.geteuid() or Path("/run/sshd").is_dir(), "the folder /run/sshd, to start sshd as root")
    server = Server(tmp_path_factory.mktemp("ssh"))
    yield server
    server.close()
