from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A person. `is_superuser` marks a site admin, who is an admin of every list."""

    # A digest of the one sign-in link that still works for this person.
    link_digest = models.CharField(max_length=64, blank=True, db_index=True)
    link_expires = models.DateTimeField(null=True, blank=True)
