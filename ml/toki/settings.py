"""How TOKI is trained."""

from typing import NamedTuple

STAGES = ("random", "false_positives", "hierarchy")


class TokiSettings(NamedTuple):
    """The counts are negatives for each positive. The paper's are 150, 50 + 50, and 3 to 15."""

    stages: tuple[str, ...] = STAGES
    random: int = 10
    false_positives: int = 8  # and as many random ones
    hierarchy: int = 6  # and three random ones
    # The label of a hierarchy neighbour; above 0, a near miss costs less than a far one.
    soft_label: float = 0.0
    # Whether the stages first train a linear map on the encoder's output, which the paper does not.
    adapter: bool = True
    # The most pairs that one stage sees.
    pairs: int = 60_000
