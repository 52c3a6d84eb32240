from review.models.auto_accept import Acceptance, Phase
from review.models.decisions import (
    Batch,
    Claim,
    CodeState,
    Comment,
    Decision,
    Equivalence,
    Ledger,
    Status,
    Target,
    TargetRole,
)
from review.models.learning import Followed, Training
from review.models.tokens import Token

__all__ = [
    "Acceptance",
    "Batch",
    "Claim",
    "CodeState",
    "Comment",
    "Decision",
    "Equivalence",
    "Followed",
    "Ledger",
    "Phase",
    "Status",
    "Target",
    "TargetRole",
    "Token",
    "Training",
]
