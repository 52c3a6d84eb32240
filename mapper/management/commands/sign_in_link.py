from typing import Any

from django.core.management.base import CommandParser

from mapper import supervisor
from mapper.accounts import people
from mapper.accounts.models import User
from mapper.command import LeveretCommand
from mapper.errors import UserError


class Command(LeveretCommand):
    help = "Print a one-time sign-in link. With no name it is for the first site admin, who is created if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", default="")
        parser.add_argument("--new-admin", action="store_true", help="create NAME as a site admin")
        parser.add_argument("--port", type=int, default=supervisor.PORT, help="used when LEVERET_URL is not set")

    def handle(self, *args: Any, name: str, new_admin: bool, port: int, **options: Any) -> None:
        if new_admin:
            user = people.user_invite(username=name, site_admin=True)
        elif not name:
            user = people.first_admin()
        elif found := User.objects.filter(username=name).first():
            user = found
        else:
            raise UserError(f"There is no account named {name}.")
        self.stdout.write(supervisor.site_url(port) + people.link_issue(user))
