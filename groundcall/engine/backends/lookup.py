"""Guesses a reply's next tokens from where its last ones stood before (prompt lookup decoding)."""

MAX_GUESSED = 8


def guess_next(tokens: list[int]) -> list[int]:
    """What followed the longest, then the latest, repeat of their end. A longer repeat is trusted further."""
    length, end = 0, 0
    for place in (place for place, token in enumerate(tokens[:-1]) if token == tokens[-1]):
        shared = 1
        while shared <= min(place, MAX_GUESSED - 1) and tokens[place - shared] == tokens[-1 - shared]:
            shared += 1
        length, end = max((length, end), (shared, place + 1))
    return tokens[end : end + length]
