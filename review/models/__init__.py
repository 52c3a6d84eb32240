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

__all__ = [
    "Batch",
    "Claim",
    "CodeState",
    "Comment",
    "Decision",
    "Equivalence",
    "Ledger",
    "Status",
    "Target",
    "TargetRole",
]
