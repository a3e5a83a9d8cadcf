"""Opens the back end that a `backend_env` describes."""

from pathlib import Path

from taskmaster.backends.embedded.backend import open_embedded


def open_backend(env):
    if env.get("TASKMASTER_BACKEND") == "azure":
        from taskmaster.backends.azure.backend import open_azure

        return open_azure(env)
    return open_embedded(Path(env["TASKMASTER_HOME"]))


def put(blobs, name, data=b"x"):
    with blobs.create(name) as stream:
        stream.write(data)


def read(blobs, name):
    with blobs.open(name) as stream:
        return stream.read()


def names(blobs, prefix=""):
    return [info.name for info in blobs.find(prefix)]
