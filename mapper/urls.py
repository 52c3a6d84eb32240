from django.urls import URLPattern, URLResolver, include, path

from mapper.views import site

urlpatterns: list[URLPattern | URLResolver] = [
    path("health/", site.health, name="health"),
    path("", include("mapper.views.accounts")),
    path("", include("mapper.views.jobs")),
    path("", include("mapper.views.vocabulary")),
    path("", include("review.urls")),
]
