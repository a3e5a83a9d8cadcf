"""Small steps on a store of blobs."""


def put(blobs, name, data=b"x"):
    with blobs.create(name) as stream:
        stream.write(data)


def read(blobs, name):
    with blobs.open(name) as stream:
        return stream.read()


def names(blobs, prefix=""):
    return [info.name for info in blobs.find(prefix)]
