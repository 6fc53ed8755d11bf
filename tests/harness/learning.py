"""Runs `ambit learn`, and reads what it wrote."""

import itertools
import re

NUMBERS = itertools.count()


class Learned:
    """One learning run, in the launcher's workspace unless `cwd` says otherwise."""

    def __init__(self, ambit, *job, options=(), status=0, **keywords):
        self.ambit, self.job, self.keywords = ambit, job, keywords
        self.path = ambit.directory(ambit.machine.directory / "learned") / f"{next(NUMBERS)}.ambit"
        command = [ambit.programs / "ambit", "learn", "-o", self.path, *options, "--", *job]
        self.result = ambit.spawn(*command, **keywords).finish()
        assert self.result.returncode == status, self.result.stderr
        self.text = self.path.read_text()
        print(self.text)

    @property
    def rules(self):
        """Without comments, and with each item of a list as a rule of its own."""
        rules = []
        for line in self.text.splitlines():
            words = re.findall(r'"(?:[^"\\]|\\.)*"|#.*|,|[^\s,]+', line)
            words = [word for word in words if not word.startswith("#")]
            items = 1 + words.count(",")
            options = words[2 * items:]
            rules += [" ".join([words[0], item, *options]) for item in words[1:2 * items:2]]
        return rules

    def starting(self, *keywords):
        return [rule for rule in self.rules if rule.split()[0] in keywords]

    def comment_on(self, rule):
        lines = self.text.splitlines()
        return lines[lines.index(rule) - 1]

    def run(self, *command):
        """Runs a command, or else the job itself, under the policy."""
        enforcer = [self.ambit.programs / "ambit", "run", self.path]
        enforcer += self.ambit.cgroup.run_options()
        return self.ambit.launch(*enforcer, "--", *(command or self.job), **self.keywords).finish()

    def assert_reruns(self):
        result = self.run()
        assert (result.returncode, result.stdout) == (0, self.result.stdout), result.stderr
