"""The product as users call it on each back end, with a lake to suit."""

import json

from tests.support.functions_host import calls


class CommandLine:
    def __init__(self, deployment):
        self._deployment = deployment
        self._lake = deployment.folder / "lake"
        self._lake.mkdir()
        self.lake = {"Name": "lake", "Type": "FileServer", "Path": "lake"}

    def drop(self, name, content):
        (self._lake / name).write_bytes(content)

    def set_secret(self, name, value):
        self._cli("secret", "set", name, stdin=value)

    def apply(self, text):
        (self._deployment.folder / "definitions.yaml").write_text(text)
        self._cli("apply", "definitions.yaml")

    def run(self, path):
        return self._cli("run", path)["Instances"]

    def check(self, command, path, status=0):
        [checked] = self._cli(command, path, "--yes", status=status)["Checks"]
        return checked["Report"]

    def _cli(self, *args, stdin="", status=0):
        done = self._deployment.cli(*args, "--json", stdin=stdin)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)


class FunctionApp:
    def __init__(self, host, azurite, key_vault):
        self._host, self._azurite, self._key_vault = host, azurite, key_vault
        container = azurite.container()
        self.lake = container.model_dump(mode="json", exclude_defaults=True)
        self.set_secret(container.secret_name, azurite.account_key)

    def drop(self, name, content):
        with self._azurite.container_client(self.lake["Container"]) as container:
            container.upload_blob(name, content)

    def set_secret(self, name, value):
        self._key_vault.secrets[name] = value

    def apply(self, text):
        calls.apply(self._host, text)

    def run(self, path):
        return calls.run(self._host, path, seconds=240)
