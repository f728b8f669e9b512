"""As much of protocol buffers as the launcher's messages need."""

SERVICE = "kubevirt.cmd.v1.Cmd"


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(tag, content):
    """Of bytes, a string or a message."""
    return _varint(tag << 3 | 2) + _varint(len(content)) + content


def fields(message):
    """By tag: numbers, and bytes."""
    found, rest = {}, iter(message)

    def number():
        byte = next(rest)
        return byte if byte < 128 else byte & 127 | number() << 7

    for key in rest:
        found[key >> 3] = bytes(next(rest) for _ in range(number())) if key & 7 == 2 else number()
    return found


def outcome(refusal=None):
    return b"\x08\x01" if refusal is None else field(2, refusal.encode())
