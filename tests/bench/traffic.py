"""What a row sends and gets back. It is seeded, so both sides and all runs see the same bytes."""

import json
import random
from dataclasses import dataclass
from typing import Literal

SMALL, MEDIUM, LARGE = 200, 60_000, 5_000_000
KEY_DIGITS = b"#" * 12
ROUTES = 500

WORDS = ("oak walnut linen copper desk lamp shelf chair kettle rug large small blue green matte "
         "folding café Zürich Lisbon Austin Leeds harbour market station garden").split()


def _order_line(draw: random.Random) -> dict[str, object]:
    return {"id": f"it_{draw.getrandbits(64):016x}",
            "name": " ".join(draw.choices(WORDS, k=draw.randint(2, 6))),
            "quantity": draw.randint(1, 40), "price": draw.randint(100, 99999) / 100,
            "taxable": draw.random() < 0.5, "tags": draw.choices(WORDS, k=draw.randint(0, 3)),
            "ship_to": {"street": f"{draw.randint(1, 999)} {draw.choice(WORDS)}",
                        "city": draw.choice(WORDS), "unit": None}}


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def document(size: int, seed: int) -> bytes:
    """A charge of exactly `size` bytes, with as many order lines as fit."""
    draw = random.Random(seed)
    lines: list[object] = []
    charge = {"amount": draw.randint(100, 99999), "currency": "usd", "capture": True,
              "customer": f"cus_{draw.getrandbits(56):014x}", "description": "",
              "metadata": {"order_id": str(draw.randint(1000, 9999)), "channel": "web"},
              "items": lines}
    room = size - len(_encode(charge))
    while (room := room - len(_encode(line := _order_line(draw))) - 1) > 0:
        lines.append(line)
    charge["description"] = ("Thank you for your order. " * 20)[:size - len(_encode(charge))]
    return _encode(charge)


def _message(lines: list[str], body: bytes) -> bytes:
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body


def _grpc_message(lines: list[str], payload: bytes) -> bytes:
    head = "\r\n".join([*lines, "content-type: application/grpc", "", ""]).encode()
    return head + len(payload).to_bytes(5, "big") + payload


@dataclass(frozen=True)
class Traffic:
    kind: Literal["first", "replay", "plain"] = "first"
    request_size: int = SMALL
    answer_size: int = SMALL
    protocol: Literal["http1", "http2", "grpc"] = "http1"  # gRPC is plain only
    header_lines: int = 0  # the usual seven, unless more
    cookies: int = 0
    reconnect: bool = False
    tls: bool = False
    routes: bool = False
    access_log: bool = False
    observe: bool = False

    @property
    def largest(self) -> int:
        return max(self.request_size, self.answer_size)

    @property
    def connections(self) -> int:
        """64 large bodies with their answers would be over the default `max_buffered`."""
        return 8 if self.largest >= LARGE else 64

    @property
    def replayed_keys(self) -> int:
        return 8 if self.largest >= LARGE else 1024

    def requests(self) -> list[bytes]:
        """Several, so that the CPU cannot learn one body's branches by heart."""
        plain = self.kind == "plain"
        count = 1 if self.request_size >= LARGE else 16
        bodies = [document(self.request_size, seed) for seed in range(count)]
        path = "/shop.Charges/Create" if self.protocol == "grpc" else (
            f"/{'plain' if plain else 'v1'}/charges")
        lines = [f"POST {path} HTTP/1.1", "Host: api.example"] if self.protocol == "http1" else [
            ":method: POST", ":scheme: http", f":path: {path}", ":authority: api.example"]
        lines += ["User-Agent: shop/4.2", "Authorization: Bearer 0123456789abcdef0123456789abcdef"]
        if self.protocol == "grpc":
            return [_grpc_message([*lines, "te: trailers"], body) for body in bodies]

        lines += ["Accept: application/json", "Content-Type: application/json"]
        if not plain:
            lines.append(f"Idempotency-Key: 8e03978e-40d5-43e8-bc93-{KEY_DIGITS.decode()}")
        if self.reconnect:
            lines.append("Connection: close")
        if self.cookies:
            lines.append("Cookie: " + "; ".join(f"pref{number}=GA1.2.7c9e6679742540de944be07f"
                                                for number in range(self.cookies)))
        lines += [f"X-Context-{number}: {WORDS[number % 16]}-7c9e6679742540de944be07f"
                  for number in range(self.header_lines - len(lines))]
        return [_message(lines, body) for body in bodies]

    def answer(self, as_received: bool = False) -> bytes:
        """As the upstream sends it, or in the client's protocol."""
        body = document(self.answer_size, seed=100)
        if self.protocol == "grpc":
            return _grpc_message([":status: 200"], body)
        is_http2 = as_received and self.protocol == "http2"
        return _message([":status: 201" if is_http2 else "HTTP/1.1 201 Created",
                         "Date: Mon, 04 Jan 2027 12:00:00 GMT",
                         "Content-Type: application/json", "Cache-Control: no-store",
                         "Location: /v1/charges/ch_3f9a1c77d2e04b"], body)
