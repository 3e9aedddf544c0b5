"""Users' text, on its way to a file, a terminal or a plot."""


def writable(text: object) -> str:
    """Spell out lone surrogates, which undecodable file names hold and UTF-8 cannot."""
    return str(text).encode("utf-8", "backslashreplace").decode()
