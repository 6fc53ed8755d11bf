"""`ambit init`: its unedited policy builds real projects with the user's own tools and registries.

`make test-agents` runs real agents under it. Here, a script has each agent's name.
"""

import base64
import hashlib
import io
import json
import os
import tarfile
import zipfile

import pytest

from harness import SYSTEM_PATH
from harness.checks import assert_ends, assert_prints

from ..network.conftest import network  # noqa: F401
from ..network.support.inspected import start_nginx
from .support import use_project
from .test_own_toolchains import install_nvm, install_rustup

pytestmark = pytest.mark.modes("rootless")

SECRET = "s3cr3t"
AGENTS = {"claude-code": ("claude", "ANTHROPIC_API_KEY"), "codex": ("codex", "OPENAI_API_KEY"),
          "gemini": ("gemini", "GEMINI_API_KEY"), "opencode": ("opencode", "OPENAI_API_KEY")}


def ambit_command(ambit, *words, path=(), env=None, **keywords):
    env = {"PATH": ":".join([*map(str, path), SYSTEM_PATH])} | (env or {})
    return ambit.spawn(ambit.programs / "ambit", *words, env=env, **keywords).finish()


def init(ambit, *options, **keywords):
    """Returns the policy, which passes review and holds no credential."""
    result = ambit_command(ambit, "init", *options, **keywords)
    assert result.returncode == 0, result.stderr
    for words in (["fmt", "--check"], ["check", "--strict"], ["test"]):
        assert ambit_command(ambit, *words, "agent.ambit", **keywords).returncode == 0
    policy = (keywords.get("cwd", ambit.workspace) / "agent.ambit").read_text()
    assert SECRET not in policy + result.stdout
    return policy


def inside(ambit, script, *options, **keywords):
    words = ["run", "agent.ambit", "--quiet", *options, "--", "sh", "-ec", script]
    return ambit.launch(ambit.programs / "ambit", *words, **keywords).finish()


def assert_says(result, text):
    assert (result.returncode, text in result.stdout) == (0, True), result.stderr


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.fixture
def publish(ambit, network):  # noqa: F811
    """Puts a file on https://good.test."""
    start_nginx(network)
    with open("/etc/ssl/certs/ca-certificates.crt", "a") as bundle:
        bundle.write(network.certificate.read_text())
    return lambda path, content: ambit.file(network.site / path, content)


@pytest.mark.needs("npm", "curl")
def test_node_from_nvm_with_a_package_from_the_users_registry(ambit, publish):
    use_project(ambit, "node")
    package = tarball({f"package/{path.name}": path.read_text()
                       for path in (ambit.workspace / "shout").iterdir()})
    manifest = json.loads((ambit.workspace / "shout/package.json").read_text())
    manifest["dist"] = {
        "tarball": "https://good.test/npm/shout.tgz",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()}
    publish("npm/shout.tgz", package)
    publish("npm/shout", json.dumps({"name": "shout", "versions": {manifest["version"]: manifest}}))
    ambit.file(ambit.home / ".npmrc",
               f"registry=https://good.test/npm/\n//good.test/npm/:_authToken={SECRET}\n")
    ambit.file(ambit.workspace / ".npmrc", "@project:registry=https://evil.test/\n")
    commands = install_nvm(ambit)

    assert "evil.test" not in init(ambit, path=[commands])
    result = inside(ambit, "npm install shout && npm test && node -p process.execPath")
    assert_says(result, f"PASSED\n{commands}/node\n")
    assert_says(inside(ambit, "curl -s -X PUT -d x https://good.test/npm/shout"), "no rule allows")


