from django.contrib.auth.models import AbstractUser


class User(AbstractUser):
    """A person. `is_superuser` marks a site admin, who is an admin of every list."""
