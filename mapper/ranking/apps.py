from django.apps import AppConfig
from django.conf import settings

from ml.knowledge import files


class RankingConfig(AppConfig):
    name = "mapper.ranking"

    def ready(self) -> None:
        files.use_site_folder(settings.LEVERET_HOME / "knowledge")
