"""An interactive shell of the launcher's on a real pseudo-terminal."""

import fcntl
import os
import re
import select
import shlex
import struct
import termios

from harness.waiting import wait_until

PROMPT = "outer> "


class Terminal:
    def __init__(self, ambit):
        self.ambit = ambit
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, ambit.account.id, -1)
        self.resize(24, 80)
        self.unread = ""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        shell = ["bash", "--norc", "--noediting", "-i"]
        self.shell = ambit.spawn("setsid", "--ctty", *shell, start_new_session=False,
                                 env={"PS1": PROMPT, "TERM": "dumb", "HISTFILE": ""}, **streams)
        self.type(f"PS1={shlex.quote(PROMPT)}; echo up$((1 + 1))\n")
        self.expect("up2")
        self.expect(PROMPT)

    def close(self):
        os.close(self.master)
        os.close(self.slave)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def command_line(self, rules, *command, options=()):
        """What a user would type to run the command under these rules."""
        words = ["sudo"] if self.ambit.mode == "sudo" else []
        options = [*self.ambit.isolation_options, *options]
        words += [self.ambit.programs / "ambit-run", *options, self.ambit.compile(rules), "--"]
        return shlex.join(map(str, [*words, *command]))

    def expect(self, pattern):
        """Reads up to the next match, and returns all that came before it, and the match."""
        def find():
            while select.select([self.master], [], [], 0)[0]:
                text = os.read(self.master, 65536).decode(errors="replace")
                print(text, end="")
                self.unread += text
            return re.search(pattern, self.unread)

        match = wait_until(find, f"the terminal shows {pattern!r}")
        seen, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return seen

    def status(self):
        """Waits for the launcher's shell, and returns the status of its last command."""
        self.expect(PROMPT)
        self.type("echo status=$?\n")
        status = int(self.expect(r"status=\d+\s").rsplit("=", 1)[1])
        self.expect(PROMPT)
        return status

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def settings(self):
        return termios.tcgetattr(self.slave)
