from django.dispatch import Signal

# Sent once a release is live, with `release`, `user` (or None) and `changed`, which is False if it was live already.
# A listener may return a sentence for the admin.
switched = Signal()
