"""The one kind of error whose message is written for the user."""


class UserError(Exception):
    """Bad input or a refused action. Pages, the API, jobs and commands show the message as it is."""
