from review.models.decisions import Batch, CodeState, Comment, Decision, Equivalence, Status, Target, TargetRole

__all__ = ["Batch", "CodeState", "Comment", "Decision", "Equivalence", "Status", "Target", "TargetRole"]
