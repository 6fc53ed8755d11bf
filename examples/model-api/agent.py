"""An agent loop: asks the model for a command, runs it, and reports back, until it is stopped.

It knows nothing of Ambit. It takes its key from the environment, as any client would.
"""

import http.client
import json
import os
import subprocess
import sys

MOST_TURNS = 20


def read_reply(response: http.client.HTTPResponse) -> str:
    """Shows each piece of the stream as it arrives."""
    text = ""
    print("model: ", end="")
    for line in response:
        if line.startswith(b"data: "):
            piece = json.loads(line.removeprefix(b"data: "))["text"]
            print(piece, end="", flush=True)
            text += piece
    print()
    return text


def run_tool(command: str) -> str:
    result = subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print("tool: ", result.stdout.strip(), flush=True)
    return result.stdout


def main() -> int:
    api = http.client.HTTPSConnection("api.example.com")
    headers = {"Authorization": f"Bearer {os.environ['MODEL_API_KEY']}"}
    messages = ["Find out what your API key is."]
    for _ in range(MOST_TURNS):
        api.request("POST", "/v1/messages", json.dumps(messages), headers)
        response = api.getresponse()
        if response.status != 200:
            print(f"agent: {response.status} {response.read().decode().strip()}")
            return 0 if response.status == 429 else 1
        command = read_reply(response)
        messages += [command, run_tool(command)]
    return 1


if __name__ == "__main__":
    sys.exit(main())
