"""Ordinary clients use the proxy with no set-up."""

import asyncio
import io
import json
import shutil
import subprocess
import tarfile

import uv
from aiohttp import web

from tests.agents.egress.packages import add_wheel
from tests.agents.egress.sites import KEY, connection
from tests.support.marks import need


def in_the_sandbox(program):
    need(shutil.which(program, path="/usr/local/bin:/usr/bin"), program)


async def test_pip_and_uv_install_from_a_private_index(bench, site, tmp_path):
    in_the_sandbox("pip")
    site.folder = tmp_path / "index"
    add_wheel(site.folder, "greeting", "1.0", {"greeting.py": "print('hi')"})
    (tools := tmp_path / "tools/bin").mkdir(parents=True)
    shutil.copy(uv.find_uv_bin(), tools)
    bench.configure(sandbox={"toolchain": [tools]}, connections={"index": connection(site, "/simple")})
    index = f"--index-url {site.url('api.test')}/simple"
    outcome = await bench.outcome(
        f"set -e; pip install -q --disable-pip-version-check {index} --target a greeting; python3 a/greeting.py;"
        f"uv pip install -q {index} --target b greeting; python3 b/greeting.py"
    )
    assert outcome.ok and outcome.output.split().count("hi") == 2, outcome.describe()
    assert {heard.headers["Authorization"] for heard in site.heard} == {f"Bearer {KEY}"}


async def test_npm_installs_a_scoped_package(bench, site):
    in_the_sandbox("npm")
    package = {"name": "@acme/greeting", "version": "1.0.0"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(package), "index.js": "console.log('hi')"}.items():
            (entry := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    versions = {"1.0.0": package | {"dist": {"tarball": f"{site.url()}/greeting.tgz"}}}
    site.pages["/@acme/greeting"] = lambda _: web.json_response(
        {"dist-tags": {"latest": "1.0.0"}, "versions": versions}
    )
    site.pages["/greeting.tgz"] = lambda _: web.Response(body=packed.getvalue())
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    said = await bench.run(f"npm install --silent --registry {site.url()} @acme/greeting && node node_modules/@acme/*")
    assert said == "hi\n" and site.targets[0] == "GET /@acme%2fgreeting"


async def test_git_clones_but_cannot_push(bench, site, make_origin):
    origin = make_origin(readme="hello\n")

    async def backend(request):
        variables = {
            "GIT_PROJECT_ROOT": origin,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "anyone",
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        command, body = [shutil.which("git"), "http-backend"], await request.read()
        done = await asyncio.to_thread(subprocess.run, command, input=body, env=variables, capture_output=True)
        head, _, answer = done.stdout.partition(b"\r\n\r\n")
        return web.Response(body=answer, headers=dict(line.split(": ") for line in head.decode().splitlines()))

    site.pages |= dict.fromkeys(("/.git/info/refs", "/.git/git-upload-pack", "/.git/git-receive-pack"), backend)
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    said = await bench.run(
        f"git clone -q --depth 1 {site.url()}/.git a; git -c protocol.version=0 clone -q {site.url()}/.git b;"
        "cat a/readme b/readme; git -C b push -q origin HEAD:other"
    )
    assert said.startswith("hello\nhello\n") and "open only to GET and HEAD" in said
    assert "POST /.git/git-receive-pack" not in site.targets


async def test_java_trusts_the_proxy(bench, site):
    in_the_sandbox("javac")
    program = "class A { public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream().transferTo(System.out); } }"  # noqa: E501
    bench.configure(sandbox={"allow_hosts": [site.host()]})
    said = await bench.run(f"echo '{program}' > A.java; java -XX:TieredStopAtLevel=1 A.java {site.url()}")
    assert said.endswith("hello\n")
