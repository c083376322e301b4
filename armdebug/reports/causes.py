"""The cause of a fault and the pattern of its errors, in words."""


def cause_sentence(diagnosis: str) -> str:
    return diagnosis


def where_sentence(pattern: str) -> str:
    return pattern


def cause_kind(diagnosis: str) -> str:
    """What is equal for the layers that share a cause."""
    return diagnosis.partition(":")[0]
