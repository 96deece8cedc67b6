"""An HTTP/2 client that sends exactly what it is told.

    with H2Connection(daemon.address) as connection:
        response = connection.post("key")               # a Response, with `trailers` and `interim`
        stream_id = connection.begin("POST", "/charges", key="key", body=b"{}")
        connection.read_response(stream_id)             # raises Reset or Closed

        stream_id = connection.new_stream()
        connection.send_headers(stream_id, [(":method", "GET"), ("Bad Name", "1")], end=True)
        assert connection.read_reset(stream_id) == Error.PROTOCOL_ERROR
"""

from .client import CHARGE, HOST, Connection, Response
from .h2_wire import PREFACE, Fields, Peer
from .wire import header_list


class Reset(ConnectionError):
    """The stream was reset before its response was whole. args[0] is the code."""


def request_fields(method="POST", path="/charges", key=None, headers=()):
    """Adds the pseudo-headers and the key, unless `headers` has them. None drops a field."""
    headers = [(name.lower(), value) for name, value in header_list(headers)]
    given = dict(headers)
    implied = {":method": method, ":scheme": "http", ":authority": HOST, ":path": path,
               "idempotency-key": key}
    fields = [(name, given.get(name, value)) for name, value in implied.items() if name[0] == ":"
              or name not in given]
    fields += [field for field in headers if field[0][0] != ":" or field[0] not in implied]
    return [field for field in fields if field[1] is not None]


class H2Response(Fields, Response):
    @property
    def status(self):
        return int(self.pseudo[":status"])


class H2Connection(Peer):
    """`tls` is an ssl.SSLContext, which is set to offer h2. `settings=None` sends no preface."""

    def __init__(self, address, tls=None, settings=()):
        if tls:
            tls.set_alpn_protocols(["h2"])
        super().__init__(Connection(address, tls).socket)
        self._last_id = -1
        if settings is not None:
            self.send(PREFACE)
            self.send_settings(settings)

    def new_stream(self):
        self._last_id += 2
        return self._last_id

    def begin(self, method="POST", path="/charges", key=None, body=b"", headers=(), trailers=(),
              end=True):
        """Sends a request, and returns its stream's id. It adds no content-length."""
        stream_id = self.new_stream()
        fields = request_fields(method, path, key, headers)
        self.send_message(stream_id, fields, body, trailers, end)
        return stream_id

    def read_response(self, stream_id):
        stream = self.streams[stream_id]
        self.wait(lambda: stream.is_over)
        if not stream.ended:
            raise Reset(stream.error)
        blocks = [H2Response(block) for block in stream.blocks]
        final = next(i for i, block in enumerate(blocks) if block.status >= 200)
        response = blocks[final]
        response.interim, response.body = blocks[:final], bytes(stream.data)
        response.trailers = blocks[-1].headers if blocks[final + 1:] else []
        return response

    def read_reset(self, stream_id):
        self.wait(lambda: self.streams[stream_id].error is not None)
        return self.streams[stream_id].error

    def read_goaway(self):
        return self.wait(lambda: self.goaway)

    def request(self, method="POST", path="/charges", **parts):
        return self.read_response(self.begin(method, path, **parts))

    def get(self, path="/charges", **parts):
        return self.request("GET", path, **parts)

    def post(self, key=None, path="/charges", body=CHARGE, **parts):
        return self.request("POST", path, key=key, body=body, **parts)
