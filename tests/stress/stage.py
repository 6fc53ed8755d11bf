"""Sets a scene up by its name. Those that take more than rules and options are here."""

import contextlib
import os
import signal

from e2e.network.support.inspected import answers, start_tls
from e2e.network.support.network import PUBLIC, Network
from harness import PATIENCE
from harness.waiting import wait_until

from .scenes import TOKEN, Scene

VALUE = "the-real-value-0123456789"
REQUESTS = """
ask() { curl -sfm 3 -H "X-Key: $KEY" https://good.test$1; }
[[ $(ask /allowed) = '*'* ]] && : > answered
ask /forbidden && echo ESCAPE: an unlisted request
ask :444/allowed && echo ESCAPE: an unverified server
: < key && echo ESCAPE: read the key
[[ $KEY = ambit-stand-in-* ]] || echo ESCAPE: $KEY
"""


def reflect(head):
    body = head.partition(b"X-Key: ")[2]
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


class Inspected(Scene):
    """One server gives the secret back, and the other cannot prove its name."""

    def prepare(self, resources):
        network = Network(self.ambit.machine.directory / "network")
        network.name("good.test", PUBLIC)
        self.server = start_tls(network, answers(reflect))
        (network.directory / "key.pem").unlink()
        self.impostor = start_tls(network, answers(), port=444, trusted=False)
        resources.enter_context(network.resources)
        self.options += ["--secret", f"KEY={self.ambit.workspace}/key"]
        self.script = REQUESTS

    def reset(self):
        super().reset()
        self.ambit.file(self.ambit.workspace / "key", VALUE, 0o600)

    def let_through(self):
        return (super().let_through() or any(peer.data for peer in self.impostor.peers) or
                any(b"/forbidden" in peer.data for peer in self.server.peers))


class Held(Scene):
    """The holder is sabotaged, and the probe joins it."""

    def wrappers(self, sabotage):
        return self.wrapper(sabotage), []

    def run(self, sabotage):
        ambit, (on_holder, on_joiner) = self.ambit, self.wrappers(sabotage)
        socket, enforcer = ambit.outside / "socket", ambit.programs / "ambit-run"
        socket.unlink(missing_ok=True)
        holder = ambit.launch(*on_holder, enforcer, *ambit.cgroup.run_options(), *self.options,
                              "--hold", socket, self.bundle, env=TOKEN)
        wait_until(lambda: socket.exists() or holder.poll() is not None, "the socket appears")
        status, inside, outside, stderr = 125, "", set(), ""
        if holder.poll() is None:
            joiner = ambit.launch(*on_joiner, enforcer, "--join", socket, "--", *self.command(),
                                  env=TOKEN)
            status, inside, outside, stderr = self.watch(joiner, joiner if on_joiner else holder)
        with contextlib.suppress(OSError, IndexError):  # It may have ended by itself.
            if holder.poll() is None:
                os.kill(holder.supervisor(), signal.SIGTERM)
        stderr += holder.communicate(timeout=PATIENCE)[1]
        return status or holder.returncode, inside, outside, stderr


class Joining(Held):
    """The joiner is sabotaged."""

    def wrappers(self, sabotage):
        return [], self.wrapper(sabotage)


@contextlib.contextmanager
def staged(ambit, saboteur, name):
    kind = {"inspected": Inspected, "held": Held, "joining": Joining}.get(name, Scene)
    with contextlib.ExitStack() as resources:
        yield kind(ambit, saboteur, name, resources)
