"""Terminal-safe text."""


def sanitise_text(text: str) -> str:
    """Replace control and other non-printable characters with spaces."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def sanitise_lines(text: str) -> str:
    return "\n".join(map(sanitise_text, text.split("\n")))