@pytest.mark.needs("pip", "cc")
def test_python_with_a_new_venv_and_a_package_from_the_users_index(ambit, publish):
    use_project(ambit, "extension")
    ambit.file(ambit.workspace / "test_answer.py",
               "import answer, extra\n\n\ndef test_answer():\n    assert answer.value == extra.N\n")
    wheel = "extra-1-py3-none-any.whl"
    publish(f"simple/extra/{wheel}", zipped({
        "extra.py": "N = 42\n", "extra-1.dist-info/RECORD": "",
        "extra-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1\n",
        "extra-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"}))
    publish("simple/extra/index.html", f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')
    ambit.file(ambit.home / ".config/pip/pip.conf",
               f"[global]\nindex-url = https://me:{SECRET}@good.test/simple\n")

    assert "login for https://good.test was not copied" in init(ambit)
    assert_says(inside(ambit, """
        python3 -m venv --system-site-packages --without-pip .venv && . .venv/bin/activate
        python -m pip install -q --no-build-isolation --use-pep517 extra . && python -m pytest -q
    """), "1 passed")


@pytest.mark.needs("autoreconf", "automake", "libtoolize")
def test_autotools_with_no_question_under_an_agents_policy(ambit):
    use_project(ambit, "autotools")
    ambit.file(ambit.outside / "claude", "#!/bin/sh\n", mode=0o755)
    approver = ambit.file(ambit.outside / "approver", '#!/bin/sh\ncat >> "$0.log"; exit 1\n', 0o755)
    log = ambit.file(ambit.outside / "approver.log")
    init(ambit, "--agent", "claude-code", path=[ambit.outside])
    assert_says(inside(ambit, "autoreconf --install && ./configure -q && make -s check",
                       "--approver", approver), "# PASS:  1")
    assert [json.loads(line)["file"] for line in log.read_text().splitlines()] == []
    assert inside(ambit, "factor 42", "--approver", approver).returncode == 126
    assert "/usr/bin/factor" in log.read_text()


@pytest.mark.needs("pip")
@pytest.mark.parametrize("agent, files", [("claude-code", []), ("codex", ["Cargo.toml"])])
def test_a_new_venv_with_no_question_under_an_agents_policy(ambit, agent, files):
    for name in ("main.py", *files):
        ambit.file(ambit.workspace / name)
    ambit.file(ambit.outside / AGENTS[agent][0], "#!/bin/sh\n", mode=0o755)
    approver = ambit.file(ambit.outside / "approver", '#!/bin/sh\ncat >> "$0.log"; exit 1\n', 0o755)
    log = ambit.file(ambit.outside / "approver.log")
    assert "run `git init`" in init(ambit, "--agent", agent, path=[ambit.outside])
    result = inside(ambit, "python3 -m venv .venv && .venv/bin/pip list", "--approver", approver)
    assert_says(result, "pip")
    assert [json.loads(line)["file"] for line in log.read_text().splitlines()] == []


@pytest.mark.needs("cargo")
def test_rust_from_rustup(ambit):
    use_project(ambit, "rust")
    install_rustup(ambit)
    private = ambit.file(ambit.home / ".cargo/credentials.toml", f'# {SECRET}\n')
    init(ambit, path=[ambit.home / ".cargo/bin"])
    result = inside(ambit, f"! test -e {private} && cargo -q test && command -v cargo")
    assert_says(result, "1 passed")
    assert_says(result, f"{ambit.home}/.cargo/bin/cargo")


@pytest.mark.needs("go")
def test_go_with_a_module_from_the_users_proxy(ambit, publish):
    use_project(ambit, "go")
    ambit.file(ambit.workspace / "extra_test.go", 'package main\n\nimport _ "example.com/extra"\n')
    module = "module example.com/extra\n"
    publish("go/example.com/extra/@v/list", "v1.0.0\n")
    publish("go/example.com/extra/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    publish("go/example.com/extra/@v/v1.0.0.mod", module)
    publish("go/example.com/extra/@v/v1.0.0.zip", zipped({
        "example.com/extra@v1.0.0/go.mod": module,
        "example.com/extra@v1.0.0/extra.go": "package extra\n"}))
    ambit.file(ambit.home / ".config/go/env", "GOPROXY=https://good.test/go,direct\nGOSUMDB=off\n")
    init(ambit)
    assert_says(inside(ambit, "go mod tidy && go test && go build && ./answer"), "answer 42")


@pytest.mark.needs("go")
@pytest.mark.parametrize("url, rule, value", [
    ("HTTPS://Good.Test:443/a b/", "request GET https://good.test/*", "https://good.test/a b/"),
    ("https://inner.test:8443", "request GET https://inner.test:8443/* private", None),
    ("http://good.test/x", "connect http://good.test upload 50MiB", None),
    ("http://localhost:4873/", "connect localhost:4873 upload 50MiB", None),
    ("https://192.0.2.7/@team/", "connect 192.0.2.7:443 upload 50MiB", None),
    ("https://good.test:8443/@team/", "request GET https://good.test:8443/*", None),
    (f"https://{SECRET}@good.test/", "request GET https://good.test/*", "https://good.test/"),
    (f"https://me:{SECRET}/#@good.test/", None, "not-copied.invalid"),
    (f"https://good.test/?key={SECRET}", "request GET https://good.test/*", "https://good.test/"),
    (f"https://good.test/{SECRET * 3}/", "request GET https://good.test/*", "not-copied.invalid"),
    ('https://good.test/"\nrun any', "request GET https://good.test/*", "not-copied.invalid"),
    ("https://good.test/ , direct\r", "request GET https://good.test/*", 'good.test/,direct"'),
    ("https://*.good.test/", None, "not-copied.invalid"),
    (f"file:///{SECRET}", None, "not-copied.invalid"),
])
def test_a_registrys_url(ambit, network, url, rule, value):  # noqa: F811
    network.name("inner.test", "10.0.0.1")
    use_project(ambit, "go")
    lines = init(ambit, env={"GOPROXY": url, "GOSUMDB": "off"}).splitlines()
    rules = [line for line in lines if line.startswith(("request GET", "connect", "run any"))]
    assert rules == ([rule] if rule else [])
    assert (value or url) in next(line for line in lines if line.startswith("setenv GOPROXY"))


@pytest.mark.needs("go")
def test_a_setting_that_cannot_be_copied_is_named(ambit):
    use_project(ambit, "go")
    policy = init(ambit, env={"GOPROXY": "off", "GOSUMDB": "off", "GONOPROXY": "café.test"})
    assert "setenv GONOPROXY" not in policy and "Go's setting for GONOPROXY" in policy
    assert "GOPROXY has" not in policy and 'setenv GOPROXY "off"' in policy


@pytest.mark.needs("go")
def test_a_caller_that_ignores_its_children_gets_the_tools_settings(ambit):
    use_project(ambit, "go")
    result = ambit.spawn("env", "--ignore-signal=CHLD", ambit.programs / "ambit", "init",
                         env={"GOPROXY": "off", "GOSUMDB": "off"}).finish()
    assert result.returncode == 0
    assert 'setenv GOPROXY "off"' in (ambit.workspace / "agent.ambit").read_text()


@pytest.mark.needs("cargo")
@pytest.mark.parametrize("more, is_shown", [("", True), (f'# token = "{SECRET}"\n', False)])
def test_cargos_hosts_come_from_its_settings_and_its_cache(ambit, more, is_shown):
    use_project(ambit, "rust")
    ambit.file(ambit.home / ".cargo/config.toml",
               f'[source.mirror]\nregistry = "sparse+https://mirror.test:8443/index/"\n{more}')
    for index, files in [("mirror.test-01", "files.test/{crate}"), ("my-index.test-02", "dl.test")]:
        ambit.file(ambit.home / f".cargo/registry/index/{index}/config.json",
                   json.dumps({"dl": f"https://{files}"}))
    lines = init(ambit).splitlines()
    assert [line.split("/")[2] for line in lines if line.startswith("request GET")] == [
        "mirror.test:8443", "files.test", "my-index.test", "dl.test"]
    assert ("read ~/.cargo/config.toml" in lines) == is_shown


def install_python(ambit, prefix):
    """An interpreter that needs the rest of its installation. Returns the directory of commands."""
    ambit.file(prefix / "lib/python3.99/os.py", prefix.name)
    ambit.file(prefix / "bin/python3", f"#!/bin/sh\ncat '{prefix}/lib/python3.99/os.py'\n", 0o755)
    return prefix / "bin"


def by_pyenv(ambit):
    root = ambit.home / ".pyenv"
    install_python(ambit, root / "versions/chosen")
    shim = f"#!/bin/sh\nexec {root}/versions/$(cat {root}/version)/bin/python3\n"
    ambit.file(root / "version", "chosen")
    return ambit.file(root / "shims/python3", shim, 0o755).parent


def by_conda(ambit):
    prefix = ambit.home / "my conda/envs/chosen"
    ambit.directory(prefix / "conda-meta")
    ambit.file(prefix / ".condarc", SECRET)
    return install_python(ambit, prefix)


def by_venv(ambit, place):
    ambit.file(place / "pyvenv.cfg")
    (ambit.directory(place / "bin") / "python3").symlink_to(
        install_python(ambit, ambit.home / ".local/share/pythons/chosen") / "python3")
    return place / "bin"


@pytest.mark.parametrize("install", [
    by_pyenv, by_conda, lambda ambit: by_venv(ambit, ambit.home / "environment"),
    lambda ambit: by_venv(ambit, ambit.workspace / ".venv"),
], ids=["pyenv", "conda", "venv", "venv-in-project"])
def test_the_python_that_path_selects(ambit, install):
    ambit.file(ambit.workspace / "main.py")
    init(ambit, path=[install(ambit)], env={"PIP_INDEX_URL": "https://good.test/"})
    assert_prints(inside(ambit, f"python3; ! grep -rs {SECRET} ~"), "chosen")


@pytest.mark.parametrize("prefix", [".", ".local"])
def test_a_directory_that_holds_much_else_is_not_granted(ambit, prefix):
    ambit.file(ambit.workspace / "main.py")
    private = ambit.file(ambit.home / prefix / "share/keyring")
    init(ambit, path=[install_python(ambit, ambit.home / prefix)])
    assert inside(ambit, f"test -e {private}").returncode == 1


@pytest.mark.needs("npm")
def test_no_program_of_the_projects_is_started(ambit):
    use_project(ambit, "node")
    ambit.file(ambit.workspace / "main.py")
    planted = ambit.workspace / "bin"
    for name in ("python3", "node", "npm"):
        ambit.file(planted / name, f"#!/bin/sh\ntouch {ambit.outside}/started\n", 0o755)
    env = {"npm_config_registry": "https://good.test/", "PIP_INDEX_URL": "https://good.test/"}
    assert "request GET https://good.test/*" in init(ambit, path=[planted, "bin", "."], env=env)
    assert list(ambit.outside.iterdir()) == []


@pytest.mark.needs("git")
@pytest.mark.modes("root", "rootless", "sudo")
@pytest.mark.parametrize("place", ["work", "linked"])
def test_it_commits_in_a_checkout_and_in_a_linked_worktree(ambit, place):
    ambit.file(ambit.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    assert_prints(ambit.spawn("sh", "-ec", """
        git init -q && git commit -q --allow-empty -m Start && git worktree add -q ../linked
    """).finish(), "")
    cwd = ambit.home / place
    has_fuse = ambit.spawn("test", "-w", "/dev/fuse").finish().returncode == 0
    assert ("use std/checkout best-effort" in init(ambit, cwd=cwd)) != has_fuse
    assert_prints(inside(ambit, """
        touch new && git add new && git commit -qm Inside
        echo planted > "$(git rev-parse --git-common-dir)/hooks/pre-commit" || true
    """, cwd=cwd), "")
    assert_prints(ambit.spawn("git", "log", "--format=%s", cwd=cwd).finish(), "Inside\nStart\n")
    assert not (ambit.workspace / ".git/hooks/pre-commit").exists()


@pytest.mark.needs("git")
def test_a_git_file_cannot_claim_another_repository(ambit):
    assert_prints(ambit.spawn("sh", "-ec", """
        git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a
        git worktree add -q ../linked && cp ../linked/.git ../.git
    """, cwd=ambit.directory(ambit.outside / "other")).finish(), "")
    os.rename(ambit.outside / ".git", ambit.workspace / ".git")
    assert ambit_command(ambit, "init").returncode == 0
    assert str(ambit.outside) not in (ambit.workspace / "agent.ambit").read_text()


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("options, has_key", [([], True), ([], False), (["--login"], True)])
def test_an_agents_policy_has_a_secret_or_a_login(ambit, agent, options, has_key):
    command, variable = AGENTS[agent]
    package = ambit.home / ".npm-global/lib/node_modules/@vendor/agent"
    ambit.file(package / "greeting", "hello")
    ambit.file(package / "main", f"#!/bin/sh\ncat {package}/greeting\n", 0o755)
    commands = ambit.directory(ambit.home / ".npm-global/bin")
    (commands / command).symlink_to(package / "main")
    env = {variable: SECRET * 2} if has_key else {}
    policy = init(ambit, "--agent", agent, *options, path=[commands],
                  env=env | {"npm_config_registry": "https://good.test/"})
    assert (f"secret {variable} for" in policy) == (has_key and not options)
    assert ("Log in once" in policy) != (f"secret {variable} for" in policy)
    assert_prints(inside(ambit, command, env=env), "hello")


def test_what_init_refuses(ambit):
    ambit.file(ambit.outside / "claude", "#!/bin/sh\n", 0o755)
    gateway = {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_BASE_URL": "http://localhost:4000"}
    without_agents = ambit.spawn("env", f"PATH={ambit.outside}", ambit.programs / "ambit", "init",
                                 "--agent", "codex").finish()
    for result, cause in [
        (ambit_command(ambit, "init", "--agent", "clod"), "claude-code, codex, gemini or opencode"),
        (ambit_command(ambit, "init", "--login"), "needs --agent"),
        (without_agents, "`codex` is not on your PATH"),
        (ambit_command(ambit, "init", "--agent", "claude-code", path=[ambit.outside], env=gateway),
         "$ANTHROPIC_BASE_URL must be an HTTPS URL"),
        (ambit_command(ambit, "init", "--agent", "codex", cwd=ambit.home), "your whole home"),
    ]:
        assert_ends(result, 2, cause)
    assert list(ambit.home.rglob("*.ambit")) == []
