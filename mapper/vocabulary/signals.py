from django.dispatch import Signal

# Sent after another release has gone live, with `release`, `user` (or None) and `progress`.
switched = Signal()
