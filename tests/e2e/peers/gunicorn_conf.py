"""Has a worker that is killed for its slowness send gunicorn's own 500, in any version.

Without this hook, version 20 only closes the connection.
"""


def worker_abort(worker):
    worker.notify()  # or SIGKILL follows within a second, perhaps before the 500 has left
    raise RuntimeError("the worker was too slow")
