import gc
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.urls import get_resolver

from mapper import supervisor
from mapper.command import LeveretCommand


class Command(LeveretCommand):
    help = "Run only the web server. `serve` runs it together with the workers."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs LEVERET_URL")
        parser.add_argument("--port", type=int, default=supervisor.PORT)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        import waitress

        from mapper.wsgi import application

        supervisor.exit_with_supervisor()
        get_resolver().check()  # Imports the pages now, so that the first request is not slow.
        gc.freeze()  # Or a request would now and then wait while the collector visits every imported object.
        proxy = {"trusted_proxy": settings.LEVERET_PROXY, "trusted_proxy_headers": "x-forwarded-for"}
        waitress.serve(
            application,
            sockets=[supervisor.listen(host, port)],
            threads=settings.LEVERET_WEB_THREADS,
            connection_limit=500,
            asyncore_use_poll=True,
            # With an https address, requests can only have come through the proxy that holds the certificate.
            url_scheme="https" if settings.SESSION_COOKIE_SECURE else "http",
            max_request_body_size=(settings.LEVERET_MAX_ADMIN_UPLOAD_MB + 1) * 2**20,
            ident="Leveret",
            **(proxy if settings.LEVERET_PROXY else {}),
        )
