"""The launching user in another terminal, who never uses sudo there."""

import json

from harness.waiting import wait_until

NAME = "job"
NAMED = ["--name", NAME]


class Person:
    def __init__(self, ambit):
        self.ambit = ambit

    def start(self, *words, **keywords):
        return self.ambit.spawn(self.ambit.programs / "ambit", *words, **keywords)

    def do(self, *words, input="", **keywords):
        return self.start(*words, **keywords).finish(input)

    def runs(self):
        return json.loads(self.do("ps", "--json").stdout)["runs"]

    def status(self, wanted=lambda run: True):
        """Of the only run, once it responds and is as wanted."""
        return wait_until(
            lambda: next((run for run in self.runs() if run["responding"] and wanted(run)), None),
            "`ambit ps` shows the run as wanted")

    def questions(self, count=1):
        return self.status(lambda run: len(run["questions"]) >= count)["questions"]

    def answer(self, answer):
        """Answers the oldest question once there is one, and returns what is printed."""
        run = self.status(lambda run: run["questions"])
        result = self.do("approve", run["name"], f"--{answer}", "--id", run["questions"][0]["id"])
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


def approver(ambit, script):
    return ["--approver", ambit.file(ambit.outside / "approve", f"#!/bin/sh\n{script}\n", 0o755)]


def printed_rule(output):
    return output.splitlines()[-1].strip()
